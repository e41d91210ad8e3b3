import { NVIDIA_DRIVER } from '../../../lab/cluster/nvidia-slices.ts';
import { isoTime, SECOND } from '../../../model/time.ts';
import { POOL_PRODUCT, productOf } from './fabric.ts';
import {
  endProcess,
  ownedBy,
  startProcess,
  wasNamedAfterHold,
  WORK_NAMESPACE,
} from './workloads.ts';

const TICK_MS = 500;
const TERMINATION_MS = 1500;
const POLL_MS = 5 * SECOND;
const BINDING_TIMEOUT_MS = 600 * SECOND;
const LONGEST_BACKOFF_MS = 10 * SECOND;
const OWN = `device.attributes["${NVIDIA_DRIVER}"]`;

export const HOSTNAME = 'kubernetes.io/hostname';

/**
 * Pods that are stored while they are pending, and the scheduler's binding conditions, as measured
 * on Kubernetes 1.34. Each pod has one claim, of its own name.
 */
export class ClaimingPods {
  #world;
  #pods = new Map();
  #count = 0;

  constructor(world) {
    this.#world = world;
    if (!world.setup.onDemand) return;
    const expression = `device.driver == "${NVIDIA_DRIVER}" && ${OWN}.type == "gpu"`;
    world.store.apply('deviceclasses', NVIDIA_DRIVER, {
      spec: { selectors: [{ cel: { expression } }] },
    });
    world.clock.every(TICK_MS, () => this.#tick());
  }

  get all() {
    return [...this.#pods.values()];
  }

  get pending() {
    return this.all.filter(({ startedAt }) => !startedAt);
  }

  /** A pod that waits for a placeholder keeps the real GPUs of its allocation too. */
  get taken() {
    return this.all.flatMap(({ offers }) => offers);
  }

  has(name) {
    return this.#pods.has(name);
  }

  /** `fits` is any GPU, or only the pool's model. */
  create({ count, fits, node }) {
    const { store, judge } = this.#world;
    const name = `claimant-${++this.#count}`;
    const expression = `${OWN}.productName == "${POOL_PRODUCT}"`;
    const selectors = fits === 'any' ? [] : [{ cel: { expression } }];
    const exactly = { deviceClassName: NVIDIA_DRIVER, count, selectors };
    const { uid } = store.apply('pods', name, {
      metadata: { namespace: WORK_NAMESPACE, ...ownedBy('batch/v1', 'Job') },
      spec: {
        nodeSelector: node && { [HOSTNAME]: node },
        resourceClaims: [{ name: 'gpu', resourceClaimName: name }],
      },
      status: { phase: 'Pending' },
    }).metadata;
    store.apply('resourceclaims', name, {
      metadata: {
        ...{ namespace: WORK_NAMESPACE, ...ownedBy('v1', 'Pod', name, uid) },
        annotations: { 'resource.kubernetes.io/pod-claim-name': 'gpu' },
      },
      spec: { devices: { requests: [{ name: 'gpu', exactly }] } },
    });
    judge.tell(() => `${name} asks for ${count} of ${fits} on ${node ?? 'any node'}`);
    const state = { offers: [], placeholders: [], tries: 0, dueAt: 0, next: this.#place };
    this.#pods.set(name, { name, uid, count, fits, node, ...state });
  }

  end(name) {
    const { store, judge } = this.#world;
    const pod = this.#pods.get(name);
    if (!pod) return;
    if (pod.placeholders.length > 0) judge.count('pod deleted while it has a placeholder');
    judge.tell(() => `${name} ends`);
    this.#pods.delete(name);
    for (const { card } of pod.offers) endProcess(card, pod.uid);
    if (pod.startedAt) this.#world.hostOf(pod.chosen).agent.report();
    store.remove('pods', name);
    store.remove('resourceclaims', name);
  }

  endAllOn(node) {
    for (const { name, startedAt, chosen } of this.all)
      if (startedAt && chosen === node) this.end(name);
  }

  evict(name, author?) {
    const { store, clock, judge } = this.#world;
    if (store.get('pods', name).metadata.deletionTimestamp) return;
    const pod = this.#pods.get(name);
    const uuids = pod.offers.map(({ card }) => card.uuid);
    judge.action({ kind: 'Eviction', pod: name, uuids, startedAt: pod.startedAt, author });
    const deletionTimestamp = isoTime(clock.now + TERMINATION_MS);
    store.apply('pods', name, { metadata: { deletionTimestamp } });
    pod.isLeaving = true;
    clock.after(TERMINATION_MS, () => this.end(name));
    this.create(pod);
  }

  noteEvent({ involvedObject, reason, message }) {
    const pod = this.#pods.get(involvedObject.name);
    if (!pod || reason !== 'NoGpuOnDemand') return;
    pod.wasToldWhy = true;
    this.#world.judge.count(`told ${message.split(':')[0]}`);
    this.#world.judge.tell(() => `${pod.name} is told ${message}`);
  }

  #tick() {
    const { clock, scheduler, setup } = this.#world;
    for (const pod of this.all) {
      const isDoomed = () => pod.offers.some((offer) => scheduler.evictsFrom(offer));
      if (pod.startedAt && setup.kubernetesEvicts && isDoomed()) this.evict(pod.name);
      if (!pod.startedAt && !pod.isLeaving && pod.dueAt <= clock.now) pod.next.call(this, pod);
    }
  }

  /** On one node a real GPU comes first. Between nodes, a placeholder is as good. */
  #place(pod) {
    const { hosts, scheduler } = this.#world;
    const fits = ({ card, driver, attributes }) =>
      driver === NVIDIA_DRIVER &&
      attributes.uuid &&
      (pod.fits === 'any' || productOf(card) === POOL_PRODUCT);
    const places = hosts
      .filter(({ name }) => name === (pod.node ?? name) && scheduler.isOpen(name))
      .map(({ name, plugin }) => {
        const real = plugin.offers.filter((offer) => fits(offer) && scheduler.isFree(offer));
        const offers = real.slice(0, pod.count);
        const placeholders = this.#placeholdersFor(name).slice(0, pod.count - offers.length);
        return { chosen: name, offers, placeholders };
      })
      .filter(({ offers, placeholders }) => offers.length + placeholders.length === pod.count);
    if (places.length === 0) return this.#markUnscheduled(pod, 'Unschedulable');
    Object.assign(pod, places[Math.floor(Math.random() * places.length)]);
    this.#allocate(pod);
    this.#awaitConditions(pod);
  }

  #placeholdersFor(node) {
    const used = this.all.flatMap(({ placeholders }) => placeholders);
    return this.#world.scheduler.poolSlices
      .filter(({ spec }) =>
        spec.nodeSelector.nodeSelectorTerms[0].matchExpressions[0].values?.includes(node),
      )
      .flatMap(({ spec: { driver, pool, devices } }) =>
        devices.map(({ name, bindingConditions, bindingFailureConditions }) => ({
          ...{ driver, pool: pool.name, device: name },
          ...{ bindingConditions, bindingFailureConditions },
        })),
      )
      .filter(
        ({ pool, device }) => !used.some((one) => one.pool === pool && one.device === device),
      );
  }

