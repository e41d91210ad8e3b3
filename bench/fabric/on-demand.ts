// How long a pending pod waits for a GPU of the pool, and how many attaches a crowd of them costs.
import { gpuClaim, gpuPod } from '../../lab/cluster/manifests.ts';
import { FABRIC_MODEL, ON_DEMAND_MODEL } from '../../lab/fabrics/pool.ts';
import type { Lab } from '../../lab/lab.ts';
import { waitFor } from '../../lab/wait-for.ts';
import type { Pod } from '../../model/resources/core.ts';
import { allocatedDevices, type ResourceClaim } from '../../model/resources/dra.ts';
import { failureOf, placeholdersOf } from '../../model/resources/pool-offer.ts';
import type { NodeTerms } from '../../model/resources/scheduling.ts';
import { MINUTE, SECOND } from '../../model/time.ts';
import { PATHS, type BareApi, type BareObject, type Page } from '../bare-api.ts';
import { median, type Figure } from '../figures.ts';
import { bareApiOf, timed, untilQuiet } from '../gauges.ts';
import { DEFAULT_CONTROLLER, range, type Size } from '../plan.ts';
import { FABRIC_CALL_MS } from './round-trip.ts';
import { startAgents } from './synthetic-agent.ts';
import { startTimedNode, type TimedNode } from './timed-node.ts';

/** A pool that has no more GPUs than pods would hide an attach too many. */
const SPARE_SHARE = 0.2;
const PATIENCE = { timeoutMs: 5 * MINUTE };

export async function* onDemand(lab: Lab, size: Size): AsyncIterable<Figure> {
  const { pendingPods, nodesForPods, repeats } = size;
  const api = bareApiOf(lab);
  const { pool } = lab.fabric;
  lab.fabric.changeTimeMs = FABRIC_CALL_MS;
  pool.add(pendingPods);
  const node = await startTimedNode(lab, api, 'real-node');
  const flags = { ...DEFAULT_CONTROLLER, onDemand: JSON.stringify([ON_DEMAND_MODEL]) };
  await (await lab.addController({ withFabric: true, flags })).start();

  const rounds = [];
  for (let round = 0; round < repeats; round++) {
    await untilOffered(api, 1, Math.min(pendingPods, pool.slots));
    rounds.push(await timeOnePod(api, node));
    await returnAll(api);
  }
  const what = "From a pod's creation to its binding, with an attach";
  yield { what, value: median(rounds.map(({ total }) => total)), unit: 's' };
  const scheduler = median(rounds.map(({ scheduler }) => scheduler));
  yield { what: `${what}: the scheduler's part`, value: scheduler, unit: 's' };
  const added = median(rounds.map(({ added }) => added));
  yield { what: `${what}: added by gpuwarden`, value: added, unit: 's', target: { amount: 1 } };

  await api.call('PATCH', `${PATHS.nodes}/${node.name}`, { spec: { unschedulable: true } });
  const nodes = range(nodesForPods).map((index) => `node-${index}`);
  await startAgents(lab, api, nodes);
  yield* crowd(lab, api, size);
  pool.add(Math.ceil(pendingPods * SPARE_SHARE));
  await returnAll(api);
  yield* crowd(lab, api, size);
}

/** In seconds. If the pod has to be sent back more than once, all until the last time is gpuwarden's. */
async function timeOnePod(api: BareApi, node: TimedNode) {
  const name = 'alone';
  await api.call('POST', PATHS.claims, gpuClaim(name));
  const claims = await api.watch<ResourceClaim>(PATHS.claims);
  const pods = await api.watch<Pod>(PATHS.pods);
  const hostMsBefore = node.hostMs();
  let signal = { at: NaN, hostMs: NaN };
  let hadSignal = false;
  claims.onEvent(({ object }) => {
    const hasSignal = failureOf(object) !== undefined;
    if (hasSignal && !hadSignal)
      signal = { at: performance.now(), hostMs: node.hostMs() - hostMsBefore };
    hadSignal = hasSignal;
  });

  const createdAt = performance.now();
  const [allocatedAt, boundAt] = await Promise.all([
    claims.until(({ object }) => placeholdersOf(object).length > 0),
    pods.until(({ object }) => object.spec.nodeName),
    api.call('POST', PATHS.pods, gpuPod(name)),
  ]);
  for (const watch of [claims, pods]) watch.close();
  return {
    total: (boundAt - createdAt) / SECOND,
    scheduler: (allocatedAt - createdAt + boundAt - signal.at) / SECOND,
    added: (signal.at - allocatedAt - FABRIC_CALL_MS - signal.hostMs) / SECOND,
  };
}

