// The search of every process for open GPUs, and what it does to a fault that comes meanwhile.
import { execa } from 'execa';
import { NVIDIA } from '../vendors/nvidia/nvidia.ts';
import { pause } from '../adapters/timing.ts';
import type { Lab } from '../lab/lab.ts';
import type { NodeReport } from '../model/resources/gpu-node.ts';
import { PATHS, type BareApi, type BareObject, type WatchEvent } from './bare-api.ts';
import { median, type Figure } from './figures.ts';
import { bareApiOf, timed } from './gauges.ts';
import { startIdleProcesses } from './idle-processes.ts';
import { count, DEFAULT_AGENT, range, type Size } from './plan.ts';
import { logFault, logRecovery, startRealNode, type RealNode } from './real-node.ts';

const DESCRIPTORS = 100;
/** Long enough for a scan that has given way to be at work again. */
const GAP_MS = 150;
/** "As fast as ever", with room for noise. */
const SAME_SPEED = 1.2;

export async function* holderScan(lab: Lab, size: Size): AsyncIterable<Figure> {
  const { processes, repeats } = size;
  const api = bareApiOf(lab);
  const node = await startRealNode(lab);
  startIdleProcesses(lab, node, { processes, descriptors: DESCRIPTORS });

  await node.agent.stop();
  const scans = [];
  const fusers = [];
  for (let round = 0; round < repeats * 3; round++) {
    scans.push(await timed(() => NVIDIA.scanHolders('/')));
    fusers.push(await timed(() => fuser(node.host.tree.path('dev/nvidia0'))));
  }
  yield {
    what: `Holder scan of ${count(processes)} processes with ${DESCRIPTORS} descriptors each`,
    ...{ value: median(scans), baseline: median(fusers), unit: 'ms' },
  };

  const scanning = [];
  const idle = [];
  for (let round = 0; round < repeats; round++) {
    const faults = Math.ceil(size.faults / 15);
    await node.agent.start({ ...DEFAULT_AGENT, holderScanInterval: '1h' });
    idle.push(...(await reportTimes(api, node, faults)));
    await node.agent.start({ ...DEFAULT_AGENT, holderScanInterval: '50ms' });
    scanning.push(...(await reportTimes(api, node, faults)));
  }
  yield {
    what: 'Kernel line to report while it scans: p50',
    ...{ value: median(scanning), baseline: median(idle), unit: 'ms' },
    target: { times: SAME_SPEED },
  };
}

async function fuser(path: string): Promise<void> {
  // It exits with 1 where nobody has the file open.
  const { code } = await execa('fuser', [path], { reject: false });
  if (code === 'ENOENT') throw new Error('the baseline needs fuser, from the package psmisc');
}

async function reportTimes(api: BareApi, node: RealNode, faults: number): Promise<number[]> {
  const reports = await api.watch<BareObject<unknown, NodeReport>>(PATHS.gpuNodes);
  const hasFinding = ({ object }: WatchEvent<BareObject<unknown, NodeReport>>) =>
    object.status?.gpus.some(({ findings }) => findings.some(({ xid }) => xid));
  const times = [];
  for (const index of range(faults)) {
    const uuid = node.uuids[index % node.uuids.length] ?? '';
    await pause(GAP_MS);
    const reported = reports.until(hasFinding);
    const loggedAt = logFault(node, uuid);
    times.push((await reported) - loggedAt);

    const cleared = reports.until((event) => !hasFinding(event));
    logRecovery(node, uuid);
    await cleared;
  }
  reports.close();
  return times;
}
