import { closeSync, openSync, read } from 'node:fs';
import { promisify } from 'node:util';
import { attempt } from '../../model/errors.ts';

const readInThread = promisify(read);

/**
 * The start of a sysfs file that the kernel fills by asking the device. Only the read can block,
 * so only that pays for a trip to the thread pool. Nothing if the file cannot be opened.
 */
export async function readFromDevice(path: string, length: number): Promise<Buffer | undefined> {
  const descriptor = attempt(() => openSync(path, 'r'));
  if (descriptor === undefined) return undefined;
  try {
    const { buffer, bytesRead } = await readInThread(
      descriptor,
      Buffer.alloc(length),
      0,
      length,
      0,
    );
    return buffer.subarray(0, bytesRead);
  } finally {
    closeSync(descriptor);
  }
}
