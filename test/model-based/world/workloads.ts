import { isLasting, onRecord } from '../../../lab/invariants/snapshot.ts';
import { gpuName } from '../../../model/gpu-uuid.ts';
import { isoTime } from '../../../model/time.ts';

export const WORK_NAMESPACE = 'training';
const TICK_MS = 1000;
const TERMINATION_MS = 1500;
const REPLICAS = 2;
const FROM_TEMPLATE = { 'resource.kubernetes.io/pod-claim-name': 'gpu' };

/** Pods and their claims. A pod that is evicted is replaced at once, as a Job's or a Deployment's is. */
export class Workloads {
  isOpen = true;
  /** By name. */
  running = new Map();
  #world;
  #pending = [];
  #count = 0;

  constructor(world) {
    const { clock, setup, scheduler } = world;
    this.#world = world;
    clock.every(TICK_MS, () => {
      for (const { name, offer } of setup.kubernetesEvicts ? this.running.values() : [])
        if (scheduler.evictsFrom(offer)) this.evict(name);
      if (this.isOpen) this.#pending = this.#pending.filter((wish) => !this.#schedule(wish));
    });
  }

  get taken() {
    return [...this.running.values()].map(({ offer }) => offer);
  }

  /** A pod for this card if the scheduler would put it there, and else for any. */
  start(card?, namedClaim?) {
    const wish = { namedClaim, createdAt: Date.now(), evictedInARow: 0 };
    if (!this.#schedule(wish, card)) this.#pending.push(wish);
  }

  /** Its replicas share one named claim, which stays allocated for as long as any of them has it. */
  startDeployment(card?) {
    const name = `shared-${++this.#count}`;
    const metadata = { namespace: WORK_NAMESPACE };
    this.#world.store.apply('resourceclaims', name, { metadata, spec: {} });
    for (let replica = 0; replica < REPLICAS; replica++) this.start(card, name);
  }

  /** A process that stays behind goes on holding the GPU. */
  finish(card, leavesProcess) {
    for (const { name, offer } of this.running.values()) {
      if (offer.card === card) this.end(name, leavesProcess);
    }
  }

  endAllOn(node) {
    this.#world.claimingPods.endAllOn(node);
    for (const { name, offer } of this.running.values()) {
      if (offer.node === node) this.end(name);
    }
  }

  evict(name, author?) {
    const { store, clock, judge } = this.#world;
    if (store.get('pods', name).metadata.deletionTimestamp) return;
    const { offer, namedClaim, startedAt, evictedInARow } = this.running.get(name);
    const uuids = [offer.card.uuid];
    judge.action({ kind: 'Eviction', pod: name, uuids, startedAt, evictedInARow, author });
    if (namedClaim) judge.count('eviction from a named claim');
    if (!offer.device) judge.count("eviction from a device plugin's GPU");
    if (offer.device?.includes('-mig-')) judge.count('eviction from a MIG device');
    if (offer.device && offer.card.isAmd) judge.count('eviction from an AMD device');
    const deletionTimestamp = isoTime(clock.now + TERMINATION_MS);
    store.apply('pods', name, { metadata: { deletionTimestamp } });
    this.#pending.push({
      ...{ namedClaim, createdAt: clock.now },
      ...{
        evictedFrom: offer.card,
        evictedFor: offer.card.fault,
        evictedInARow: evictedInARow + 1,
      },
    });
    clock.after(TERMINATION_MS, () => this.end(name));
  }

  end(name, leavesProcess = false) {
    if (!this.running.has(name)) return;
    const { store } = this.#world;
    const { offer, uid, namedClaim } = this.running.get(name);
    this.running.delete(name);
    if (!leavesProcess) endProcess(offer.card, uid);
    this.#world.hostOf(offer.node).agent.report();
    store.remove('pods', name);
    if (namedClaim) this.#reserve(namedClaim);
    else store.remove('resourceclaims', name);
  }

  #schedule(wish, card?) {
    const { scheduler } = this.#world;
    const [sibling] = this.#usersOf(wish.namedClaim);
    const suits = (offer) => (!card || offer.card === card) && (offer.device || !wish.namedClaim);
    const offer =
      sibling?.offer ?? scheduler.offers.find((offer) => suits(offer) && scheduler.isFree(offer));
    if (!offer || !scheduler.isOpen(offer.node)) return false;
    this.#bind(wish, offer);
    return true;
  }

  #bind({ namedClaim, createdAt, evictedFrom, evictedFor, evictedInARow }, offer) {
    const { store, clock, judge } = this.#world;
    const { node, device, card } = offer;
    const name = `pod-${++this.#count}`;
    judge.tell(() => `${name} starts on ${node}/${device ?? 'a plugin'}, which is ${card.uuid}`);
    const metadata = { namespace: WORK_NAMESPACE, creationTimestamp: isoTime(createdAt) };
    const owner = namedClaim ? ownedBy('apps/v1', 'ReplicaSet') : ownedBy('batch/v1', 'Job');
    const scheduled = {
      type: 'PodScheduled',
      status: 'True',
      lastTransitionTime: isoTime(clock.now),
    };
    const { uid } = store.apply('pods', name, {
      metadata: { ...metadata, ...owner },
      spec: { nodeName: node },
      status: { phase: 'Running', conditions: [scheduled] },
    }).metadata;
    const status = store.get('gpus', gpuName(card.uuid))?.status;
    const { devices = [], holds = [] } = status ? onRecord(status) : {};
    const isNewName = device && devices.length > 0 && devices.every((old) => old.device !== device);
    const isRepaired = (!card.fault && holds.length === 0) || evictedFor?.curedAt !== undefined;
    this.running.set(name, {
      ...{ name, uid, offer, namedClaim, startedAt: clock.now },
      evictedInARow: evictedFrom === card && !isRepaired ? evictedInARow : 0,
      cameUnderNewName: Boolean(isNewName) && holds.some(isLasting),
      wasNamedAfterHold: wasNamedAfterHold(store, offer),
    });
    if (namedClaim) this.#reserve(namedClaim);
    else if (device) {
      store.apply('resourceclaims', name, {
        metadata: { ...metadata, ...ownedBy('v1', 'Pod', name, uid), annotations: FROM_TEMPLATE },
        spec: {},
        status: allocation([{ name, uid, offer }]),
      });
    }
    // Some of a device plugin's pods have yet to open their GPU, so only the kubelet knows of them.
    if (card.isOnBus && (device || this.#count % 2 === 0)) startProcess(card, uid);
    this.#world.hostOf(node).agent.report();
  }

  #usersOf(claim) {
    return claim ? [...this.running.values()].filter((pod) => pod.namedClaim === claim) : [];
  }

  #reserve(claim) {
    const users = this.#usersOf(claim);
    const status = users.length > 0 ? allocation(users) : null;
    this.#world.store.apply('resourceclaims', claim, { status });
  }
}

export function ownedBy(apiVersion, kind, name = 'made-up', uid = name) {
  return { ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] };
}

/** The status of a claim that these pods have. */
export function allocation(pods) {
  const { driver, node, device } = pods[0].offer;
  return {
    allocation: {
      devices: { results: [{ driver, pool: node, device, request: 'gpu' }] },
    },
    reservedFor: pods.map(({ name, uid }) => ({ resource: 'pods', name, uid })),
  };
}

export function startProcess(card, podUid?) {
  const since = isoTime(Date.now());
  const process = { pid: 4242, command: 'python', kind: 'Workload', since, podUid };
  card.processes = [...card.processes, process];
}

export function endProcess(card, podUid) {
  card.processes = card.processes.filter((process) => process.podUid !== podUid);
}

export function wasNamedAfterHold(store, { card, device }) {
  const status = store.get('gpus', gpuName(card.uuid))?.status;
  const holds = status && device !== undefined ? onRecord(status).holds : [];
  return holds.some((hold) => isLasting(hold) && Date.parse(hold.since) < card.namedSince[device]);
}
