import { execa } from 'execa';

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
