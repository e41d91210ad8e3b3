import { hasStatus } from '../../adapters/kube/errors.ts';
import { pause } from '../../adapters/timing.ts';
import { NODES } from '../../model/resources/core.ts';
import { holdsInForce } from '../../model/resources/gpu.ts';
import { MINUTE, SECOND } from '../../model/time.ts';
import { AMD_NODE_LABEL } from '../cluster/manifests.ts';
import type { Mishap } from '../fabrics/simulator.ts';
import { isLasting, statusesOf, subjectOf } from '../invariants/snapshot.ts';
import type { FleetNode } from './hardware.ts';
import type { Mode } from './journal.ts';
import { AMD_NODE, NODE_NAMES, type Testbed } from './testbed.ts';
import type { Random } from './random.ts';
import type { Replica } from './replica.ts';
import { AGENT_LEASE_MS, FABRIC_CALL_TIMEOUT_MS, PROBE_TIMEOUT_MS } from './settings.ts';

const CONTROLLER_WATCHES = ['', 'gpunodes', 'resourceclaims', 'resourceslices', 'composable'];
const MISHAPS: Mishap[] = ['requestLost', 'replyLost', 'gatewayError', 'changeFails'];
const JUMP_MINUTES = [2, 45, 26 * 60];
/** The third has a person's cordon, which would go with it. */
const RECREATED_NODES = [NODE_NAMES[0], NODE_NAMES[1], AMD_NODE];
const WRITE_WAIT_MS = 3 * SECOND;
/** Past the minute after which a cache that has heard nothing must not be acted on. */
const LONG_MUTE_MS = 80 * SECOND;

export interface InjectionContext {
  testbed: Testbed;
  random: Random;
  /** Until the injections end. */
  remainingMs: number;
  /** Says how the injection has landed, and on whom. */
  report: (details: string) => void;
}

export interface Injection {
  name: string;
  /** Whether the leader is likely to exit. */
  endsLeader?: boolean;
  /** It would take up too much of a shorter run. */
  leastRunMs?: number;
  /** Resolves when the injection is over, and undone. */
  inject(context: InjectionContext): Promise<void>;
}

type PickTarget = (context: InjectionContext) => Promise<Replica>;
type Fault = (target: Replica, context: InjectionContext) => Promise<void>;

const leader: PickTarget = ({ testbed }) => testbed.until('a leader', () => testbed.leader);
const anyAgent: PickTarget = ({ testbed, random }) => whenUp(testbed, random.pick(testbed.agents));
/** The first agent is never killed, so that a leak in it would show. */
const killableAgent: PickTarget = ({ testbed, random }) =>
  whenUp(testbed, random.pick(testbed.agents.slice(1)));

const on = (pickTarget: PickTarget, fault: Fault) => async (context: InjectionContext) =>
  fault(await pickTarget(context), context);

export const INJECTIONS: Injection[] = [
  { name: 'SIGKILL of the leader', endsLeader: true, inject: on(midWrite(leader), kill) },
  { name: 'SIGKILL of an agent', inject: on(midWrite(killableAgent), kill) },
  {
    name: 'SIGSTOP of the leader',
    endsLeader: true,
    inject: on(
      midWrite(leader),
      freezePast(({ leaderLeaseMs }) => leaderLeaseMs),
    ),
  },
  {
    name: 'SIGSTOP of an agent',
    inject: on(
      midWrite(anyAgent),
      freezePast(() => AGENT_LEASE_MS),
    ),
  },
  { name: 'API server restart', endsLeader: true, inject: restartApiServer },
  { name: 'mute watches of the leader', inject: on(leader, mute(CONTROLLER_WATCHES)) },
  { name: 'mute watches of an agent', inject: on(anyAgent, mute([''])) },
  { name: 'expired watches of the leader', inject: on(leader, expire) },
  { name: 'expired watches of an agent', inject: on(anyAgent, expire) },
  { name: '429s for the leader', endsLeader: true, inject: on(leader, throttle) },
  { name: '429s for an agent', inject: on(anyAgent, throttle) },
  { name: 'clock jumps of the leader', inject: on(leader, jumpClock) },
  { name: 'clock jumps of an agent', inject: on(anyAgent, jumpClock) },
  { name: 'slow fabric', inject: slowFabric },
  { name: 'flapping fabric', inject: flapFabric },
  { name: 'hung nvidia-smi', inject: hangSmi },
  { name: 're-created Node', inject: recreateNode },
  { name: 'skewed clocks of the controllers', inject: skewClocks },
  {
    name: 'spell in observe mode',
    endsLeader: true,
    leastRunMs: 3 * MINUTE,
    inject: observeForASpell,
  },
];

export function injectionsFor(durationMs: number): Injection[] {
  return INJECTIONS.filter(({ leastRunMs = 0 }) => durationMs >= leastRunMs);
}

const inSeconds = (ms: number) => `${Math.round(ms / SECOND)} s`;
const someSeconds = (random: Random, least: number, most: number) =>
  random.between(least * SECOND, most * SECOND);

