// Stands in for node:fs/promises and device-read.ts in the replay's bundle. The files are the same,
// but a trip to the thread pool for each of millions would take most of the run.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { attempt } from '../../../model/errors.ts';

export * from 'fs/promises';

function promised<Args extends unknown[], Result>(run: (...args: Args) => Result) {
  return (...args: Args) => new Promise<Result>((resolve) => resolve(run(...args)));
}

export const readFile = promised(readFileSync);
export const readdir = promised(readdirSync);
export const readlink = promised(readlinkSync);

export const readFromDevice = promised((path: string, length: number) =>
  attempt(() => readFileSync(path).subarray(0, length)),
);
