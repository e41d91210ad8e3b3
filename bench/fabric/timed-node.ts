import { execa } from 'execa';
import { PLUGIN_NAMESPACE } from '../../lab/cluster/dra-plugin.ts';
import type { Lab, LabNode } from '../../lab/lab.ts';
import { isDeleted, PATHS, type BareApi } from '../bare-api.ts';
import { median, sum } from '../figures.ts';
import { timed } from '../gauges.ts';
import { DEFAULT_AGENT } from '../plan.ts';

const SMI_SAMPLES = 9;

export interface TimedNode {
  name: string;
  /** All the time that its `nvidia-smi` and its plugin's restarts have taken so far. */
  hostMs: () => number;
}

/** A fabric's machine with a real agent. */
export async function startTimedNode(lab: Lab, api: BareApi, name: string): Promise<TimedNode> {
  const node = await lab.addNode(name);
  // A routine reading would count as the hardware's time.
  await node.agent.start({ ...DEFAULT_AGENT, checkInterval: '1h', linkCheckInterval: '1h' });
  const smiMs = await timeOfSmi(node);
  const restarts = await timePluginRestarts(lab, api);
  return { name, hostMs: () => node.host.tree.smiCalls().length * smiMs + sum(restarts) };
}

async function timeOfSmi({ host }: LabNode): Promise<number> {
  const times = [];
  while (times.length < SMI_SAMPLES)
    times.push(await timed(() => execa(host.nvidiaSmi, ['-L'], { reject: false })));
  return median(times);
}

/** The list grows by the time from each deletion of the DRA plugin's pod to its next slice. */
async function timePluginRestarts({ kubelet, context }: Lab, api: BareApi): Promise<number[]> {
  const times: number[] = [];
  let stoppedAt: number | undefined;
  kubelet.pods.onChange((pod) => {
    if (pod?.metadata.namespace === PLUGIN_NAMESPACE && pod.metadata.deletionTimestamp)
      stoppedAt ??= performance.now();
  });
  const slices = await api.watch<{ spec: { nodeName?: string; devices?: unknown[] } }>(
    PATHS.slices,
  );
  let hadDevices = false;
  slices.onEvent((event) => {
    if (!event.object.spec.nodeName) return;
    // The detach of a node's last GPU waits only until the slice is gone.
    const isAwaited = isDeleted(event) ? hadDevices : event.object.spec.devices?.length;
    hadDevices = Boolean(event.object.spec.devices?.length);
    if (stoppedAt !== undefined && isAwaited) times.push(performance.now() - stoppedAt);
    if (!isDeleted(event)) stoppedAt = undefined;
  });
  context.signal.addEventListener('abort', () => slices.close());
  return times;
}