function whenUp(testbed: Testbed, replica: Replica): Promise<Replica> {
  return testbed.until(`${replica.name} to be up`, () => replica.isUp && replica);
}

/** Holds the fault back a little, for a moment at which a write is on its way. */
function midWrite(pickTarget: PickTarget): PickTarget {
  return async (context) => {
    const target = await pickTarget(context);
    const writing = new AbortController();
    const listener = () => writing.abort();
    target.link.writeListeners.add(listener);
    await pause(WRITE_WAIT_MS, writing.signal);
    target.link.writeListeners.delete(listener);
    return target.isUp ? target : pickTarget(context);
  };
}

async function kill(target: Replica, { report }: InjectionContext): Promise<void> {
  report(target.name);
  await target.kill();
}

function freezePast(leaseMsIn: (testbed: Testbed) => number): Fault {
  return async ({ name, program: { process } }, { testbed, random, report }) => {
    const ms = leaseMsIn(testbed) + someSeconds(random, 2, 5);
    process.signal('SIGSTOP');
    report(`${name}, for ${inSeconds(ms)}`);
    await pause(ms, testbed.signal);
    process.signal('SIGCONT');
  };
}

function restartApiServer({ testbed, random, report }: InjectionContext): Promise<void> {
  return testbed.turns.add(async () => {
    const ms = someSeconds(random, 0, 3);
    const { cluster } = testbed.lab;
    const company = testbed.apiServerAlone
      ? 'alone'
      : 'with the scheduler and the controller manager';
    report(`after ${inSeconds(ms)}, ${company}`);
    await cluster.stopApiServer();
    await pause(ms, testbed.signal);
    await (testbed.apiServerAlone ? cluster.startApiServer() : cluster.restart());
  });
}

function mute(paths: string[]): Fault {
  return async ({ name, link }, { testbed, random, remainingMs, report }) => {
    const path = random.pick(paths);
    const hasTime = remainingMs > 2 * LONG_MUTE_MS;
    const ms = random.oneIn(4) && hasTime ? LONG_MUTE_MS : someSeconds(random, 6, 12);
    // Otherwise the process has to find out by itself, which takes most of a minute.
    const isCut = random.oneIn(2) || !hasTime;
    const hits = link.hits.muted;
    link.muteWatches(path);
    await testbed.until('a watch to mute', () => link.hits.muted > hits);
    report(`${name}, ${path || 'all'}, for ${inSeconds(ms)}, then ${isCut ? 'cut' : 'left mute'}`);
    await pause(ms, testbed.signal);
    link.stopMuting();
    if (isCut) link.cutWatches(path);
  };
}

async function expire(
  { name, link }: Replica,
  { testbed, random, report }: InjectionContext,
): Promise<void> {
  const ms = random.between(200, 1500);
  const hits = link.hits.expired;
  link.expiresWatches = true;
  link.cutWatches();
  await testbed.until('a watch to expire', () => link.hits.expired > hits);
  report(name);
  await pause(ms, testbed.signal);
  link.expiresWatches = false;
}

async function throttle(
  target: Replica,
  { testbed, random, report }: InjectionContext,
): Promise<void> {
  const { name, link } = target;
  const ms = someSeconds(random, 5, 10);
  const hits = link.hits.throttled;
  link.throttles = () => target.isUp && random.oneIn(2);
  await testbed.until('a call to throttle', () => link.hits.throttled > hits);
  report(`${name}, every other call for ${inSeconds(ms)}`);
  await pause(ms, testbed.signal);
  link.throttles = undefined;
}

async function jumpClock(
  { name, clock }: Replica,
  { testbed, random, report }: InjectionContext,
): Promise<void> {
  const shifts = random.shuffle([random.pick(JUMP_MINUTES), -random.pick(JUMP_MINUTES)]);
  const ms = someSeconds(random, 6, 12);
  report(`${name}, ${shifts.join(' and then ')} minutes off, for ${inSeconds(ms)} each`);
  for (const minutes of shifts) {
    clock.shift(minutes * MINUTE);
    await pause(ms, testbed.signal);
  }
  clock.shift(0);
}

async function slowFabric({ testbed, random, report }: InjectionContext): Promise<void> {
  const { fabricTap, lab } = testbed;
  const usualMs = lab.fabric.changeTimeMs;
  const ms = someSeconds(random, 12, 20);
  // Well within the time for which gpuwarden expects that an unclear call may still take effect.
  fabricTap.transitMs = random.between(SECOND, FABRIC_CALL_TIMEOUT_MS / 2);
  lab.fabric.changeTimeMs = someSeconds(random, 1, 6);
  const changeMs = fabricTap.transitMs + lab.fabric.changeTimeMs;
  report(`a change takes ${inSeconds(changeMs)}, for ${inSeconds(ms)}`);
  await pause(ms, testbed.signal);
  fabricTap.transitMs = 0;
  lab.fabric.changeTimeMs = usualMs;
}

