// The runtime opens every GPU that it may, so open files overstate use. KFD knows who has work on one.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import {
  describeProcess,
  type HolderScan,
  type HoldingProcess,
} from '../../../adapters/host/holder-scan.ts';
import { namesIn, readFromMemory } from '../../../adapters/host/kernel-files.ts';
import { gpuFolder } from '../../../adapters/host/pci-bus.ts';
import { TimeSlices } from '../../../adapters/host/time-slices.ts';
import type { Holder } from '../../../model/resources/gpu-node.ts';
import { KFD, readPartitions, renderMinorIn } from './kfd.ts';

/** Cut to 15 characters, as the kernel does. */
const MONITORS = ['amd-smi', 'rocm-smi', 'gpuagent', 'rdcd', 'amd-metrics-exp'];

/** A holder of a partition holds its GPU, which is known by the minor of its first render node. */
export async function scanKfdHolders(
  hostRoot: string,
  pids?: number[],
  slice = new TimeSlices(),
): Promise<HolderScan> {
  const processes = join(hostRoot, KFD, 'proc');
  const candidates = pids ?? namesIn(processes).map(Number).filter(Number.isInteger);
  const minorOf = new Map(
    (candidates.length > 0 ? readPartitions(hostRoot) : []).map((partition) => [
      partition.gpuId,
      renderMinorIn(gpuFolder(hostRoot, partition.pciAddress)) ?? partition.renderMinor,
    ]),
  );
  const scan: HolderScan = { holders: [], unreadable: [] };
  // KFD keeps a process's folder for a while after its end.
  for (const pid of candidates.filter((pid) => existsSync(join(hostRoot, 'proc', String(pid))))) {
    const gpuIds = gpuIdsUsedBy(join(processes, String(pid)));
    const minors = [...new Set(gpuIds.flatMap((id) => minorOf.get(id) ?? []))];
    if (minors.length > 0) scan.holders.push(describeProcess(hostRoot, pid, minors));
    else if (gpuIds.length > 0) scan.unreadable.push(pid);
    if (slice.isOver) await slice.giveWay();
  }
  return scan;
}

function gpuIdsUsedBy(folder: string): string[] {
  const withMemory = namesIn(folder)
    .filter((name) => name.startsWith('vram_') && Number(readFromMemory(join(folder, name))) > 0)
    .map((name) => name.slice('vram_'.length));
  const withQueue = namesIn(join(folder, 'queues')).flatMap(
    (queue) => readFromMemory(join(folder, 'queues', queue, 'gpuid')) ?? [],
  );
  return [...withMemory, ...withQueue];
}

export function classifyHolder(process: HoldingProcess): Omit<Holder, 'since'> {
  const { pid, command, executable, podUid } = process;
  // Any process can name itself, so in a pod the program it runs has to agree.
  const isGenuine = !podUid || executable?.startsWith(command) !== false;
  const kind = MONITORS.includes(command) && isGenuine ? 'System' : 'Workload';
  return { pid, command, kind, podUid };
}
