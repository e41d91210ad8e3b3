import fc from 'fast-check';
import { MINUTE, SECOND } from '../../model/time.ts';
import { mend, resize, STEPS, takeStep, undrain } from './steps.ts';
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

/** After a step: so many milliseconds, or until the next deed of a kind. */
const wait = fc.oneof(
  oneOf(0, 20, 500, 500, 3000, 3000, 8000, 22_000),
  oneOf(0, 1000, 'rule written', 'order', 'order', 'Attach', 'Remove', 'Detach'),
);

/** A history keeps to one theme, since few steps at a time meet each other far more often. */
const THEMES = [
  Object.keys(STEPS),
  ['fault', 'undrain', 'recovery', 'agent', 'reboot', 'pod starts', 'pod ends', 'API mishap'],
  ['fault', 'resize', 'request deleted', 'undrain', 'reboot', 'fabric mishap', 'API mishap'],
  ['fault', 'drain', 'undrain', 'watch breaks', 'controller stops', 'leader freezes', 'reboot'],
];

function stepsOf(theme) {
  const steps = theme.map((name) => ({
    weight: STEPS[name].weight,
    arbitrary: plainRecord({ step: fc.constant(name), ...STEPS[name].values, wait }),
  }));
  return fc.array(fc.oneof(...steps), { maxLength: 12, size: 'max' });
}

export const histories = plainRecord({
  setup: plainRecord({
    mode: mostly('enforce', 'observe'),
    cordoning: mostly('none', 'all'),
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
    lagging: fc.oneof(fc.constant([]), fc.subarray(CACHES)),
    repliesLostPercent: oneOf(0, 0, 25),
  }),
  steps: fc.oneof(stepsOf(THEMES[0]), ...THEMES.map(stepsOf)),
});

/** Plays a history to its end or its first breach, and returns its judge. */
export async function play({ setup, steps }, { isTold = false } = {}) {
  const world = new World(setup, isTold);
  const { judge, workloads } = world;
  if (setup.fabricGpus > 0) resize(world, { node: NODES[0], size: setup.fabricGpus, force: false });
  await pass(world, 6 * SECOND);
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
  judge.lastDeedAt = clock.now;
  while (clock.now < deadline) {
    await pass(world, Math.max(judge.lastDeedAt + QUIET_MS - clock.now, 4 * SECOND));
    if (judge.breaches.length > 0) return;
    left = ['the controller never comes to rest'];
    if (clock.now - judge.lastDeedAt < QUIET_MS) continue;
    left = judge.breachesAtRest();
    if (left.length === 0) return;
    if (!isMended && left.every((breach) => breach.startsWith('invariant 5'))) {
      isMended = true;
      mendWhatRequestsNeed(world);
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
  workloads.isOpen = false;
  for (const card of world.cards) card.process = undefined;
  for (const host of world.hosts) {
    workloads.endAllOn(host.name);
    host.agent.become('well');
  }
}

function mendWhatRequestsNeed(world) {
  world.judge.note('a technician comes');
  for (const host of world.hosts.filter(({ agent }) => agent.wantsReboot)) host.reboot(0);
  for (const card of world.cards.filter(({ origin }) => origin === 'Fabric')) {
    mend(card, world.hostOf(card.node));
    undrain(world, card);
  }
}
