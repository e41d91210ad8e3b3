// All that can happen in a history. Each step has a weight, the values that it takes, and its effect.
import fc from 'fast-check';
import { gpuName } from '../../model/gpu-uuid.ts';
import { RUN_NOW_ANNOTATION } from '../../model/resources/active-check.ts';
import { MAINTENANCE_ANNOTATION } from '../../model/resources/core.ts';
import { NVIDIA_DRIVER } from '../../lab/cluster/nvidia-slices.ts';
import { MANAGED_BY_LABEL, MANAGER } from '../../model/resources/metadata.ts';
import { DAY, isoTime, SECOND } from '../../model/time.ts';
import { FABRIC_MISHAPS, MODEL } from './world/fabric.ts';
import { cure, FAULTS, SLOW_LINK, strike } from './world/faults.ts';
import { CACHES } from './world/link.ts';
import { MIG_LAYOUTS } from './world/plugin.ts';
import { startProcess } from './world/workloads.ts';
import { LAG_MS, NODES } from './world/world.ts';

const oneOf = fc.constantFrom;
const gpu = fc.oneof(fc.constant('the same'), fc.nat(7));
const node = oneOf(...NODES.slice(0, 2));
const seconds = oneOf(5, 12, 30);
const rarely = oneOf(false, false, false, true);
const fault = oneOf('xid', 'xid', ...Object.keys(FAULTS));
const AGENT_FATES = ['restarts', 'restarts late', 'runs on'];
const LATE_AGENT_MS = 10 * SECOND;
const API_MISHAPS = ['reply lost', 'request lost', 'crash after a write', 'crash before a write'];
const FLAWS = {
  'a lasting flaw': { cures: [] },
  'a flaw': { cures: ['reset'] },
  nothing: undefined,
};
const WRITTEN = ['gpus', 'gpunodes', 'devicetaintrules', 'composableresources'];

export const CLAIM = fc.record(
  {
    count: oneOf(1, 1, 1, 2, 2, 3),
    fits: oneOf('the pool', 'the pool', 'any'),
    node: oneOf(undefined, undefined, ...NODES.slice(0, 2)),
  },
  { noNullPrototype: true },
);

/** A step that names a GPU gets its `card` and `host`. */
const step = (weight, values, run) => ({ weight, values, run });

const HARDWARE = {
  fault: step(10, { gpu, fault }, ({ settings }, given) => {
    // Any other profile keeps such a GPU in service, and the invariants expect a hold for a fault.
    if (given.fault !== 'slow link' || settings.profile === 'training') fail(given);
  }),
  recovery: step(2, { gpu }, (_, { card, host }) => repairCard(card, host)),
  'node fault': step(1, { gpu }, (_, { host }) => host.fail()),
  reboot: step(3, { gpu, shift: oneOf(1, 0, 2) }, (_, { host, shift }) => host.reboot(shift)),
  'plugin restart': step(2, { gpu }, (_, { host }) => host.plugin.restart()),
  agent: step(3, { gpu, state: oneOf('silent', 'blind', 'well') }, (_, { host, state }) =>
    host.agent.become(state),
  ),
  'new MIG layout': step(1, { gpu, layout: oneOf(...Object.keys(MIG_LAYOUTS)) }, partition),
  'Node deleted': step(
    3,
    { gpu, seconds: oneOf(1, 5, 12), agent: oneOf(...AGENT_FATES), logOverflows: rarely },
    deleteNode,
  ),
};

const WORK = {
  'pod starts': step(3, { gpu }, ({ workloads }, { card }) => workloads.start(card)),
  'Deployment starts': step(2, { gpu }, ({ workloads }, { card }) =>
    workloads.startDeployment(card),
  ),
  'pod ends': step(2, { gpu, leavesProcess: fc.boolean() }, ({ workloads }, given) =>
    workloads.finish(given.card, given.leavesProcess),
  ),
  'process starts': step(1, { gpu }, (_, { card }) => {
    if (card.isOnBus) startProcess(card);
  }),
  'process ends': step(1, { gpu }, (_, { card }) => (card.processes = [])),
};

