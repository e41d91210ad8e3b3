import { createReadStream } from 'node:fs';
import { codeOf, messageOf, UsageError } from '../../model/errors.ts';
import { LIMITS, limitText, type Limit } from '../../model/limits.ts';
import { gunzip } from './gunzip.ts';

const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: 'no such file',
  EACCES: 'permission denied',
  EISDIR: 'it is a folder',
};

const HEAD_BYTES = 8;
const GZIP_MAGIC = '1f8b';
const OTHER_FORMATS: [magic: string, problem: string][] = [
  ['504b0304', 'it is a zip archive or an office document; unpack it, or save it as text'],
  ['fd377a585a00', 'it is packed with xz; unpack it first'],
  ['28b52ffd', 'it is packed with zstd; unpack it first'],
  ['425a68', 'it is packed with bzip2; unpack it first'],
  ['4c504b5348485248', 'it is a binary journal; print it with journalctl -k --file'],
  ['25504446', 'it is a PDF; save it as text'],
];

/** The file could be read, but it is not text, or not to its end. */
export class BadContent extends UsageError {
  readonly problem: string;

  constructor(path: string, problem: string) {
    super(`cannot read ${path}: ${problem}`);
    this.problem = problem;
  }
}

/** Streams a user's file, or standard input for `-`: UTF-8 or the UTF-16 Windows saves, gzipped or not. */
export async function* readText(path: string): AsyncGenerator<string> {
  try {
    let { head, chunks } = await peek(path === '-' ? process.stdin : createReadStream(path));
    if (head.toString('hex').startsWith(GZIP_MAGIC))
      ({ head, chunks } = await peek(gunzip(chunks)));
    const foreign = OTHER_FORMATS.find(([magic]) => head.toString('hex').startsWith(magic));
    if (foreign) throw new BadContent(path, foreign[1]);

    const decoder = new TextDecoder(encodingOf(head));
    for await (const chunk of chunks) yield decoder.decode(chunk, { stream: true });
  } catch (error) {
    throw explained(path, error);
  }
}

function explained(path: string, error: unknown): UsageError {
  if (error instanceof BadContent) return error;
  const code = codeOf(error) ?? '';
  if (code === 'Z_BUF_ERROR') return new BadContent(path, 'the gzip data is cut short');
  if (code.startsWith('Z_'))
    return new BadContent(path, `the gzip data is damaged (${messageOf(error)})`);
  const problem = FILE_PROBLEMS[code] ?? messageOf(error);
  return new UsageError(`cannot read ${path}: ${problem}`, { cause: error });
}

/** The first bytes, however a pipe splits them, and then the whole stream from its start. */
async function peek(source: AsyncIterable<Buffer>) {
  const iterator = source[Symbol.asyncIterator]();
  let first = Buffer.alloc(0);
  while (first.length < HEAD_BYTES) {
    const next = await iterator.next();
    if (next.done) break;
    first = Buffer.concat([first, next.value]);
  }
  async function* whole(): AsyncGenerator<Buffer> {
    yield first;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  return { head: first.subarray(0, HEAD_BYTES), chunks: whole() };
}

export async function readWholeText(path: string, limit: Limit): Promise<string> {
  let text = '';
  for await (const piece of readText(path)) {
    text += piece;
    if (text.length > LIMITS[limit])
      throw new BadContent(path, `it is larger than the limit of ${limitText(limit)}`);
  }
  return text;
}

// Without a byte-order mark, UTF-16 shows by the zero half of its first character.
function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf-16be';
  return 'utf-8';
}
