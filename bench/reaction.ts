// From a line in the kernel log to a DeviceTaintRule that a watcher sees.
import { pause } from '../adapters/timing.ts';
import type { GpuwardenProcess } from '../lab/gpuwarden-process.ts';
import type { Lab } from '../lab/lab.ts';
import { SECOND } from '../model/time.ts';
import { bareRule, isAdded, isDeleted, PATHS, type BareApi, type BareObject } from './bare-api.ts';
import { median, percentile, type Figure } from './figures.ts';
import { bareApiOf, untilQuiet } from './gauges.ts';
import { DEFAULT_CONTROLLER, NO_BRAKES, range, type Size } from './plan.ts';
import { logFault, logRecovery, startRealNode, type RealNode } from './real-node.ts';

/** So that what one fault leaves behind, such as its Events, is over before the next. */
export const GAP_MS = 60;

const FIRST_FAULTS = 8;
const COLD_TARGET = { times: 2.5 };

export async function* reaction(lab: Lab, { faults }: Size): AsyncIterable<Figure> {
  const api = bareApiOf(lab);
  const node = await startRealNode(lab);
  const controller = await lab.addController({ flags: { ...DEFAULT_CONTROLLER, ...NO_BRAKES } });
  const original = await api.call('GET', `${PATHS.gpuNodes}/${node.name}`);

  // Half before and half after, while no controller adds to the load.
  const floor = await bareReactions(api, original, faults / 2);
  await controller.start();
  await untilQuiet(api);
  const measured = await realReactions(api, node, faults);
  await controller.stop();
  floor.push(...(await bareReactions(api, original, faults / 2)));
  // With each GPU's evidence. Without an owner it has no managedFields, as the agent's has none.
  const { metadata, status } = await api.call('GET', `${PATHS.gpuNodes}/${node.name}`);
  const last = { metadata: { ...metadata, ownerReferences: undefined }, status };
  const floorOfLast = await bareReactions(api, last, faults / 4);

  const what = `Kernel line to rule, ${faults} faults`;
  yield {
    ...{ what: `${what}: p50`, unit: 'ms', target: { times: 1.7 } },
    ...{ value: median(measured), baseline: median(floor) },
  };
  yield {
    ...{ what: `${what}: p50, beside the agent's last report`, unit: 'ms' },
    ...{ value: median(measured), baseline: median(floorOfLast) },
  };
  yield {
    ...{ what: `${what}: p99`, unit: 'ms', target: { times: 5 } },
    ...{ value: percentile(measured, 99), baseline: percentile(floor, 99) },
  };
  const first = measured.slice(0, FIRST_FAULTS);
  const cold = { unit: 'ms', baseline: median(floor) } as const;
  const whatFirst = `Kernel line to rule, the first ${FIRST_FAULTS} after a start`;
  yield { ...cold, what: `${whatFirst}: p50`, value: median(first), target: COLD_TARGET };
  yield { ...cold, what: `${whatFirst}: the very first`, value: first[0] ?? NaN };
}

/** One fault, for an agent and a controller that have had none since they started. Stops the controller. */
export async function reactionAfterIdling(
  api: BareApi,
  { node, controller }: { node: RealNode; controller: GpuwardenProcess },
  { agentAgeMs, faults }: Size,
): Promise<Figure> {
  const original = await api.call('GET', `${PATHS.gpuNodes}/${node.name}`);
  const rules = await api.watch(PATHS.rules);
  const tainted = rules.until(isAdded);
  await pause(GAP_MS);
  const loggedAt = logFault(node, node.uuids[0] ?? '');
  const value = (await tainted) - loggedAt;
  rules.close();
  await controller.stop();
  await untilQuiet(api);
  return {
    ...{ what: `Kernel line to rule after ${agentAgeMs / SECOND} idle s`, unit: 'ms', value },
    ...{ baseline: median(await bareReactions(api, original, faults / 4)), target: COLD_TARGET },
  };
}

async function realReactions(api: BareApi, node: RealNode, faults: number): Promise<number[]> {
  const rules = await api.watch(PATHS.rules);
  const times = [];
  for (const index of range(faults)) {
    const uuid = node.uuids[index % node.uuids.length] ?? '';
    const tainted = rules.until(isAdded);
    const loggedAt = logFault(node, uuid);
    times.push((await tainted) - loggedAt);

    await pause(GAP_MS);
    const undrained = rules.until(isDeleted);
    logRecovery(node, uuid);
    await undrained;
    await pause(GAP_MS);
  }
  rules.close();
  return times;
}

async function bareReactions(
  api: BareApi,
  original: BareObject,
  faults: number,
): Promise<number[]> {
  const kind = { apiVersion: 'gpuwarden.dev/v1alpha1', kind: 'GpuNode' };
  const path = `${PATHS.gpuNodes}/baseline`;
  // With an owner, the API server keeps managedFields for it, as it does for most objects.
  const metadata = { name: 'baseline', ownerReferences: original.metadata.ownerReferences };
  let stored = await api.call('POST', PATHS.gpuNodes, { ...kind, metadata });
  const reports = await api.watch(PATHS.gpuNodes);
  const rules = await api.watch(PATHS.rules);
  const rule = bareRule('GPU-00000000-0000-0000-0000-000000000000', 'baseline', 'gpu-0');

  const times = [];
  for (const sequence of range(faults)) {
    const { name, resourceVersion } = stored.metadata;
    const status = { ...(original.status as object), kernelLog: { sequence } };
    const tainted = rules.until(isAdded);
    const created = reports
      .until(({ object }) => object.metadata.name === name)
      .then(() => api.call<BareObject>('POST', PATHS.rules, rule));
    const startedAt = performance.now();
    const body = { ...kind, metadata: { name, resourceVersion }, status };
    stored = await api.call('PUT', `${path}/status`, body);
    times.push((await tainted) - startedAt);

    await api.call('DELETE', `${PATHS.rules}/${(await created).metadata.name}`);
    await pause(GAP_MS);
  }
  for (const watch of [reports, rules]) watch.close();
  await api.call('DELETE', path);
  return times;
}