const PEOPLE = {
  resize: step(6, { node, size: fc.nat(2), force: fc.boolean() }, resize),
  'request deleted': step(1, { node }, ({ store }, { node }) =>
    store.remove('composabilityrequests', node),
  ),
  drain: step(2, { gpu }, (world, { card }) =>
    editGpu(world, card, { maintenance: { reason: 'made up' } }),
  ),
  undrain: step(3, { gpu }, (world, { card }) => undrain(world, card)),
  'pause or resume': step(1, {}, ({ store }) => {
    if (store.get('gpupauses', 'fleet')) store.remove('gpupauses', 'fleet');
    else store.apply('gpupauses', 'fleet', {});
  }),
  'drain or undrain a node': step(1, { gpu }, toggleNodeDrain),
  'silence or not': step(1, { gpu, by: oneOf('uuid', 'node', 'reason') }, toggleSilence),
  'mode changes': step(1, {}, (world) => world.switchMode()),
  'active check': step(1, { gpu, finds: oneOf(...Object.keys(FLAWS)) }, runActiveCheck),
  'own cordon': step(1, { gpu }, ({ store }, { host }) => {
    if (host.isRegistered) store.apply('nodes', host.name, { spec: { unschedulable: true } });
  }),
  'own rule': step(1, { gpu }, ({ store }, { card }) => {
    const deviceSelector = { driver: NVIDIA_DRIVER, pool: card.node, device: `gpu-${card.minor}` };
    store.apply('devicetaintrules', `theirs-${card.id}`, {
      metadata: { labels: { [MANAGED_BY_LABEL]: MANAGER } },
      spec: { deviceSelector, taint: { key: 'example.com/theirs', effect: 'NoSchedule' } },
    });
  }),
  'foreign attach': step(1, { node }, attachForeign),
};

const MISHAPS = {
  'API mishap': step(
    6,
    { what: oneOf(...API_MISHAPS), writeOf: oneOf('any', ...WRITTEN), afterWrites: fc.nat(4) },
    (world, { what, writeOf, afterWrites }) => (world.apiMishap = { what, writeOf, afterWrites }),
  ),
  'fabric mishap': step(4, { what: oneOf(...FABRIC_MISHAPS) }, ({ fabric }, { what }) =>
    fabric.mishaps.push(what),
  ),
  'fabric outage': step(1, { seconds }, ({ fabric, clock }, { seconds }) => {
    fabric.downUntil = clock.now + seconds * 1000;
  }),
  'cache lags': step(2, { cache: oneOf(...CACHES), ms: oneOf(0, 300, LAG_MS) }, (world, given) => {
    world.lagMs[given.cache] = given.ms;
  }),
  'watch breaks': step(2, { cache: oneOf(...CACHES), seconds }, (world, { cache, seconds }) => {
    world.unwatchableUntil[cache] = world.clock.now + seconds * 1000;
    for (const { link } of world.replicas) link.breakWatch(cache);
  }),
  'controller crashes': step(1, {}, ({ activeReplica }) => activeReplica.crash()),
  'controller stops': step(1, {}, ({ activeReplica }) => activeReplica.stop()),
  'leader freezes': step(2, { seconds }, ({ leader, clock }, { seconds }) => {
    if (leader) leader.frozenUntil = clock.now + seconds * 1000;
  }),
};

export const STEPS = { ...HARDWARE, ...WORK, ...PEOPLE, ...MISHAPS };

/** These are only for a fleet with AMD's GPUs. */
const MIXED = {
  'driver resets': step(1, { gpu }, resetHive),
  'GPU replaced': step(1, { gpu, shift: oneOf(1, 0) }, replaceCard),
  'time passes': step(1, {}, () => undefined),
};