  #allocate(pod) {
    const { store, clock, judge } = this.#world;
    const { name, uid, chosen, offers, placeholders } = pod;
    const real = offers.map(({ driver, node, device }) => ({ driver, pool: node, device }));
    const results = [...real, ...placeholders].map((result) => ({ ...result, request: 'gpu' }));
    const matchFields = [{ key: 'metadata.name', operator: 'In', values: [chosen] }];
    pod.allocatedAt = clock.now;
    store.apply('resourceclaims', name, {
      status: {
        allocation: {
          devices: { results },
          nodeSelector: { nodeSelectorTerms: [{ matchFields }] },
          allocationTimestamp: isoTime(clock.now).replace(/\.\d+/, ''),
        },
        reservedFor: [{ resource: 'pods', name, uid }],
      },
    });
    judge.tell(() => `${name} gets ${results.map(({ device }) => device)} on ${chosen}`);
    if (placeholders.length === 0) return;
    judge.count('placeholder taken');
    if (real.length > 0) judge.count('placeholder beside a real GPU');
  }

  /** It looks no further than the first placeholder that is not ready. */
  #awaitConditions(pod) {
    const { store, clock, judge } = this.#world;
    const { devices = [] } = store.get('resourceclaims', pod.name).status;
    const trueOn = ({ pool, device }, types) =>
      (devices.find((one) => one.pool === pool && one.device === device)?.conditions ?? []).filter(
        ({ type, status }) => status === 'True' && types.includes(type),
      );
    const awaited = pod.placeholders.find(({ bindingConditions = [], ...placeholder }) => {
      return trueOn(placeholder, bindingConditions).length < bindingConditions.length;
    });
    if (!awaited) return this.#bind(pod);

    const [failure] = trueOn(awaited, awaited.bindingFailureConditions);
    if (!failure && clock.now - pod.allocatedAt < BINDING_TIMEOUT_MS)
      return Object.assign(pod, { next: this.#awaitConditions, dueAt: clock.now + POLL_MS });
    judge.count(`placeholder dropped for ${failure?.type ?? 'its timeout'}`);
    judge.tell(() => `${pod.name} fails to bind: ${failure?.message ?? 'timeout'}`);
    pod.wasToldWhy ||= failure?.type === 'GpuAttachFailed';
    this.#markUnscheduled(pod, 'SchedulerError');
    this.#backOff(pod, this.#deallocate);
  }

  #deallocate(pod) {
    this.#world.store.apply('resourceclaims', pod.name, { status: null });
    Object.assign(pod, { offers: [], placeholders: [] });
    this.#markUnscheduled(pod, 'Unschedulable');
    this.#backOff(pod, this.#place);
  }

  #backOff(pod, next) {
    const ms = Math.min(SECOND * 2 ** pod.tries++, LONGEST_BACKOFF_MS);
    Object.assign(pod, { next, dueAt: this.#world.clock.now + ms });
  }

  #markUnscheduled({ name }, reason) {
    const condition = { type: 'PodScheduled', status: 'False', reason, message: 'made up' };
    this.#world.store.apply('pods', name, { status: { conditions: [condition] } });
  }

  #bind(pod) {
    const { store, clock, judge } = this.#world;
    const { name, uid, chosen: node, offers } = pod;
    judge.action({ kind: 'Binding', pod: name, node });
    if (pod.tries > 0) judge.count(offers.length > 1 ? 'served with several GPUs' : 'served');
    pod.startedAt = clock.now;
    pod.gpus = offers.map((offer) => ({
      name,
      uuid: offer.card.uuid,
      wasNamedAfterHold: wasNamedAfterHold(store, offer),
    }));
    const lastTransitionTime = isoTime(clock.now);
    store.apply('pods', name, {
      spec: { nodeName: node },
      status: {
        phase: 'Running',
        conditions: [{ type: 'PodScheduled', status: 'True', lastTransitionTime }],
      },
    });
    for (const { card } of offers) if (card.isOnBus) startProcess(card, uid);
    this.#world.hostOf(node).agent.report();
  }
}
