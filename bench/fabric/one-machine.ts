// What gpuwarden adds to an attach and a detach, with a real agent.
import { execa } from 'execa';
import { PLUGIN_NAMESPACE } from '../../lab/cluster/dra-plugin.ts';
import type { Lab, LabNode } from '../../lab/lab.ts';
import { CONTROLLER_SETTINGS } from '../../model/settings/definitions.ts';
import { SECOND } from '../../model/time.ts';
import { isDeleted, PATHS, type BareApi } from '../bare-api.ts';
import { median, sum, type Figure } from '../figures.ts';
import { bareApiOf, timed, untilQuiet } from '../gauges.ts';
import { DEFAULT_AGENT, DEFAULT_CONTROLLER, type Size } from '../plan.ts';
import { attachThenDetach, FABRIC_CALL_MS } from './round-trip.ts';

const { type, fallback } = CONTROLLER_SETTINGS.schedulerSettle;
const SETTLE_MS = type.schema.parse(fallback);
const SMI_SAMPLES = 9;

export async function* oneMachine(lab: Lab, { repeats }: Size): AsyncIterable<Figure> {
  const api = bareApiOf(lab);
  lab.fabric.changeTimeMs = FABRIC_CALL_MS;
  lab.fabric.pool.add(1);
  const node = await lab.addNode('node-0');
  // A routine reading would count as the hardware's time.
  await node.agent.start({ ...DEFAULT_AGENT, checkInterval: '1h', linkCheckInterval: '1h' });
  await (await lab.addController({ withFabric: true, flags: DEFAULT_CONTROLLER })).start();
  const smiMs = await timeOfSmi(node);
  const restarts = await timePluginRestarts(lab, api);
  const smiCalls = () => node.host.tree.smiCalls().length;

  const totals = [];
  const added = [];
  for (let round = 0; round < repeats; round++) {
    await untilQuiet(api);
    const smiCallsBefore = smiCalls();
    const seconds = await attachThenDetach(api, [node.name]);
    const hardwareMs =
      2 * FABRIC_CALL_MS + (smiCalls() - smiCallsBefore) * smiMs + sum(restarts.splice(0));
    totals.push(seconds);
    added.push(seconds - (hardwareMs + SETTLE_MS) / SECOND);
  }
  const what = 'Attach, then detach, on one machine';
  yield { what, value: median(totals), unit: 's' };
  yield {
    what: `${what}: added by gpuwarden`,
    value: median(added),
    unit: 's',
    target: { amount: 1 },
  };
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
  const slices = await api.watch<{ spec: { devices?: unknown[] } }>(PATHS.slices);
  let hadDevices = false;
  slices.onEvent((event) => {
    // The detach of a node's last GPU waits only until the slice is gone.
    const isAwaited = isDeleted(event) ? hadDevices : event.object.spec.devices?.length;
    hadDevices = Boolean(event.object.spec.devices?.length);
    if (stoppedAt !== undefined && isAwaited) times.push(performance.now() - stoppedAt);
    if (!isDeleted(event)) stoppedAt = undefined;
  });
  context.signal.addEventListener('abort', () => slices.close());
  return times;
}
