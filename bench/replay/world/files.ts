// Stands in for node:fs/promises in the replay's bundle. The files are the same, but a trip to the
// thread pool for each of millions would take most of the run.
import { closeSync, openSync, readdirSync, readFileSync, readlinkSync, readSync } from 'node:fs';

export * from 'fs/promises';

function promised<Args extends unknown[], Result>(run: (...args: Args) => Result) {
  return (...args: Args) => new Promise<Result>((resolve) => resolve(run(...args)));
}

export const readFile = promised(readFileSync);
export const readdir = promised(readdirSync);
export const readlink = promised(readlinkSync);

export const open = promised((path: string) => {
  const file = openSync(path, 'r');
  return {
    read: promised((buffer: Buffer, offset: number, length: number, position: number) => ({
      buffer,
      bytesRead: readSync(file, buffer, offset, length, position),
    })),
    close: promised(() => closeSync(file)),
  };
});
