// Agents read their settings with this. The decoder of text-file.ts would cost each of them megabytes.
import { PassThrough } from 'node:stream';
import { legacyHookDecode as decode } from '@exodus/bytes/encoding-lite.js';
import { LIMITS, limitText, type Limit } from '../../model/limits.ts';
import { BadContent, readThrough } from './file-bytes.ts';

/** Reads a small file. It is UTF-8 unless it has a byte-order mark. */
export async function readWholeText(path: string, limit: Limit): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of readThrough<Buffer>(path, new PassThrough())) {
    size += chunk.length;
    if (size > LIMITS[limit])
      throw new BadContent(path, `it is larger than the limit of ${limitText(limit)}`);
    chunks.push(chunk);
  }
  return decode(Buffer.concat(chunks));
}
