import { existsSync } from 'node:fs';
import { open, readdir, readFile, readlink } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { execa } from 'execa';
import { codeOf } from '../../model/errors.ts';
import { canonicalPciAddress } from '../../model/pci-address.ts';
import { plainLine } from '../../model/text.ts';
import { TIMED_OUT, within } from '../timing.ts';

const NVIDIA_VENDOR = '0x10de';
const GPU_CLASS = /^0x030[02]/;

export interface PciGpu {
  pciAddress: string;
  driver?: string;
  /** False when its configuration space reads as all ones. */
  answers: boolean;
}

/** The NVIDIA GPUs in sysfs. This needs no driver. Throws if the bus cannot be listed. */
export async function listPciGpus(hostRoot: string): Promise<PciGpu[]> {
  const devices = join(hostRoot, 'sys/bus/pci/devices');
  const gpus: PciGpu[] = [];
  for (const name of await readdir(devices)) {
    const pciAddress = canonicalPciAddress(name);
    const folder = join(devices, name);
    if (!pciAddress || !(await isNvidiaGpu(folder))) continue;
    const driver = await readlink(join(folder, 'driver')).catch(() => undefined);
    gpus.push({ pciAddress, driver: driver && basename(driver), answers: await answers(folder) });
  }
  return gpus;
}

// Any error but a vanished device is thrown, since leaving a GPU out would report it lost.
async function isNvidiaGpu(folder: string): Promise<boolean> {
  try {
    if ((await readFile(join(folder, 'vendor'), 'utf8')).trim() !== NVIDIA_VENDOR) return false;
    return GPU_CLASS.test(await readFile(join(folder, 'class'), 'utf8'));
  } catch (error) {
    if (['ENOENT', 'ENODEV'].includes(codeOf(error) ?? '')) return false;
    throw error;
  }
}

async function answers(folder: string): Promise<boolean> {
  const file = await open(join(folder, 'config')).catch(() => undefined);
  if (!file) return true;
  try {
    // A virtual function's ids read as all ones by design, so there the next registers decide.
    const length = existsSync(join(folder, 'physfn')) ? 12 : 4;
    const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, 0);
    return bytesRead === 0 || buffer.subarray(0, bytesRead).some((byte) => byte !== 0xff);
  } finally {
    await file.close();
  }
}

export function rescanBus(hostRoot: string, timeoutMs: number): Promise<void> {
  return trigger(join(hostRoot, 'sys/bus/pci/rescan'), timeoutMs);
}

export function removeFromBus(
  hostRoot: string,
  pciAddress: string,
  timeoutMs: number,
): Promise<void> {
  return trigger(join(hostRoot, 'sys/bus/pci/devices', pciAddress, 'remove'), timeoutMs);
}

const writesUnderWay = new Map<
  string,
  Promise<{ failed: boolean; stderr: string; shortMessage?: string }>
>();

// The write can block in the driver for good, so a child makes it, and a retry waits for that child.
async function trigger(path: string, timeoutMs: number): Promise<void> {
  const write =
    writesUnderWay.get(path) ??
    execa('tee', [path], { input: '1', reject: false }).finally(() => writesUnderWay.delete(path));
  writesUnderWay.set(path, write);
  const result = await within(timeoutMs, write);
  if (result === TIMED_OUT) throw new Error(`the write to ${path} has not returned`);
  if (result.failed) throw new Error(plainLine(result.stderr || (result.shortMessage ?? path)));
}
