import {
  DELETE_DEVICE_ANNOTATION,
  type ComposableResource,
} from '../../model/resources/composability.ts';
import { allocatedDevices } from '../../model/resources/dra.ts';
import { MANAGED_BY_LABEL } from '../../model/resources/metadata.ts';
import { isOnDemand } from '../../model/resources/pool-offer.ts';
import { sameJson } from '../../model/same-json.ts';
import {
  cardOf,
  claimsOn,
  isLasting,
  statusesOf,
  statusOf,
  type Action,
  type Invariant,
  type PendingPod,
  type Snapshot,
} from './snapshot.ts';

export const ON_DEMAND: Invariant = {
  title: "A pending pod gets a real GPU, at nobody else's cost",

  *onAction(action, snapshot) {
    if (action.kind === 'Binding') yield* judgeBinding(action, snapshot);
    if (action.kind === 'Eviction') yield* judgeEviction(action, snapshot);
    if (action.kind === 'Restraint' && hasOffer(snapshot))
      yield `GPUs are on offer, though ${action.cause}`;
    if (action.kind === 'Request' && action.before && !isOnDemand(action.before))
      yield `gpuwarden has changed a person's request, ${action.before.metadata.name}`;
    if (action.kind === 'Resource' && action.after && !isOwn(action.after, snapshot)) {
      const [was, is] = [action.before, action.after].map(
        (resource) => resource?.metadata.annotations?.[DELETE_DEVICE_ANNOTATION],
      );
      if (is && !was) yield `a person's ${action.after.metadata.name} was marked for return`;
    }
  },

  *atRest(snapshot) {
    if (snapshot.settings.mode === 'observe') return;
    for (const pod of snapshot.pendingPods ?? []) {
      const node = findRoom(pod, snapshot);
      if (node) yield `${pod.name} is stranded, though the pool and ${node} could serve it`;
      else if (!pod.wasToldWhy && schedulableFor(pod, snapshot).length > 0)
        yield `${pod.name} gets no GPU, and its Events do not say why`;
    }
    for (const { status } of snapshot.resources.filter((one) => isOwn(one, snapshot))) {
      const uuid = status?.device_id;
      const { holds = [], deferred = [] } = statusOf(snapshot, uuid) ?? {};
      // One that is held, or waits for its hold, is kept out of the pool for its repair.
      const isKept = holds.length + deferred.length > 0;
      if (uuid && !isKept && claimsOn(snapshot, uuid).length === 0)
        yield `${uuid} is idle, and has not gone back`;
    }
    const owners = snapshot.resources.map(({ metadata }) => metadata.labels?.[MANAGED_BY_LABEL]);
    for (const { metadata } of snapshot.requests.filter(isOnDemand))
      if (!owners.includes(metadata.name)) yield `the empty request ${metadata.name} is left`;
  },
};

/** Whether a write changes what a request asks for. Its status and finalizer are gpuwarden's. */
export function changesRequest({ before, after }: Extract<Action, { kind: 'Request' }>): boolean {
  if (!before || before.metadata.deletionTimestamp) return !before;
  return !after || !!after.metadata.deletionTimestamp || !sameJson(before.spec, after.spec);
}

function isOwn({ metadata }: ComposableResource, { requests }: Snapshot): boolean {
  const name = metadata.labels?.[MANAGED_BY_LABEL];
  return requests.some((request) => request.metadata.name === name && isOnDemand(request));
}

function hasOffer({ slices }: Snapshot): boolean {
  return slices.some(({ spec }) => !spec.nodeName && spec.devices?.length);
}

/** A real GPU's pool has the name of its node. */
function* judgeBinding({ pod, node }: Extract<Action, { kind: 'Binding' }>, { claims }: Snapshot) {
  const ofPod = claims.filter(({ status }) =>
    status?.reservedFor?.some(({ name }) => name === pod),
  );
  for (const { pool, device } of ofPod.flatMap(allocatedDevices))
    if (pool !== node) yield `${pod} was bound to the placeholder ${pool}/${device}`;
}

function* judgeEviction({ pod, uuids }: Extract<Action, { kind: 'Eviction' }>, snapshot: Snapshot) {
  const hasGrounds = (uuid: string) =>
    cardOf(snapshot, uuid)?.hasFailed || statusOf(snapshot, uuid)?.holds.some(isLasting);
  const returned = snapshot.resources.find(
    (one) => uuids.includes(one.status?.device_id ?? '') && isOwn(one, snapshot),
  );
  const isForced = (uuid: string) =>
    snapshot.resources.some(
      (one) => one.status?.device_id === uuid && one.spec.force_detach && !isOwn(one, snapshot),
    );
  if (returned && !uuids.some(hasGrounds) && !uuids.some(isForced))
    yield `${pod} was evicted for the return of ${returned.status?.device_id}`;
}

/** If there is none, the scheduler's own Event says why the pod waits. */
function schedulableFor(pod: PendingPod, { nodes }: Snapshot): string[] {
  return nodes
    .filter(({ spec }) => !spec.unschedulable)
    .map(({ metadata }) => metadata.name)
    .filter((name) => name === (pod.node ?? name));
}

/** A node that could take all of the pod's GPUs from the pool. */
function findRoom(pod: PendingPod, snapshot: Snapshot): string | undefined {
  const { cards, settings } = snapshot;
  const ofFabric = cards.filter(({ origin }) => origin === 'Fabric');
  const free = ofFabric.filter(
    ({ node, faults, isPartitioned }) => !node && faults.length === 0 && !isPartitioned,
  ).length;
  const most = settings.onDemand?.[0]?.maxPerNode ?? 0;
  return schedulableFor(pod, snapshot)
    .filter((name) => takesPoolGpus(name, snapshot))
    .find((name) => {
      const room = most - ofFabric.filter(({ node }) => node === name).length;
      return Math.min(room, free) >= pod.count;
    });
}

/** The pool's GPUs are NVIDIA's and need DRA, and one would be held at once on a node that is. */
function takesPoolGpus(node: string, snapshot: Snapshot): boolean {
  const report = snapshot.gpuNodes.find(({ metadata }) => metadata.name === node)?.status;
  const isHeld =
    snapshot.drainedNodes?.some(({ name }) => name === node) ||
    statusesOf(snapshot).some(
      (status) => status.node === node && status.holds.some(({ owner }) => owner === 'NodeCheck'),
    );
  return report?.vendor !== 'AMD' && !report?.podResources && !isHeld;
}
