// All that can happen in a history. Each step has a weight, the values that it takes, and its effect.
import fc from 'fast-check';
import { gpuName } from '../../model/gpu-uuid.ts';
import { NVIDIA_DRIVER } from '../../model/resources/dra.ts';
import { MANAGED_BY_LABEL, MANAGER } from '../../model/resources/metadata.ts';
import { isoTime } from '../../model/time.ts';
import { FABRIC_MISHAPS, MODEL } from './world/fabric.ts';
import { FAULTS } from './world/host.ts';
import { CACHES } from './world/link.ts';
import { madeUpProcess } from './world/workloads.ts';
import { LAG_MS, NODES } from './world/world.ts';

const oneOf = fc.constantFrom;
const gpu = fc.oneof(fc.constant('the same'), fc.nat(7));
const node = oneOf(...NODES.slice(0, 2));
const seconds = oneOf(5, 12, 30);
const API_MISHAPS = ['reply lost', 'request lost', 'crash after a write', 'crash before a write'];
const WRITTEN = ['gpus', 'gpunodes', 'devicetaintrules', 'composableresources'];

/** A step that names a GPU gets its `card` and `host`. */
const step = (weight, values, run) => ({ weight, values, run });

const HARDWARE = {
  fault: step(10, { gpu, fault: oneOf('xid', 'xid', ...Object.keys(FAULTS)) }, (world, given) => {
    const { card, fault } = given;
    card.fault ??= { ...FAULTS[fault], since: world.clock.now };
    card.hasFailed ||= card.fault.evicts === true;
  }),
  recovery: step(2, { gpu }, (_, { card, host }) => mend(card, host)),
  'node fault': step(1, { gpu }, (_, { host }) => host.agent.askForReboot()),
  reboot: step(3, { gpu, shift: oneOf(1, 0, 2) }, (_, { host, shift }) => host.reboot(shift)),
  'plugin restart': step(2, { gpu }, (_, { host }) => host.restartPlugin()),
  agent: step(3, { gpu, state: oneOf('silent', 'blind', 'well') }, (_, { host, state }) =>
    host.agent.become(state),
  ),
};

const WORK = {
  'pod starts': step(3, { gpu }, ({ workloads }, { card }) => {
    if (!workloads.start(card)) workloads.backlog++;
  }),
  'pod ends': step(2, { gpu, leavesProcess: fc.boolean() }, ({ workloads }, given) =>
    workloads.finish(given.card, given.leavesProcess),
  ),
  'process starts': step(1, { gpu }, ({ clock }, { card }) => {
    if (card.isOnBus) card.process ??= madeUpProcess(clock.now);
  }),
  'process ends': step(1, { gpu }, (_, { card }) => (card.process = undefined)),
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
  'own cordon': step(1, { gpu }, ({ store }, { host }) =>
    store.apply('nodes', host.name, { spec: { unschedulable: true } }),
  ),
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
  STEPS[given.step].run(world, { ...given, card, host });
  host.agent.report();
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
export function mend(card, host) {
  if (card.fault && !card.isOnBus) host?.reboot(0);
  card.fault = undefined;
}

function editGpu({ store }, { uuid }, spec) {
  if (store.get('gpus', gpuName(uuid))) store.apply('gpus', gpuName(uuid), { spec });
}

/** Devices carry no owner: where the fabric picks, one that comes in mid-attach cannot be told. */
function attachForeign({ cards, fabric, setup, store }, { node }) {
  const card = cards.find(({ origin }) => origin === 'Foreign');
  const isAttaching = store
    .all('composableresources')
    .some(({ spec, status }) => spec.target_node === node && !status?.cdi_device_id);
  if (!card.node && !(setup.fabricPicks && isAttaching)) fabric.plugIn(card, node);
}