/** These are only for a controller that attaches on demand. */
const DEMAND = {
  'pod asks': step(1, { claim: CLAIM }, ({ claimingPods }, { claim }) =>
    claimingPods.create(claim),
  ),
  'pod leaves': step(1, { pod: fc.nat(3) }, ({ claimingPods }, { pod }) => {
    const { all } = claimingPods;
    claimingPods.end(all[pod % all.length]?.name);
  }),
  'other cluster': step(1, { has: oneOf(0, 4, 6, 8) }, ({ fabric }, { has }) => fabric.lend(has)),
};

const GATE = {
  'gate or not': step(1, {}, toggleGate),
  'undrain after a check': step(1, { gpu }, (world, { card }) => {
    const now = isoTime(world.clock.now);
    editGpu(world, card, { maintenance: null, releasedAt: now, afterCheck: now });
  }),
};

/** These aim at the moment when a rule is stored and its hold is not. */
const EARLY_RULES = {
  'fault and crash': step(1, { gpu, fault, at: oneOf('the rule', 'the hold') }, (world, given) => {
    world.apiMishap = given.at === 'the rule' ? crashAfterRules(1) : crashBeforeHold();
    fail(given);
  }),
  'mass failure': step(
    1,
    { fault, slot: fc.nat(1), gapMs: oneOf(0, 5, 40), crashAfter: oneOf(0, 0, 0, 4, 10) },
    failEverywhere,
  ),
};

export const ALL_STEPS = { ...STEPS, ...MIXED, ...DEMAND, ...GATE, ...EARLY_RULES };

export function takeStep(world, given) {
  const { cards, judge } = world;
  const attached = cards.filter(({ node }) => node);
  const card =
    given.gpu === 'the same'
      ? (attached.find(({ uuid }) => uuid === judge.focus) ?? attached[0])
      : attached[(given.gpu ?? 0) % attached.length];
  const host = world.hostOf(card.node);
  if ('gpu' in given) judge.focus = card.uuid;
  judge.count(given.step);
  judge.tell(() => `> ${JSON.stringify(given)} ${'gpu' in given ? card.uuid : ''}`);
  ALL_STEPS[given.step].run(world, { ...given, card, host });
  host.agent.report();
}

function fail({ card, host, fault }) {
  strike(card, fault === 'slow link' ? SLOW_LINK : FAULTS[fault]);
  host.logFaults();
}

function failEverywhere(world, { fault, slot, gapMs, crashAfter }) {
  if (crashAfter > 0) world.apiMishap = crashAfterRules(crashAfter);
  for (const [place, host] of world.hosts.entries()) {
    world.clock.after(place * gapMs, () => {
      fail({ card: host.cards[slot], host, fault });
      host.agent.report();
    });
  }
}

function crashAfterRules(count) {
  return { what: 'crash after a write', writeOf: 'devicetaintrules', afterWrites: count - 1 };
}

function crashBeforeHold() {
  return { what: 'crash before a write', writeOf: 'gpus', afterWrites: 0 };
}

/** One request for each node, which has its name. */
export function resize({ store }, { node, size, force }) {
  const resource = { type: 'gpu', model: MODEL, allocation_policy: 'samenode', target_node: node };
  store.apply('composabilityrequests', node, {
    spec: { resource: { ...resource, size, force_detach: force } },
  });
}

export function undrain(world, card) {
  editGpu(world, card, { maintenance: null, releasedAt: isoTime(world.clock.now) });
}

/** A card that the host has not found comes back only with a reboot. */
export function repairCard(card, host) {
  if (card.fault && !card.isOnBus) host?.reboot(0);
  if (card.fault?.isOnlyLogged) host?.log.write({ card });
  card.fault = card.flaw = undefined;
}

