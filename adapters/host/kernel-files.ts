import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { execa } from 'execa';
import { attempt } from '../../model/errors.ts';

/** For a file that the kernel fills without asking the device, and that so cannot block. */
export function readFromMemory(path: string): string | undefined {
  return attempt(() => readFileSync(path, 'utf8').trim());
}

/** Empty for a folder that is absent or cannot be listed. */
export function namesIn(folder: string): string[] {
  // Many hosts lack some source for good, and asking is cheaper than an error each time.
  return existsSync(folder) ? (attempt(() => readdirSync(folder)) ?? []) : [];
}

/**
 * The lines of files that a driver fills, each as `path:line`. A child reads them, since a thread
 * of ours that blocked in the driver would keep this process from ever exiting.
 */
export async function readKernelFiles(folder: string, files: string[]): Promise<string[]> {
  if (files.length === 0) return [];
  const { stdout = '' } = await execa('grep', ['-H', '-e', '', '--', ...files], {
    cwd: folder,
    stdin: 'ignore',
    reject: false,
  });
  return stdout.split('\n');
}
