import fc from 'fast-check';
import { MINUTE, SECOND } from '../../model/time.ts';
import { repairCard, resize, STEPS, takeStep, undrain } from './steps.ts';
import { FABRIC_MISHAPS } from './world/fabric.ts';
import { CACHES } from './world/link.ts';
import { NODES, World } from './world/world.ts';

const LONGEST_WAIT_MS = 8 * SECOND;
/** Longer than the scheduler is given. A longer wait shows as a breach, and so is sat out. */
const QUIET_MS = 8 * SECOND;
const LONGEST_SETTLING_MS = 20 * MINUTE;

const oneOf = fc.constantFrom;
const plainRecord = (fields) => fc.record(fields, { noNullPrototype: true });
const mostly = (usual, rare) => oneOf(usual, usual, usual, usual, usual, usual, usual, rare);

/** After a step: so many milliseconds, or until the next action of a kind. */
const wait = fc.oneof(
  oneOf(0, 20, 500, 500, 3000, 3000, 8000, 22_000),
  oneOf(0, 1000, 'rule written', 'order', 'order', 'Attach', 'Remove', 'Detach'),
);

const usually = (names) => Object.fromEntries(names.map((name) => [name, STEPS[name].weight]));

const SETUP = {
  mode: mostly('enforce', 'observe'),
  cordoning: mostly('none', 'all'),
  devicePlugin: oneOf('none', 'none', 'none', 'none', NODES[0]),
  mig: oneOf(false, false, false, true),
  replicas: oneOf(1, 1, 2),
  budgetGpus: oneOf(8, 1, 2, 3),
  evictionNodes: oneOf(5, 1),
  schedulerLagMs: oneOf(0, 4000),
  kubernetesEvicts: oneOf(true, false),
  fabricPicks: fc.boolean(),
  fabricMishaps: fc.oneof(
    fc.constant([]),
    fc.constant([]),
    fc.shuffledSubarray(FABRIC_MISHAPS, { maxLength: 2 }),
  ),
  repeatFaults: oneOf(3, 2),
  fabricGpus: oneOf(0, 1),
  pods: oneOf(0, 3, 7),
  deployment: oneOf(false, false, false, true),
  lagging: fc.oneof(fc.constant([]), fc.subarray(CACHES)),
  repliesLostPercent: oneOf(0, 0, 25),
};

/** `weights` has the steps that may happen, and `values` what some of them take instead of the usual. */
function theme(weights, setup = {}, values = {}) {
  const steps = Object.entries(weights).map(([name, weight]) => ({
    weight,
    arbitrary: plainRecord({
      step: fc.constant(name),
      ...STEPS[name].values,
      ...values[name],
      wait,
    }),
  }));
  return plainRecord({
    setup: plainRecord({ ...SETUP, ...setup }),
    steps: fc.array(fc.oneof(...steps), { maxLength: 12, size: 'max' }),
  });
}

/** A history keeps to one theme, since few steps at a time meet each other far more often. */
export const THEMES = {
  anything: theme(usually(Object.keys(STEPS))),
  repairs: theme(
    usually([
      'fault',
      'undrain',
      'recovery',
      'agent',
      'reboot',
      'pod starts',
      'pod ends',
      'API mishap',
    ]),
  ),
  fabric: theme(
    usually([
      'fault',
      'resize',
      'request deleted',
      'undrain',
      'reboot',
      'fabric mishap',
      'API mishap',
    ]),
  ),
  leaders: theme(
    usually([
      'fault',
      'drain',
      'undrain',
      'watch breaks',
      'controller stops',
      'leader freezes',
      'reboot',
    ]),
  ),
  switches: theme(
    {
      ...{ fault: 6, 'pod starts': 6, 'Deployment starts': 2 },
      ...{ 'mode changes': 4, 'silence or not': 2, 'pause or resume': 2 },
    },
    { mode: oneOf('observe', 'observe', 'enforce'), pods: oneOf(0, 0, 3), fabricGpus: oneOf(0) },
    {
      fault: { fault: oneOf('xid', 'xid', 'xid', 'remap failure') },
      'pod starts': { gpu: mostly('the same', 1) },
    },
  ),
  'deleted Nodes': theme({
    ...{ fault: 6, 'Node deleted': 5, undrain: 2, 'drain or undrain a node': 1 },
    ...{ 'active check': 2, reboot: 2, 'new MIG layout': 1, 'pod starts': 2 },
  }),
};