/** The driver changes the layout only of a GPU that nothing uses. */
function partition({ workloads, checkJobs }, { card, host, layout }) {
  const isUsed = [...workloads.taken, ...checkJobs.taken].some((offer) => offer.card === card);
  if (isUsed || card.processes.length > 0 || host.plugin.isDevicePlugin || !host.isUp) return;
  card.layout = layout;
  host.plugin.restart();
}

function resetHive(_, { card: { isAmd }, host }) {
  if (!isAmd || !host.isUp) return;
  for (const card of host.cards.filter(({ isOnBus }) => isOnBus)) {
    const { fault } = card;
    cure(card, 'reset');
    if (fault?.isOnlyLogged && !card.fault) host.log.write({ card });
  }
}

/** A technician puts a spare in its slot, so that the new GPU has its address. */
function replaceCard({ cards, store, judge }, { card, host, shift }) {
  const spare = cards.find(({ isAmd, pciAddress }) => isAmd && !pciAddress);
  if (!card.isAmd || !spare) return;
  host.reboot(shift, () => {
    if (store.get('gpus', gpuName(card.uuid))?.status?.holds.length)
      judge.note('held GPU replaced');
    Object.assign(spare, { node: card.node, pciAddress: card.pciAddress });
    card.node = undefined;
  });
}

/** It registers again after so many seconds. */
function deleteNode({ clock }, { host, seconds, agent: fate, logOverflows }) {
  const { agent } = host;
  if (!host.isRegistered) return;
  host.deleteNode();
  if (fate !== 'runs on') agent.stop();
  if (logOverflows) host.log.overflow();
  clock.after(seconds * SECOND, () => host.register());
  if (fate !== 'restarts late') return;
  agent.isHeldBack = true;
  clock.after(seconds * SECOND + LATE_AGENT_MS, () => (agent.isHeldBack = false));
}

function toggleNodeDrain({ store, clock }, { host }) {
  if (!host.isRegistered) return;
  host.drainedSince = host.drainedSince ? undefined : clock.now;
  const annotations = { [MAINTENANCE_ANNOTATION]: host.drainedSince ? 'made up' : null };
  store.apply('nodes', host.name, { metadata: { annotations } });
}

function toggleSilence({ store, clock }, { card, by }) {
  if (store.get('gpusilences', 'quiet')) return store.remove('gpusilences', 'quiet');
  const subject = { uuid: card.uuid, node: card.node, reason: 'FatalXid' };
  const spec = { [by]: subject[by], until: isoTime(clock.now + DAY) };
  store.apply('gpusilences', 'quiet', { spec });
}

/** One check for each GPU, which also follows its repairs. */
function runActiveCheck({ store, clock }, { card, finds }) {
  card.flaw = FLAWS[finds];
  store.apply('activechecks', `test-${card.id}`, {
    metadata: { annotations: { [RUN_NOW_ANNOTATION]: isoTime(clock.now) } },
    spec: { image: 'made-up', uuids: [card.uuid], reaction: 'Hold', runAfterRepair: true },
  });
}

/** A check that every GPU has to pass when it is new, or back from repair. */
export function toggleGate({ store }) {
  if (store.get('activechecks', 'gate')) return store.remove('activechecks', 'gate');
  const terms = { requiredForAcceptance: true, runAfterCreation: false };
  store.apply('activechecks', 'gate', { spec: { image: 'made-up', reaction: 'Hold', ...terms } });
}

function editGpu({ store }, { uuid }, spec) {
  if (store.get('gpus', gpuName(uuid))) store.apply('gpus', gpuName(uuid), { spec });
}

/** Devices carry no owner: where the fabric picks, one that comes in mid-attach cannot be told. */
function attachForeign({ cards, fabric, setup, store }, { node }) {
  const card = cards.find(({ origin, isLent }) => origin === 'Foreign' && !isLent);
  const isAttaching = store
    .all('composableresources')
    .some(({ spec, status }) => spec.target_node === node && !status?.cdi_device_id);
  if (!card.node && !(setup.fabricPicks && isAttaching)) fabric.plugIn(card, node);
}
