import { NVIDIA_DRIVER } from '../../../model/resources/dra.ts';
import { isoTime } from '../../../model/time.ts';

const NAMESPACE = 'training';
const TICK_MS = 1000;
const TERMINATION_MS = 1500;

/** Pods and their claims, with a scheduler and a taint eviction that learn of rules late. */
export class Workloads {
  /** Pods that wait for any GPU. One that is evicted comes back, as a Job's does. */
  backlog = 0;
  isOpen = true;
  #world;
  #running = new Map();
  #started = 0;
  /** The rules and cordons that Kubernetes has heard of. */
  #heard = { devicetaintrules: new Map(), nodes: new Map() };

  constructor(world) {
    const { store, clock, setup } = world;
    this.#world = world;
    for (const [plural, heard] of Object.entries(this.#heard)) {
      store.subscribe(plural, ({ object, isGone }) =>
        clock.after(setup.schedulerLagMs, () => {
          if (isGone) heard.delete(object.metadata.name);
          else heard.set(object.metadata.name, object);
        }),
      );
    }
    clock.every(TICK_MS, () => {
      if (setup.kubernetesEvicts) this.#evictForRules();
      if (this.backlog > 0 && this.isOpen && this.start()) this.backlog--;
    });
  }

  /** Starts a pod on this card, or on any, and returns whether the scheduler would. */
  start(card?) {
    const device = this.#published().find(
      (device) => (!card || device.uuid === card.uuid) && this.#isFree(device),
    );
    if (device) this.#bind(device);
    return device !== undefined;
  }

  /** A process that stays behind goes on holding the GPU. */
  finish(card, leavesProcess) {
    for (const [name, { uuid }] of this.#running) {
      if (uuid === card.uuid) this.#end(name, leavesProcess);
    }
  }

  endAllOn(node) {
    for (const [name, { pool }] of this.#running) {
      if (pool === node) this.#end(name);
    }
  }

  evict(name, author?) {
    const { store, clock, judge } = this.#world;
    const pod = store.get('pods', name);
    if (pod.metadata.deletionTimestamp) return;
    judge.deed({ kind: 'Eviction', pod: name, uuids: [this.#running.get(name).uuid], author });
    const deletionTimestamp = isoTime(clock.now + TERMINATION_MS);
    store.apply('pods', name, { metadata: { deletionTimestamp } });
    this.backlog++;
    clock.after(TERMINATION_MS, () => this.#end(name));
  }

  #published() {
    return this.#world.store.all('resourceslices').flatMap(({ spec }) =>
      spec.devices.map(({ name, attributes }) => ({
        pool: spec.pool.name,
        device: name,
        uuid: attributes.uuid.string,
      })),
    );
  }

  #effectsOn({ pool, device }) {
    return [...this.#heard.devicetaintrules.values()]
      .filter(({ spec }) => spec.deviceSelector.pool === pool)
      .filter(({ spec }) => (spec.deviceSelector.device ?? device) === device)
      .map(({ spec }) => spec.taint.effect);
  }

  #isFree(device) {
    return (
      this.#world.hostOf(device.pool).isUp &&
      !this.#heard.nodes.get(device.pool)?.spec.unschedulable &&
      this.#effectsOn(device).length === 0 &&
      ![...this.#running.values()].some((taken) => isSameName(taken, device))
    );
  }

  /** Kubernetes misses a pod whose device has left its slice. */
  #evictForRules() {
    for (const [name, device] of this.#running) {
      if (!this.#effectsOn(device).includes('NoExecute')) continue;
      if (this.#published().some((listed) => isSameName(listed, device))) this.evict(name);
    }
  }

  #bind({ pool, device, uuid }) {
    const { store, clock, cards, judge } = this.#world;
    const name = `pod-${++this.#started}`;
    const metadata = { namespace: NAMESPACE };
    judge.tell(() => `${name} starts on ${pool}/${device}, which is ${uuid}`);
    const { uid } = store.apply('pods', name, { metadata, spec: { nodeName: pool } }).metadata;
    const results = [{ driver: NVIDIA_DRIVER, pool, device, request: 'gpu' }];
    const reservedFor = [{ resource: 'pods', name, uid }];
    store.apply('resourceclaims', name, {
      metadata,
      spec: {},
      status: { allocation: { devices: { results } }, reservedFor },
    });
    const card = cards.find((card) => card.uuid === uuid);
    this.#running.set(name, { pool, device, uuid, card, uid });
    if (card.isOnBus) card.process ??= { ...madeUpProcess(clock.now), podUid: uid };
    this.#world.hostOf(pool).agent.report();
  }

  #end(name, leavesProcess = false) {
    if (!this.#running.has(name)) return;
    const { pool, card, uid } = this.#running.get(name);
    this.#running.delete(name);
    if (card.process?.podUid === uid && !leavesProcess) card.process = undefined;
    this.#world.hostOf(pool).agent.report();
    for (const plural of ['pods', 'resourceclaims']) this.#world.store.remove(plural, name);
  }
}

export function madeUpProcess(now) {
  return { pid: 4242, command: 'python', kind: 'Workload', since: isoTime(now) };
}

function isSameName(a, b) {
  return a.pool === b.pool && a.device === b.device;
}
