import { createReadStream } from 'node:fs';
import { pipeline, type Readable, type Transform } from 'node:stream';
import gunzipMaybe from 'gunzip-maybe';
import { codeOf, messageOf, UsageError } from '../../model/errors.ts';

const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: 'no such file',
  EACCES: 'permission denied',
  EISDIR: 'it is a folder',
};

/** The file could be read, but it is not text, or not to its end. */
export class BadContent extends UsageError {
  readonly problem: string;

  constructor(path: string, problem: string) {
    super(`cannot read ${path}: ${problem}`);
    this.problem = problem;
  }
}

/** Streams a user's file, or standard input for `-`, gzipped or not, through a last stage. */
export async function* readThrough<Piece>(path: string, last: Transform): AsyncGenerator<Piece> {
  const source: Readable = path === '-' ? process.stdin : createReadStream(path);
  // An error of any stage also ends the last one, which throws it below.
  pipeline(source, gunzipMaybe(), last, () => {});
  try {
    yield* last as AsyncIterable<Piece>;
  } catch (error) {
    throw explained(path, error);
  }
}

function explained(path: string, error: unknown): UsageError {
  const code = codeOf(error) ?? '';
  if (code === 'Z_BUF_ERROR') return new BadContent(path, 'the gzip data is cut short');
  if (code.startsWith('Z_'))
    return new BadContent(path, `the gzip data is damaged (${messageOf(error)})`);
  const problem = FILE_PROBLEMS[code] ?? messageOf(error);
  return new UsageError(`cannot read ${path}: ${problem}`, { cause: error });
}