async function flapFabric({ testbed, random, report }: InjectionContext): Promise<void> {
  const { fabricTap, lab } = testbed;
  const mishaps = [random.pick(MISHAPS), random.pick(MISHAPS)];
  const flaps = random.between(3, 5);
  report(`down ${flaps} times, its tokens void, then ${mishaps.join(' and ')}`);
  lab.fabric.mishaps.splice(0, Infinity, ...mishaps);
  lab.fabric.tokens.clear();
  for (let turn = 0; turn < 2 * flaps; turn++) {
    fabricTap.isDown = !fabricTap.isDown;
    await pause(random.between(500, 2500), testbed.signal);
  }
}

async function hangSmi({ testbed, random, report }: InjectionContext): Promise<void> {
  const { name, host } = random.pick(testbed.nodes);
  const hang = random.pick(['killable', 'unkillable'] as const);
  const ms = 2 * PROBE_TIMEOUT_MS + someSeconds(random, 3, 8);
  report(`${name}, ${hang}, for ${inSeconds(ms)}`);
  host.tree.behaviour = { hang };
  await pause(ms, testbed.signal);
  host.tree.behaviour = {};
}

/** Kubernetes collects a deleted Node's pods after 40 s, so no outage may prolong its absence. */
function recreateNode({ testbed, random, report }: InjectionContext): Promise<void> {
  const { lab, journal } = testbed;
  const candidates = random.shuffle(
    testbed.fleet.filter(({ name }) => RECREATED_NODES.includes(name)),
  );
  const held = statusesOf(testbed.snapshot).filter((status) =>
    holdsInForce(status).some(isLasting),
  );
  const hasHoldToLose = ({ name }: FleetNode) => held.some(({ node }) => node === name);
  const { name, machine, plugin } = candidates.find(hasHoldToLose) ?? random.pick(candidates);
  const agent = testbed.agents.slice(1).find((one) => one.name === `agent-${name}`);
  const restarted = random.oneIn(2) ? agent : undefined;
  const ms = someSeconds(random, 1, 8);
  const carryOut = (what: string, call: () => Promise<unknown>) =>
    testbed.until(what, () => call().then(() => true));
  return testbed.turns.add(async () => {
    const { metadata } = await testbed.until(name, () => journal.latest.get(NODES, name));
    report(`${name}, after ${inSeconds(ms)}, and its agent ${restarted ? 'restarts' : 'runs on'}`);
    await carryOut(`the deletion of ${name}`, () =>
      lab.client.delete(NODES, { name, uid: metadata.uid }),
    );
    if (restarted?.isUp) await restarted.kill();
    await carryOut(`the slice of ${name} to go`, () => plugin.stop());
    await pause(ms, testbed.signal);
    // A kubelet brings its own labels, and not those that gpuwarden had set.
    const labels: Record<string, string> = name === AMD_NODE ? { [AMD_NODE_LABEL]: 'true' } : {};
    const register = () => lab.register(name, machine, labels);
    await testbed.until(`${name} to register`, () =>
      register().then(
        () => true,
        (error) => hasStatus(error, 409),
      ),
    );
    await carryOut(`the slice of ${name}`, () => plugin.start());
  });
}

/** One ahead and one behind, until the next time: through restarts, and while the fleet settles. */
async function skewClocks({ testbed, random, report }: InjectionContext): Promise<void> {
  const minutes = random.shuffle([random.between(3, 20), -random.between(3, 20)]);
  for (const [index, { clock }] of testbed.controllers.entries())
    clock.skew((minutes[index] ?? 0) * MINUTE);
  await testbed.until('the leader to notice its clock', async () => {
    const offset = await testbed.leader?.program.metric('gpuwarden_clock_offset_seconds');
    return Math.abs(offset ?? 0) * SECOND > MINUTE;
  });
  report(`${minutes.join(' and ')} minutes off`);
}

async function observeForASpell({ testbed, random, report }: InjectionContext): Promise<void> {
  const ms = someSeconds(random, 10, 20);
  await rollOut('observe', testbed, random);
  report(`for ${inSeconds(ms)}`);
  await testbed.until('observe mode to end all evictions by rule', () =>
    testbed.snapshot.rules.every(
      (rule) => !subjectOf(rule) || rule.spec.taint.effect !== 'NoExecute',
    ),
  );
  await pause(ms, testbed.signal);
  await rollOut('enforce', testbed, random);
}

/** One replica after the other, so that for a while the two differ. */
async function rollOut(mode: Mode, testbed: Testbed, random: Random): Promise<void> {
  for (const replica of random.shuffle(testbed.controllers)) {
    replica.nextMode = mode;
    await whenUp(testbed, replica);
    if (replica.mode !== mode) await replica.kill('SIGTERM');
    await testbed.until(`${replica.name} to ${mode}`, () => replica.isUp && replica.mode === mode);
  }
  await testbed.until(`a leader in ${mode} mode`, () => testbed.leader);
}
