import { MINUTE, SECOND } from '../../model/time.ts';
import { repairCard, resize, takeStep, toggleGate, undrain } from './steps.ts';
import { NODES, World } from './world/world.ts';

const LONGEST_WAIT_MS = 8 * SECOND;
/** Longer than the scheduler is given. A longer wait shows as a breach, and so is sat out. */
const QUIET_MS = 8 * SECOND;
const LONGEST_SETTLING_MS = 20 * MINUTE;
/** Less than the scheduler's own timeout, which must not be what frees a pod. */
const LONGEST_SERVING_MS = 5 * MINUTE;

/** Plays a history to its end or its first breach, and returns its judge. */
export async function play({ setup, steps }, { isTold = false } = {}) {
  const world = new World(setup, isTold);
  const { judge, workloads } = world;
  if (setup.fabricGpus > 0) resize(world, { node: NODES[0], size: setup.fabricGpus, force: false });
  if (setup.gate === 'before the nodes') toggleGate(world);
  await pass(world, 6 * SECOND);
  if (setup.gate === 'after the nodes') toggleGate(world);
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
