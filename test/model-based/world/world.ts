import { CONTROLLER_SETTINGS } from '../../../model/settings/definitions.ts';
import { resolveSettings } from '../../../model/settings/resolve.ts';
import { Judge } from '../judge.ts';
import { AMD_NODE } from './amd.ts';
import { CheckJobs } from './check-jobs.ts';
import { ClaimingPods } from './claiming-pods.ts';
import { Clock } from './clock.ts';
import { MODEL, ModelFabric, POOL_PRODUCT } from './fabric.ts';
import { Host } from './host.ts';
import { storePastIncidents } from './past-incidents.ts';
import { PLUGIN_NAMESPACE } from './plugin.ts';
import { NAMESPACE, Replica } from './replica.ts';
import { watchRestraints } from './restraints.ts';
import { enterSandbox, madeUpUuid } from './sandbox.ts';
import { Scheduler } from './scheduler.ts';
import { Store } from './store.ts';
import { Workloads } from './workloads.ts';

export const NODES = ['node-a', 'node-b', 'node-c'];
export const LAG_MS = 3000;
const BUILT_IN_PER_NODE = 2;
const POOL_SIZE = 8;

/** Shorter than the defaults, so that each wait can end within a history. */
const TIMES = {
  retryDelay: '1s',
  evictionWindow: '30s',
  leftoverGrace: '10s',
  bootGrace: '10s',
  recoveryTime: '2s',
  arrivalTimeout: '20s',
  fabricCallTimeout: '10s',
  activeCheckIdleTime: '1s',
};

/** A made-up cluster on a virtual clock, around the product's own controller. */
export class World {
  clock = new Clock();
  store = new Store();
  cards;
  /** Whether any replica has been told to enforce. */
  hasEnforced;
  /** By plural: how late changes reach a cache, and until when it cannot be watched. */
  lagMs;
  unwatchableUntil = {};
  /** Befalls the controller once it has made so many more writes of a kind. */
  apiMishap;
  /** How many there have been. */
  apiMishaps = 0;
  repliesLostPercent;
  /** The replica that last wrote the leader Lease. */
  leader;

  constructor(setup, isTold) {
    enterSandbox(this.clock);
    this.setup = setup;
    this.cards = madeUpCards(setup);
    this.hasEnforced = setup.mode === 'enforce';
    this.lagMs = Object.fromEntries(setup.lagging.map((plural) => [plural, LAG_MS]));
    this.repliesLostPercent = setup.repliesLostPercent;
    this.settings = settingsFor(setup);
    this.judge = new Judge(this, isTold);
    this.fabric = new ModelFabric(this);
    this.scheduler = new Scheduler(this);
    this.workloads = new Workloads(this);
    this.claimingPods = new ClaimingPods(this);
    this.checkJobs = new CheckJobs(this);
    this.hosts = nodesOf(setup).map((name) => new Host(this, name));
    if (setup.hasFailedBefore) storePastIncidents(this);
    this.replicas = Array.from({ length: setup.replicas }, () => new Replica(this));
    if (setup.onDemand) watchRestraints(this);
  }

  get activeReplica() {
    return this.leader ?? this.replicas[0];
  }

  hostOf(node) {
    return this.hosts.find(({ name }) => name === node);
  }

  /** As a rollout does. A replica keeps its mode until it has stopped. */
  switchMode() {
    const mode = this.settings.mode === 'observe' ? 'enforce' : 'observe';
    this.settings = { ...this.settings, mode };
    this.hasEnforced = true;
    for (const replica of this.replicas) replica.stop();
  }

  noteLeader(replica) {
    if (this.leader && this.leader !== replica) this.judge.note('leader change');
    this.leader = replica;
  }

  takeApiMishap(plural) {
    const { apiMishap: due } = this;
    const isDue = due && [plural, 'any'].includes(due.writeOf) && due.afterWrites-- === 0;
    const isLost = Math.random() * 100 < this.repliesLostPercent;
    if (!isDue && !isLost) return undefined;
    const what = isDue ? due.what : 'reply lost';
    this.apiMishaps++;
    this.judge.note(`API: ${what}`);
    return what;
  }

  removePod(pod, author) {
    const { metadata, spec } = pod;
    if (metadata.namespace === NAMESPACE) return this.checkJobs.removePod(pod);
    if (this.claimingPods.has(metadata.name)) return this.claimingPods.evict(metadata.name, author);
    if (metadata.namespace !== PLUGIN_NAMESPACE) return this.workloads.evict(metadata.name, author);
    this.judge.note('plugin restarted by gpuwarden');
    this.hostOf(spec.nodeName).plugin.restart();
  }
}

function settingsFor(setup) {
  const { replicas, mode, cordoning, budgetGpus, evictionNodes, repeatFaults } = setup;
  const { profile = 'default' } = setup;
  const chosen = { mode, profile, cordoning, budgetGpus, evictionNodes, repeatFaults };
  const flags = { ...TIMES, ...chosen, ...onDemandFlags(setup), leaderElect: replicas > 1 };
  return resolveSettings(CONTROLLER_SETTINGS, { flags });
}

function onDemandFlags({ onDemand }) {
  if (!onDemand) return {};
  const model = { model: MODEL, attributes: { productName: POOL_PRODUCT }, ...onDemand };
  return { onDemand: JSON.stringify([model]), onDemandIdle: '12s', fabricProbeInterval: '3s' };
}

function nodesOf({ moreNodes = 0 }) {
  return [...NODES, ...Array.from({ length: moreNodes }, (_, index) => `node-x${index}`)];
}

function madeUpCards({ mig, devicePlugin, amd, moreNodes }) {
  const builtIn = nodesOf({ moreNodes }).flatMap((node) =>
    Array.from({ length: BUILT_IN_PER_NODE }, (_, slot) => ({
      origin: 'BuiltIn',
      node,
      isAmd: amd !== undefined && node === AMD_NODE,
      layout: mig && slot === 0 && node !== devicePlugin ? 'halves' : 'whole',
      pciAddress: `0000:1${slot}:00.0`,
    })),
  );
  const pool = Array(POOL_SIZE).fill({ origin: 'Fabric' });
  const spares = amd ? [{ origin: 'BuiltIn', isAmd: true }] : [];
  return [...pool, ...builtIn, { origin: 'Foreign' }, ...spares].map((card, index) => ({
    layout: 'whole',
    ...card,
    id: `device-${index}`,
    uuid: `GPU-${card.isAmd ? index.toString(16).padStart(16, 'a') : madeUpUuid(index)}`,
    isOnBus: false,
    hasFailed: false,
    faults: [],
    processes: [],
  }));
}
