import { DecodeStream } from 'encoding-sniffer';
import { BadContent, readThrough } from './file-bytes.ts';

/** The decoder may look at no more than this, so it cannot guess from the content. */
const BYTE_ORDER_MARK_BYTES = 3;

const NOT_TEXT =
  'it is not plain text; unpack an archive, print a journal with journalctl -k --file, or save it as UTF-8';

/** Streams a file of any size. It is UTF-8 unless it has a byte-order mark. */
export async function* readText(path: string): AsyncGenerator<string> {
  const decoder = new DecodeStream({ defaultEncoding: 'utf-8', maxBytes: BYTE_ORDER_MARK_BYTES });
  let hasBinary = false;
  for await (const text of readThrough<string>(path, decoder)) {
    hasBinary ||= isBinary(text);
    yield text;
  }
  // A few lines of a binary file may be readable, and must not pass for the whole.
  if (hasBinary) throw new BadContent(path, NOT_TEXT);
}

// A log may have invalid bytes, and runs of zero bytes after a crash, but not single zero bytes too.
function isBinary(text: string): boolean {
  return text.includes('\ufffd') && /[^\0]\0[^\0]/.test(text);
}
