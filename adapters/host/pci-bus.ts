import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { execa } from 'execa';
import { attempt, codeOf } from '../../model/errors.ts';
import { canonicalPciAddress } from '../../model/pci-address.ts';
import type { PciDevice, PciGpu } from '../../model/readings.ts';
import { plainLine } from '../../model/text.ts';
import { TIMED_OUT, within } from '../timing.ts';
import { readFromDevice } from './device-read.ts';

const GPU_CLASS = /^0x030[02]/;
const SWITCH_CLASS = /^0x0680/;
const NETWORK_CLASS = /^0x(02|0c06)/;
const AER_TOTAL = /^TOTAL_ERR_\w+ (\d+)/m;
const WIDEST_LINK = 32;

export interface PciBus {
  gpus: PciGpu[];
  switches: PciDevice[];
}

/** How a vendor's GPUs sit on the bus. A folder is a device's own in sysfs. */
export interface PciLayout {
  isGpu: (deviceClass: string, folder: string) => boolean;
  /** The device whose link leads to the host. */
  linkFolder: (folder: string) => string;
}

const PLAIN_LAYOUT: PciLayout = {
  isGpu: (deviceClass) => GPU_CLASS.test(deviceClass),
  linkFolder: (folder) => folder,
};

export function gpuFolder(hostRoot: string, pciAddress: string): string {
  return join(hostRoot, 'sys/bus/pci/devices', pciAddress);
}

/** It asks no device, and so cannot block. Throws if the bus cannot be listed. */
export function listGpuAddresses(hostRoot: string, vendorId: string, layout = PLAIN_LAYOUT) {
  return readdirSync(gpuFolder(hostRoot, '')).filter((name) => {
    const folder = gpuFolder(hostRoot, name);
    const deviceClass = classOf(folder, vendorId);
    return deviceClass !== '' && layout.isGpu(deviceClass, folder);
  });
}

/**
 * One vendor's devices in sysfs. This needs no driver. Throws if the bus cannot be listed. What the
 * kernel has in memory is read synchronously, which is far cheaper. What asks the device can block.
 */
export async function readPciBus(
  hostRoot: string,
  vendorId: string,
  layout = PLAIN_LAYOUT,
): Promise<PciBus> {
  const devices = join(hostRoot, 'sys/bus/pci/devices');
  const bus: PciBus = { gpus: [], switches: [] };
  for (const name of readdirSync(devices)) {
    const pciAddress = canonicalPciAddress(name);
    if (!pciAddress) continue;
    const folder = `${devices}/${name}`;
    const deviceClass = classOf(folder, vendorId);
    if (deviceClass === '') continue;
    if (layout.isGpu(deviceClass, folder))
      bus.gpus.push(await readGpu(pciAddress, folder, layout.linkFolder(folder)));
    else if (SWITCH_CLASS.test(deviceClass))
      bus.switches.push({ pciAddress, answers: await answers(folder) });
  }
  return bus;
}

/**
 * Each function on the bus, and whether it answers. Only network adapters are asked, if `isAsked`.
 * Nothing if the bus cannot be listed.
 */
export async function readNetworkFunctions(
  hostRoot: string,
  { isAsked }: { isAsked: boolean },
): Promise<Map<string, boolean> | undefined> {
  const devices = join(hostRoot, 'sys/bus/pci/devices');
  const names = attempt(() => readdirSync(devices));
  if (!names) return undefined;
  const functions = new Map<string, boolean>();
  for (const name of names) {
    const folder = `${devices}/${name}`;
    const deviceClass = isAsked && attempt(() => readFileSync(`${folder}/class`, 'utf8'));
    const isAdapter = NETWORK_CLASS.test(deviceClass || '') && !existsSync(`${folder}/physfn`);
    functions.set(canonicalPciAddress(name) ?? name, !isAdapter || (await answers(folder)));
  }
  return functions;
}

// Any error but a vanished device is thrown, since leaving a GPU out would report it lost.
function classOf(folder: string, vendorId: string): string {
  try {
    if (readFileSync(`${folder}/vendor`, 'utf8').trim() !== vendorId) return '';
    return readFileSync(`${folder}/class`, 'utf8');
  } catch (error) {
    if (['ENOENT', 'ENODEV'].includes(codeOf(error) ?? '')) return '';
    throw error;
  }
}

async function readGpu(pciAddress: string, folder: string, ofLink: string): Promise<PciGpu> {
  const link = await readFromDevice(`${ofLink}/current_link_width`, 8).catch(() => '');
  const width = numberIn(link?.toString(), /^(\d+)/);
  const driver = attempt(() => readlinkSync(`${folder}/driver`));
  const [correctable, nonFatal, fatal] = ['correctable', 'nonfatal', 'fatal'].map((kind) =>
    numberIn(
      attempt(() => readFileSync(`${ofLink}/aer_dev_${kind}`, 'utf8')),
      AER_TOTAL,
    ),
  );
  const hasUncorrectable = nonFatal !== undefined || fatal !== undefined;
  return {
    pciAddress,
    driver: driver && basename(driver),
    answers: await answers(folder),
    linkWidth: width !== undefined && width > WIDEST_LINK ? 0 : width,
    errors: {
      correctable,
      uncorrectable: hasUncorrectable ? (nonFatal ?? 0) + (fatal ?? 0) : undefined,
    },
  };
}

function numberIn(text: string | undefined, pattern: RegExp): number | undefined {
  const digits = pattern.exec(text ?? '')?.[1];
  return digits === undefined ? undefined : Number(digits);
}

async function answers(folder: string): Promise<boolean> {
  // A virtual function's ids read as all ones by design, so there the next registers decide.
  const length = existsSync(`${folder}/physfn`) ? 12 : 4;
  const bytes = await readFromDevice(`${folder}/config`, length);
  return !bytes?.length || bytes.some((byte) => byte !== 0xff);
}

export function rescanBus(hostRoot: string, timeoutMs: number): Promise<void> {
  return trigger(join(hostRoot, 'sys/bus/pci/rescan'), timeoutMs);
}

export function removeFromBus(
  hostRoot: string,
  pciAddress: string,
  timeoutMs: number,
): Promise<void> {
  return trigger(join(gpuFolder(hostRoot, pciAddress), 'remove'), timeoutMs);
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
