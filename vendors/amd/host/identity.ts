import { readlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { readFromMemory, readKernelFiles } from '../../../adapters/host/kernel-files.ts';
import { gpuFolder, listGpuAddresses } from '../../../adapters/host/pci-bus.ts';
import { attempt } from '../../../model/errors.ts';
import { canonicalUuid } from '../../../model/gpu-uuid.ts';
import type { DriverGpu } from '../../gpu-vendor.ts';
import { AMD_NAMES } from '../names.ts';
import { AMD_PCI_ID, AMD_PCI_LAYOUT, instinctModelOf } from '../pci.ts';
import { readPartitions, renderMinorIn } from './kfd.ts';

export function isBound(folder: string): boolean {
  const driver = attempt(() => readlinkSync(join(folder, 'driver')));
  return basename(driver ?? '') === AMD_NAMES.kernelDriver;
}

export function hiveOf(folder: string): string | undefined {
  return /^[1-9]\d{0,19}$/.exec(
    readFromMemory(join(folder, 'xgmi_hive_info/xgmi_hive_id')) ?? '',
  )?.[0];
}

/** A GPU gives no UUID during a reset, or after one that has failed. Those in `named` keep theirs. */
export async function listDriverGpus(hostRoot: string, named: Set<string>): Promise<DriverGpu[]> {
  const addresses = (
    attempt(() => listGpuAddresses(hostRoot, AMD_PCI_ID, AMD_PCI_LAYOUT)) ?? []
  ).filter((address) => isBound(gpuFolder(hostRoot, address)));
  const lines = await readKernelFiles(
    gpuFolder(hostRoot, ''),
    addresses.map((address) => `${address}/unique_id`),
  );
  const partitions = readPartitions(hostRoot);
  const partitionsAt = (address: string) =>
    partitions.filter(({ pciAddress }) => pciAddress === address);
  const uuids = addresses.map((address) => {
    const own = uuidOf(lines.find((line) => line.startsWith(address))?.split('unique_id:')[1]);
    if (own || named.has(address)) return own;
    // KFD's id is only a stand-in, since later drivers may give each partition its own.
    const [shared, ...others] = new Set(partitionsAt(address).map(({ uniqueId }) => uniqueId));
    return others.length === 0 ? uuidOf(shared) : undefined;
  });
  return addresses.map((pciAddress, place) => {
    const folder = gpuFolder(hostRoot, pciAddress);
    const count = partitionsAt(pciAddress).length;
    // Virtual functions of one GPU can share its id, and must not be taken for a GPU that moves.
    const isFirst = uuids.indexOf(uuids[place]) === place;
    return {
      pciAddress,
      uuid: isFirst ? uuids[place] : undefined,
      minor: renderMinorIn(folder),
      model: instinctModelOf(folder),
      hive: hiveOf(folder),
      partitions: count > 1 ? count : undefined,
    };
  });
}

/** All zeros and all ones are what a GPU without an id, or without an answer, gives. */
function uuidOf(uniqueId = ''): string | undefined {
  const digits = uniqueId.trim().replace(/^0x/, '').padStart(16, '0');
  return /^(0+|f+)$/i.test(digits) ? undefined : canonicalUuid(`GPU-${digits}`);
}
