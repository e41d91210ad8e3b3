import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { chmod, mkdir, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { execa } from 'execa';
import { messageOf } from '../model/errors.ts';
import type { Release } from './packages.ts';

interface Options {
  /** Serves each file at HOST/PATH below this URL. */
  mirror?: string;
  signal?: AbortSignal;
}

/** Puts a maker's program at `path`, if its checksum is the one that they publish. */
export async function downloadRelease(
  { url, sumsUrl, member }: Release,
  path: string,
  options: Options,
): Promise<void> {
  const expected = sumOf(basename(url), await (await get(sumsUrl, options)).text());
  if (!expected) throw new Error(`${sumsUrl} has no checksum for ${basename(url)}`);

  const folder = dirname(path);
  const download = `${path}.download`;
  await mkdir(folder, { recursive: true });
  await pipeline((await get(url, options)).body ?? [], createWriteStream(download));
  const hash = createHash('sha256');
  await pipeline(createReadStream(download), hash);
  const actual = hash.digest('hex');
  if (actual !== expected)
    throw new Error(`${url} has the SHA-256 ${actual}, and its makers publish ${expected}`);

  if (member) {
    await execa('tar', [
      '-xzf',
      download,
      '-C',
      folder,
      '--no-same-owner',
      '--strip-components=1',
      member,
    ]);
    await rm(download);
  }
  await rename(member ? join(folder, basename(member)) : download, path);
  await chmod(path, 0o755);
}

async function get(url: string, { mirror, signal }: Options): Promise<Response> {
  const address = mirror ? url.replace('https:/', () => mirror.replace(/\/$/, '')) : url;
  const response = await fetch(address, { signal }).catch((error: Error) => {
    throw new Error(`cannot fetch ${address}: ${messageOf(error.cause ?? error)}`);
  });
  if (!response.ok) throw new Error(`${address} answered HTTP ${response.status}`);
  return response;
}

/** A list of sums with names, or one bare sum. */
function sumOf(file: string, sums: string): string | undefined {
  const entries = sums.split('\n').map((line) => line.trim().split(/\s+\*?/));
  const entry = entries.find(
    ([sum = '', name = file]) => /^[0-9a-f]{64}$/.test(sum) && basename(name) === file,
  );
  return entry?.[0];
}
