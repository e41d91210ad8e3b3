import { existsSync } from 'node:fs';
import { readdir, readFile, readlink } from 'node:fs/promises';
import { join } from 'node:path';

/** In a device's path in sysfs: iSCSI, Fibre Channel, NVMe over Fabrics, USB, and files or images. */
const NOT_BUILT_IN =
  /\/(session\d+|rport-[\d:-]+|nvme-fabrics|usb\d+|(loop|nbd|rbd|drbd)\d+)(\/|$)/;
const OF_POD = /\/(pods\/[\w-]+\/volume|plugins\/kubernetes\.io\/)/;
const DEEPEST_STACK = 4;

/** A virtual function comes and goes with its pod, and its parent reports the adapter's health. */
export function isVirtualFunction(hostRoot: string, pciAddress: string): boolean {
  return existsSync(join(hostRoot, 'sys/bus/pci/devices', pciAddress, 'physfn'));
}

/** Whether the host shows a disk to be on the network, or only a pod's. One that is gone is neither. */
export async function isForeignDisk(hostRoot: string, name: string): Promise<boolean> {
  return (await isAttachedFromOutside(hostRoot, name)) || isMountedOnlyForPods(hostRoot, name);
}

async function isAttachedFromOutside(hostRoot: string, name: string, depth = 0): Promise<boolean> {
  const controller = /^nvme\d+/.exec(name)?.[0];
  const folder = join(hostRoot, 'sys/class/block', name);
  const links = controller ? [folder, join(hostRoot, 'sys/class/nvme', controller)] : [folder];
  for (const link of links)
    if (NOT_BUILT_IN.test(await readlink(link).catch(() => ''))) return true;
  // LVM, multipath and RAID are what the disks below them are.
  const below = depth < DEEPEST_STACK ? await readdir(join(folder, 'slaves')).catch(() => []) : [];
  for (const disk of below)
    if (!(await isAttachedFromOutside(hostRoot, disk, depth + 1))) return false;
  return below.length > 0;
}

async function isMountedOnlyForPods(hostRoot: string, name: string): Promise<boolean> {
  const read = (path: string) => readFile(join(hostRoot, path), 'utf8').catch(() => '');
  const number = (await read(`sys/class/block/${name}/dev`)).trim();
  // The agent's own mounts are its container's.
  const mountPoints = (await read('proc/1/mountinfo')).split('\n').flatMap((line) => {
    const [, , device, , mountPoint = ''] = line.split(' ', 5);
    return device === number || line.includes(` /dev/${name} `) ? [mountPoint] : [];
  });
  return mountPoints.length > 0 && mountPoints.every((path) => OF_POD.test(path));
}