async function* crowd(lab: Lab, api: BareApi, size: Size): AsyncIterable<Figure> {
  const { pendingPods, nodesForPods } = size;
  const { pool, changes } = lab.fabric;
  const names = range(pendingPods).map((index) => `pod-${index}`);
  await Promise.all(names.map((name) => api.call('POST', PATHS.claims, gpuClaim(name))));
  await untilOffered(api, nodesForPods, pool.gpus.length);
  const changesBefore = changes.length;
  const pods = await api.watch<Pod>(PATHS.pods);
  const bound = new Set<string>();
  const ms = await timed(() =>
    Promise.all([
      // Those that are never bound show in the count.
      pods
        .until(({ object: { metadata, spec } }) => {
          return spec.nodeName && bound.add(metadata.name).size === pendingPods;
        })
        .catch(() => undefined),
      ...names.map((name) => api.call('POST', PATHS.pods, gpuPod(name))),
    ]),
  );
  pods.close();
  await waitFor('the attaches to end', () => haveAttachesEnded(api), PATIENCE);
  await untilQuiet(api);

  const what = `${pendingPods} pods at once for ${nodesForPods} nodes and a pool of ${pool.gpus.length}`;
  const attaches = changes.slice(changesBefore).filter(({ kind }) => kind === 'attach').length;
  yield { what: `${what}: until the last is bound`, value: ms / SECOND, unit: 's' };
  yield {
    ...{ what: `${what}: bound to real GPUs`, value: await countServed(lab, api), unit: '' },
    target: { least: pendingPods },
  };
  yield { what: `${what}: attaches`, value: attaches, unit: '', target: { amount: pendingPods } };
}

async function itemsOf<T>(api: BareApi, path: string): Promise<T[]> {
  return (await api.call<Page<T>>('GET', path)).items;
}

async function haveAttachesEnded(api: BareApi): Promise<boolean> {
  const requests = await itemsOf<BareObject<unknown, { state?: string }>>(api, PATHS.requests);
  return requests.every(({ status }) => status?.state === 'Running');
}

/** The different GPUs that bound pods have on their own nodes, by what is on the hosts. */
async function countServed({ kubelet }: Lab, api: BareApi): Promise<number> {
  const claims = await itemsOf<ResourceClaim>(api, PATHS.claims);
  const uuids = (await itemsOf<Pod>(api, PATHS.pods)).flatMap(({ metadata, spec }) => {
    const results = claims
      .filter((claim) => claim.metadata.name === metadata.name)
      .flatMap(allocatedDevices)
      .filter(({ pool }) => pool === spec.nodeName);
    return kubelet.machines.get(spec.nodeName ?? '')?.plugin.uuidsOf(results) ?? [];
  });
  return new Set(uuids).size;
}

async function untilOffered(api: BareApi, nodes: number, gpus: number): Promise<void> {
  type Slice = { spec: { nodeSelector?: NodeTerms; devices?: unknown[] } };
  const isWhole = ({ spec: { nodeSelector, devices } }: Slice) =>
    nodeSelector?.nodeSelectorTerms[0]?.matchExpressions?.[0]?.values?.length === nodes &&
    devices?.length === gpus;
  await waitFor(
    `an offer of ${gpus} ${FABRIC_MODEL} on ${nodes} nodes`,
    async () => (await itemsOf<Slice>(api, PATHS.slices)).some(isWhole),
    PATIENCE,
  );
  await untilQuiet(api);
}

/** By hand, so that `onDemandIdle` can keep its default. */
async function returnAll(api: BareApi): Promise<void> {
  for (const path of [PATHS.pods, PATHS.claims, PATHS.requests]) {
    await api.call('DELETE', path);
    await waitFor(`${path} to be empty`, async () => !(await itemsOf(api, path)).length, PATIENCE);
  }
}
