import { createReadStream } from 'node:fs';
import { codeOf, messageOf, UsageError } from '../../model/errors.ts';

const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: 'no such file',
  EACCES: 'permission denied',
  EISDIR: 'it is a folder',
};

/** Streams a user's file, or standard input for `-`, as UTF-8 or as the UTF-16 Windows saves. */
export async function* readText(path: string): AsyncGenerator<string> {
  const source = path === '-' ? process.stdin : createReadStream(path);
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  try {
    for await (const chunk of source as AsyncIterable<Buffer>) {
      decoder ??= new TextDecoder(encodingOf(chunk));
      yield decoder.decode(chunk, { stream: true });
    }
  } catch (error) {
    const problem = FILE_PROBLEMS[codeOf(error) ?? ''] ?? messageOf(error);
    throw new UsageError(`cannot read ${path}: ${problem}`, { cause: error });
  }
}

export async function readWholeText(path: string): Promise<string> {
  let text = '';
  for await (const piece of readText(path)) text += piece;
  return text;
}

// Without a byte-order mark, UTF-16 shows by the zero half of its first character.
function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf-16be';
  return 'utf-8';
}
