// What an agent costs on a node where every GPU is at work and nothing is wrong.
import { pause } from '../adapters/timing.ts';
import { gpuClaim, gpuPod } from '../lab/cluster/manifests.ts';
import type { Lab } from '../lab/lab.ts';
import { waitFor } from '../lab/wait-for.ts';
import { GPU_NODES } from '../model/resources/gpu-node.ts';
import { SECOND } from '../model/time.ts';
import type { Figure } from './figures.ts';
import {
  bareApiOf,
  childrenCpuSeconds,
  cpuSeconds,
  residentMiB,
  shareOfCore,
  untilQuiet,
  writesOtherThanLeases,
} from './gauges.ts';
import { startIdleProcesses } from './idle-processes.ts';
import { count, DEFAULT_AGENT, DEFAULT_CONTROLLER, type Size } from './plan.ts';
import { reactionAfterIdling } from './reaction.ts';
import { startRealNode, type RealNode } from './real-node.ts';

const SCRAPE_MS = 15 * SECOND;
const OTHER_PROCESSES = { processes: 200, descriptors: 20 };
const DESCRIPTORS_WHEN_CROWDED = 100;

export async function* agentFootprint(lab: Lab, size: Size): AsyncIterable<Figure> {
  const { agentAgeMs, processes } = size;
  const api = bareApiOf(lab);
  const quiet = await startRealNode(lab);
  const crowded = await startRealNode(lab, 'node-1');
  // As in the chart. Its Lease keeps a connection open for the fault at the end.
  const controller = await lab.addController({
    flags: { ...DEFAULT_CONTROLLER, leaderElect: true },
  });
  await controller.start();
  await keepBusy(lab, quiet);
  await keepBusy(lab, crowded);
  startIdleProcesses(lab, quiet, OTHER_PROCESSES);
  startIdleProcesses(lab, crowded, { processes, descriptors: DESCRIPTORS_WHEN_CROWDED });
  const agents = [crowded.agent, quiet.agent];
  for (const agent of agents) await agent.start(DEFAULT_AGENT);
  const waitsForEver = ['--eval', 'process.stdin.resume()'];
  const empty = lab.context.supervisor.start('empty-node', process.execPath, waitsForEver);
  await untilQuiet(api);

  const { pid } = quiet.agent.process;
  const writesBefore = await writesOtherThanLeases(api);
  const ownShare = shareOfCore(() => cpuSeconds(pid));
  const childrenShare = shareOfCore(() => childrenCpuSeconds(pid));
  const crowdedShare = shareOfCore(() => cpuSeconds(crowded.agent.process.pid));
  const startedAt = performance.now();
  while (performance.now() - startedAt < agentAgeMs) {
    // From both of its ports, as the chart's monitors do.
    for (const agent of agents) await agent.series('gpuwarden_gpu_health');
    await pause(Math.min(SCRAPE_MS, agentAgeMs), lab.context.signal);
  }

  const what = `Agent with 8 GPUs after ${agentAgeMs / SECOND} s`;
  yield {
    ...{ what: `${what}: resident`, unit: 'MiB', target: { times: 2 } },
    ...{ value: residentMiB(pid), baseline: residentMiB(empty.pid) },
  };
  yield { what: `${what}: share of a core`, unit: '%', value: ownShare(), target: { amount: 0.5 } };
  yield { what: `${what}: its children's share`, unit: '%', value: childrenShare() };
  yield {
    what: `${what}: share with ${count(processes * DESCRIPTORS_WHEN_CROWDED)} descriptors`,
    ...{ value: crowdedShare(), baseline: ownShare(), unit: '%', target: { times: 1.2 } },
  };
  yield {
    ...{ what: `${what}: writes other than Leases`, unit: '', target: { amount: 0 } },
    value: (await writesOtherThanLeases(api)) - writesBefore,
  };
  yield await reactionAfterIdling(api, { node: quiet, controller }, size);
}

async function keepBusy(lab: Lab, node: RealNode): Promise<void> {
  for (const [index, uuid] of node.uuids.entries()) {
    await lab.apply(gpuClaim(`${node.name}-train-${index}`, uuid));
    await lab.apply(gpuPod(`${node.name}-train-${index}`));
  }
  await node.agent.start();
  await waitFor('a process on each GPU', async () => {
    const gpuNode = await lab.client.get(GPU_NODES, node);
    return gpuNode?.status?.gpus.every(({ holders }) => holders?.length);
  });
}
