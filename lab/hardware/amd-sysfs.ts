// The files of amdgpu and KFD, made up after the driver in Linux 6.12.
import { mkdirSync, renameSync, rmSync, symlinkSync, utimesSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import type { HostTree } from './host-tree.ts';

export const PARTITIONS = { SPX: 1, DPX: 2, QPX: 4, CPX: 8 };
export type PartitionMode = keyof typeof PARTITIONS;
export const RAS_BLOCKS = ['umc', 'gfx', 'sdma', 'mmhub', 'xgmi_wafl', 'pcie_bif'];
export const KFD = 'sys/class/kfd/kfd';

export interface AmdCard {
  /** `GPU-`, and the 16 hex digits of `unique_id`. */
  uuid: string;
  model: string;
  /** In decimal. A card without one has no xGMI. */
  hive?: string;
}

/** A whole GPU has one. */
export interface AmdPartition {
  /** As AMD's device plugin names it: the PCI address, or `amdgpu_xcp_<n>`. */
  pluginId: string;
  card: number;
  render: number;
  /** KFD's. */
  gpuId: number;
}

export interface AmdGpu extends AmdCard {
  pciAddress: string;
  /** Of its first render node. */
  minor: number;
  /** Its place in the order in which the driver took the GPUs. */
  place: number;
  mode: PartitionMode;
  partitions: AmdPartition[];
}

/** Each GPU takes eight device files, whether or not it uses them. */
export function partitionsOf(pciAddress: string, place: number, count: number): AmdPartition[] {
  return Array.from({ length: count }, (_, index) => ({
    pluginId: index === 0 ? pciAddress : `amdgpu_xcp_${place * 7 + index - 1}`,
    card: place * 8 + index,
    render: 128 + place * 8 + index,
    gpuId: 1000 + (((busOf(pciAddress) * 8 + index) * 7919) % 60000),
  }));
}

const busOf = (pciAddress: string) => parseInt(pciAddress.slice(5, 7), 16);
const addressOn = (bus: number) => `0000:${bus.toString(16).padStart(2, '0')}:00.0`;

/** The root port, the two ports of the GPU's own switch, and the GPU. */
export function pathTo(pciAddress: string): { address: string; folder: string }[] {
  const addresses = [3, 2, 1, 0].map((above) => addressOn(busOf(pciAddress) - above));
  return addresses.map((address, depth) => ({
    address,
    folder: ['sys/devices/pci0000:00', ...addresses.slice(0, depth + 1)].join('/'),
  }));
}

export function folderOf(pciAddress: string): string {
  return pathTo(pciAddress).at(-1)?.folder ?? '';
}

export function writeFiles(tree: HostTree, folder: string, files: Record<string, unknown>): void {
  for (const [file, value] of Object.entries(files))
    tree.write(`${folder}/${file}`, value === '' ? '' : `${String(value)}\n`);
}

export function link(tree: HostTree, path: string, target: string): void {
  const [from, staging] = [tree.path(path), tree.path('.linking')];
  mkdirSync(dirname(from), { recursive: true });
  symlinkSync(relative(dirname(from), tree.path(target)), staging);
  renameSync(staging, from);
}

export function remove(tree: HostTree, path: string): void {
  rmSync(tree.path(path), { recursive: true, force: true });
}

/** Returns its folder. */
export function writePciDevice(
  tree: HostTree,
  { address, folder }: { address: string; folder: string },
  ids: { vendor: string; device: string; class: string },
  driver: string,
): string {
  writeFiles(tree, folder, {
    ...ids,
    current_link_width: 16,
    current_link_speed: '32.0 GT/s PCIe',
  });
  writeFiles(tree, folder, {
    aer_dev_correctable: 'RxErr 0\nTOTAL_ERR_COR 0',
    aer_dev_fatal: 'DLP 0\nTOTAL_ERR_FATAL 0',
  });
  const config = Buffer.alloc(64);
  config.writeUInt16LE(Number(ids.vendor));
  config.writeUInt16LE(Number(ids.device), 2);
  tree.write(`${folder}/config`, config);
  link(tree, `${folder}/driver`, `sys/bus/pci/drivers/${driver}`);
  link(tree, `sys/bus/pci/devices/${address}`, folder);
  return folder;
}

/** The files that give an error during a reset. An MI300 has no `temp1`. */
export function sensorsOf({ uuid, place }: AmdGpu): Record<string, unknown> {
  const hwmon = {
    ...{ temp2_input: 44000, temp2_crit: 100000, temp3_input: 38000, temp3_crit: 105000 },
    ...{ power1_input: 139000000, power1_cap: 750000000 },
    ...{ freq1_input: 132000000, freq2_input: 900000000 },
  };
  return {
    // The driver prints all 16 digits.
    unique_id: uuid.slice(4),
    gpu_busy_percent: 0,
    mem_busy_percent: 0,
    ...Object.fromEntries(
      Object.entries(hwmon).map(([file, value]) => [`hwmon/hwmon${place + 2}/${file}`, value]),
    ),
  };
}

export function writeGpu(tree: HostTree, gpu: AmdGpu): void {
  const { pciAddress, place, hive } = gpu;
  const folder = folderOf(pciAddress);
  writeFiles(tree, folder, {
    ...sensorsOf(gpu),
    product_name: gpu.model,
    serial_number: `6924${gpu.uuid.slice(-8).replace(/\D/g, '7')}`,
    vbios_version: '113-M3000100-102',
    mem_info_vram_total: 206141652992,
    mem_info_vram_used: 297766912,
    pcie_replay_count: 0,
    current_memory_partition: 'NPS1',
    [`hwmon/hwmon${place + 2}/name`]: 'amdgpu',
    ...(hive ? { 'xgmi_hive_info/xgmi_hive_id': hive } : {}),
  });
  for (const [index, { pluginId, card, render }] of partitionsOf(pciAddress, place, 8).entries()) {
    const owner = index === 0 ? folder : `sys/devices/platform/${pluginId}`;
    writeFiles(tree, `${owner}/drm`, {
      [`card${card}/dev`]: `226:${card}`,
      [`renderD${render}/dev`]: `226:${render}`,
    });
    writeFiles(tree, 'dev/dri', { [`card${card}`]: '', [`renderD${render}`]: '' });
  }
  for (const file of trapsOf(gpu)) {
    tree.write(file, '0\n');
    utimesSync(tree.path(file), 0, 1);
  }
  const devices = [
    { vendor: '0x1022', device: '0x14a5', class: '0x060400' },
    { vendor: '0x1022', device: '0x1500', class: '0x060400' },
    { vendor: '0x1002', device: '0x1501', class: '0x060400' },
    { vendor: '0x1002', device: '0x74a1', class: '0x120000' },
  ];
  for (const [depth, device] of pathTo(pciAddress).entries()) {
    const ids = devices[depth];
    if (ids) writePciDevice(tree, device, ids, depth === 3 ? 'amdgpu' : 'pcieport');
  }
}

/** A read of the first clears it, and a read of the second resets the hive. */
export function trapsOf({ pciAddress, place }: AmdGpu): string[] {
  return [
    `${folderOf(pciAddress)}/xgmi_error`,
    `sys/kernel/debug/dri/${place * 8}/amdgpu_gpu_recover`,
  ];
}

/** Two CPUs, then each partition. All numbers are decimal. */
export function writeTopology(tree: HostTree, gpus: AmdGpu[]): void {
  const cpu = { gpuId: 0, simd_count: 0, location_id: 0, domain: 0, drm_render_minor: 0 };
  const partitions = gpus.flatMap(({ pciAddress, uuid, hive, partitions }) =>
    partitions.map(({ gpuId, render }, index) => ({
      gpuId,
      simd_count: 1216 / partitions.length,
      vendor_id: 4098,
      location_id: busOf(pciAddress) * 256 + index,
      domain: 0,
      drm_render_minor: render,
      hive_id: hive ?? 0,
      unique_id: BigInt(`0x${uuid.slice(4)}`),
    })),
  );
  remove(tree, `${KFD}/topology`);
  for (const [node, { gpuId, ...properties }] of [cpu, cpu, ...partitions].entries()) {
    const lines = Object.entries(properties).map(([key, value]) => `${key} ${value}`);
    writeFiles(tree, `${KFD}/topology/nodes/${node}`, {
      gpu_id: gpuId,
      properties: lines.join('\n'),
    });
  }
  for (const { pciAddress, mode } of gpus)
    writeFiles(tree, folderOf(pciAddress), { current_compute_partition: mode });
}

/** The graphics of a Ryzen or an EPYC 4004, with its sound. Returns its address. */
export function writeIntegratedGraphics(tree: HostTree): string {
  const at = (address: string) => ({ address, folder: `sys/devices/pci0000:00/${address}` });
  const address = '0000:f1:00.0';
  const graphics = { vendor: '0x1002', device: '0x164e', class: '0x030000' };
  const sound = { vendor: '0x1002', device: '0x1640', class: '0x040300' };
  writeFiles(tree, writePciDevice(tree, at(address), graphics, 'amdgpu'), {
    'drm/renderD250/dev': '226:250',
    mem_info_vram_total: 536870912,
  });
  writePciDevice(tree, at('0000:f1:00.1'), sound, 'snd_hda_intel');
  return address;
}
