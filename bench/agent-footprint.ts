// What an agent costs on a busy node where nothing is wrong.
import { pause } from '../adapters/timing.ts';
import { gpuClaim, gpuPod } from '../lab/cluster/manifests.ts';
import type { Lab } from '../lab/lab.ts';
import { waitFor } from '../lab/wait-for.ts';
import { GPU_NODES } from '../model/resources/gpu-node.ts';
import { SECOND } from '../model/time.ts';
import type { Figure } from './figures.ts';
import { bareApiOf, cpuSeconds, residentMiB, untilQuiet, writesOtherThanLeases } from './gauges.ts';
import { startIdleProcesses } from './idle-processes.ts';
import { DEFAULT_AGENT, DEFAULT_CONTROLLER, type Size } from './plan.ts';
import { startRealNode, type RealNode } from './real-node.ts';

const SCRAPE_MS = 15 * SECOND;
const OTHER_PROCESSES = { processes: 200, descriptors: 20 };

export async function* agentFootprint(lab: Lab, { agentAgeMs }: Size): AsyncIterable<Figure> {
  const api = bareApiOf(lab);
  const node = await startRealNode(lab);
  const { agent } = node;
  await (await lab.addController({ flags: DEFAULT_CONTROLLER })).start();
  await keepBusy(lab, node);
  await agent.start(DEFAULT_AGENT);
  const waitsForEver = ['--eval', 'process.stdin.resume()'];
  const empty = lab.context.supervisor.start('empty-node', process.execPath, waitsForEver);
  await untilQuiet(api);

  const { pid } = agent.process;
  const writesBefore = await writesOtherThanLeases(api);
  const cpuBefore = cpuSeconds(pid);
  const startedAt = performance.now();
  while (performance.now() - startedAt < agentAgeMs) {
    // From both of its ports, as the chart's monitors do.
    await agent.series('gpuwarden_gpu_health');
    await pause(Math.min(SCRAPE_MS, agentAgeMs), lab.context.signal);
  }
  const seconds = (performance.now() - startedAt) / SECOND;

  const what = `Agent with 8 GPUs after ${agentAgeMs / SECOND} s`;
  yield {
    ...{ what: `${what}: resident`, unit: 'MiB', target: { times: 2.2 } },
    ...{ value: residentMiB(pid), baseline: residentMiB(empty.pid) },
  };
  yield {
    ...{ what: `${what}: share of a core`, unit: '%', target: { amount: 0.5 } },
    value: (100 * (cpuSeconds(pid) - cpuBefore)) / seconds,
  };
  yield {
    ...{ what: `${what}: writes other than Leases`, unit: '', target: { amount: 0 } },
    value: (await writesOtherThanLeases(api)) - writesBefore,
  };
}

async function keepBusy(lab: Lab, node: RealNode): Promise<void> {
  startIdleProcesses(lab, node, OTHER_PROCESSES);
  for (const [index, uuid] of node.uuids.entries()) {
    await lab.apply(gpuClaim(`train-${index}`, uuid));
    await lab.apply(gpuPod(`train-${index}`));
  }
  await node.agent.start();
  await waitFor('a process on each GPU', async () => {
    const gpuNode = await lab.client.get(GPU_NODES, node);
    return gpuNode?.status?.gpus.every(({ holders }) => holders?.length);
  });
}
