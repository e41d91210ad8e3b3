import fc from 'fast-check';
import { MINUTE, SECOND } from '../../model/time.ts';
import { ALL_STEPS, CLAIM, repairCard, resize, STEPS, takeStep, undrain } from './steps.ts';
import { AMD_NODE } from './world/amd.ts';
import { FABRIC_MISHAPS } from './world/fabric.ts';
import { CACHES } from './world/link.ts';
import { NODES, World } from './world/world.ts';

const LONGEST_WAIT_MS = 8 * SECOND;
/** Longer than the scheduler is given. A longer wait shows as a breach, and so is sat out. */
const QUIET_MS = 8 * SECOND;
const LONGEST_SETTLING_MS = 20 * MINUTE;
/** Less than the scheduler's own timeout, which must not be what frees a pod. */
const LONGEST_SERVING_MS = 5 * MINUTE;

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
      ...ALL_STEPS[name].values,
      ...values[name],
      wait: values[name]?.wait ?? wait,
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

const MIXED_STEPS = {
  ...{ fault: 10, reboot: 4, 'driver resets': 3, 'GPU replaced': 3, 'new MIG layout': 3 },
  ...{ 'active check': 3, 'time passes': 2, 'Node deleted': 2, agent: 2, 'plugin restart': 1 },
  ...{ 'pod starts': 2, 'pod ends': 2, drain: 1, undrain: 2, 'pause or resume': 1 },
  ...{ 'API mishap': 2, 'cache lags': 1, 'watch breaks': 1, 'controller crashes': 1 },
};
/** With no GPU from the fabric, 4 and 5 are those of AMD's node. */
const mostlyAmd = { gpu: oneOf(4, 5, 'the same', 4, 5, 0) };

export const MIXED_FLEET = theme(
  MIXED_STEPS,
  {
    amd: oneOf('early', 'later'),
    devicePlugin: oneOf('none', 'none', 'none', AMD_NODE),
    fabricGpus: oneOf(0),
  },
  {
    ...Object.fromEntries(
      Object.keys(MIXED_STEPS)
        .filter((name) => ALL_STEPS[name].values.gpu)
        .map((name) => [name, mostlyAmd]),
    ),
    // Longer than the driver is given for its own reset.
    'time passes': { wait: oneOf(130 * SECOND) },
  },
);

const DEMAND_WRITES = ['resourceslices', 'resourceclaims', 'composabilityrequests'];

/** Searched by itself. */
export const ON_DEMAND = theme(
  {
    ...{ 'pod asks': 10, 'pod leaves': 5, 'other cluster': 3, 'pod starts': 1, 'pod ends': 1 },
    ...{ fault: 4, reboot: 1, agent: 1, resize: 3, drain: 1, 'active check': 1 },
    ...{ 'pause or resume': 2, 'mode changes': 1, 'fabric outage': 2, 'fabric mishap': 2 },
    ...{ 'API mishap': 6, 'cache lags': 1, 'watch breaks': 1 },
    ...{ 'controller crashes': 1, 'controller stops': 1 },
  },
  {
    onDemand: oneOf({ maxPerNode: 2 }, { maxPerNode: 4 }),
    claims: fc.array(CLAIM, { minLength: 1, maxLength: 3 }),
    lent: oneOf(0, 0, 5, 6),
    ...{ devicePlugin: oneOf('none'), mig: oneOf(false), deployment: oneOf(false) },
    pods: oneOf(0, 6, 6),
  },
  {
    // The fabric's GPUs come first.
    fault: { gpu: oneOf('the same', 0, 1, 7) },
    'API mishap': { writeOf: oneOf('any', 'any', 'composableresources', ...DEMAND_WRITES) },
    'cache lags': { cache: oneOf(...CACHES, 'pods', 'composabilityrequests') },
    'watch breaks': { cache: oneOf(...CACHES, 'pods') },
    'fabric outage': { seconds: oneOf(5, 30, 30) },
  },
);

/** Plays a history to its end or its first breach, and returns its judge. */
export async function play({ setup, steps }, { isTold = false } = {}) {
  const world = new World(setup, isTold);
  const { judge, workloads } = world;
  if (setup.fabricGpus > 0) resize(world, { node: NODES[0], size: setup.fabricGpus, force: false });
  await pass(world, 6 * SECOND);
  if (setup.deployment) workloads.startDeployment();
  for (let pod = 0; pod < setup.pods; pod++) workloads.start();
  world.fabric.lend(setup.lent ?? 0);
  for (const claim of setup.claims ?? []) world.claimingPods.create(claim);

  for (const step of steps) {
    if (judge.breaches.length > 0) return judge;
    takeStep(world, step);
    await pass(world, step.wait);
  }
  if (judge.breaches.length === 0 && setup.onDemand) await serveLastPods(world);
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

/** The pods stay, and so does what the other cluster has. */
async function serveLastPods(world) {
  const { clock, judge } = world;
  judge.tell(() => '> the mishaps stop, and the pods stay');
  stopMishaps(world);
  const deadline = clock.now + LONGEST_SERVING_MS;
  let left;
  do {
    await pass(world, 4 * SECOND);
    if (judge.breaches.length > 0) return;
    left = judge.breachesAtRest().filter((breach) => /^(invariant 13|no replica)/.test(breach));
  } while (left.length > 0 && clock.now < deadline);
  judge.breaches.push(...left);
}

/** Broken hardware stays broken, unless the requests cannot be met without it. */
async function settle(world) {
  const { clock, judge } = world;
  judge.tell(() => '> the mishaps stop');
  stopMishaps(world);
  endWork(world);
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
  const { store, fabric } = world;
  Object.assign(world, {
    lagMs: {},
    unwatchableUntil: {},
    apiMishap: undefined,
    repliesLostPercent: 0,
  });
  Object.assign(fabric, { mishaps: [], downUntil: 0 });
  store.remove('gpupauses', 'fleet');
  store.remove('gpusilences', 'quiet');
  for (const host of world.hosts) {
    host.agent.become('well');
  }
}

function endWork(world) {
  const { workloads, claimingPods, fabric } = world;
  workloads.isOpen = false;
  for (const card of world.cards) card.processes = [];
  // A pod that has slipped past a hold is for gpuwarden to remove.
  for (const { name, cameUnderNewName } of workloads.running.values())
    if (!cameUnderNewName) workloads.end(name);
  for (const { name } of claimingPods.all) claimingPods.end(name);
  fabric.lend(0);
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