export const histories = fc.oneof(THEMES.anything, ...Object.values(THEMES));

/** Searched by itself. */
export const TRAINING = theme(
  { ...usually(Object.keys(STEPS)), fault: 25, recovery: 8 },
  { profile: oneOf('training') },
  { fault: { fault: oneOf('slow link', 'slow link', 'xid', 'remap pending', 'loss') } },
);

/** Plays a history to its end or its first breach, and returns its judge. */
export async function play({ setup, steps }, { isTold = false } = {}) {
  const world = new World(setup, isTold);
  const { judge, workloads } = world;
  if (setup.fabricGpus > 0) resize(world, { node: NODES[0], size: setup.fabricGpus, force: false });
  await pass(world, 6 * SECOND);
  if (setup.deployment) workloads.startDeployment();
  for (let pod = 0; pod < setup.pods; pod++) workloads.start();

  for (const step of steps) {
    if (judge.breaches.length > 0) return judge;
    takeStep(world, step);
    await pass(world, step.wait);
  }
  if (judge.breaches.length === 0) await settle(world);
  return judge;
}

async function pass({ clock, judge }, wait) {
  const isTime = typeof wait === 'number';
  const countBefore = judge.counts[wait];
  await clock.advance(
    isTime ? wait : LONGEST_WAIT_MS,
    () => judge.breaches.length > 0 || (!isTime && judge.counts[wait] !== countBefore),
  );
}

/** Broken hardware stays broken, unless the requests cannot be met without it. */
async function settle(world) {
  const { clock, judge } = world;
  judge.tell(() => '> the mishaps stop');
  stopMishaps(world);
  const deadline = clock.now + LONGEST_SETTLING_MS;
  let isMended = false;
  let left = [];
  judge.lastActionAt = clock.now;
  while (clock.now < deadline) {
    await pass(world, Math.max(judge.lastActionAt + QUIET_MS - clock.now, 4 * SECOND));
    if (judge.breaches.length > 0) return;
    left = ['the controller never comes to rest'];
    if (clock.now - judge.lastActionAt < QUIET_MS) continue;
    left = judge.breachesAtRest();
    if (left.length === 0) return;
    if (!isMended && left.every((breach) => breach.startsWith('invariant 5'))) {
      isMended = true;
      repairWhatRequestsNeed(world);
    }
  }
  judge.breaches.push(...left);
}

function stopMishaps(world) {
  const { store, fabric, workloads } = world;
  Object.assign(world, {
    lagMs: {},
    unwatchableUntil: {},
    apiMishap: undefined,
    repliesLostPercent: 0,
  });
  Object.assign(fabric, { mishaps: [], downUntil: 0 });
  store.remove('gpupauses', 'fleet');
  store.remove('gpusilences', 'quiet');
  workloads.isOpen = false;
  for (const card of world.cards) card.processes = [];
  // A pod that has slipped past a hold is for gpuwarden to remove.
  for (const { name, cameUnderNewName } of workloads.running.values())
    if (!cameUnderNewName) workloads.end(name);
  for (const host of world.hosts) {
    host.agent.become('well');
  }
}

function repairWhatRequestsNeed(world) {
  world.judge.note('a technician comes');
  for (const { name } of world.hosts) world.workloads.endAllOn(name);
  for (const host of world.hosts.filter(({ fault }) => fault)) host.reboot(0);
  for (const card of world.cards.filter(({ origin }) => origin === 'Fabric')) {
    repairCard(card, world.hostOf(card.node));
    undrain(world, card);
    // An attach restarts the plugin once. If its GPU is lost at the next start, it asks a person to.
    const { plugin } = world.hostOf(card.node) ?? {};
    const wasLost = card.faults.some(({ reason }) => reason === 'FellOffBus');
    if (wasLost && plugin?.offers.every((offer) => offer.card !== card)) plugin.restart();
  }
}
