// What befalls one controller or one agent, and how that one is picked.
import { pause } from '../../adapters/timing.ts';
import { MINUTE, SECOND } from '../../model/time.ts';
import { inSeconds, someSeconds, whenUp, type InjectionContext } from './injection.ts';
import type { Replica } from './replica.ts';
import type { Testbed } from './testbed.ts';

const JUMP_MINUTES = [2, 45, 26 * 60];
const WRITE_WAIT_MS = 3 * SECOND;
/** Past the minute after which a cache that has heard nothing must not be acted on. */
const LONG_MUTE_MS = 80 * SECOND;

type PickTarget = (context: InjectionContext) => Promise<Replica>;
type Fault = (target: Replica, context: InjectionContext) => Promise<void>;

export const leader: PickTarget = ({ testbed }) => testbed.until('a leader', () => testbed.leader);
export const anyAgent: PickTarget = ({ testbed, random }) =>
  whenUp(testbed, random.pick(testbed.agents));
/** The first agent is never killed, so that a leak in it would show. */
export const killableAgent: PickTarget = ({ testbed, random }) =>
  whenUp(testbed, random.pick(testbed.agents.slice(1)));

export const on = (pickTarget: PickTarget, fault: Fault) => async (context: InjectionContext) =>
  fault(await pickTarget(context), context);

/** Holds the fault back a little, for a moment at which a write is on its way. */
export function midWrite(pickTarget: PickTarget): PickTarget {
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

export async function kill(target: Replica, { report }: InjectionContext): Promise<void> {
  report(target.name);
  await target.kill();
}

export function freezePast(leaseMsIn: (testbed: Testbed) => number): Fault {
  return async ({ name, program: { process } }, { testbed, random, report }) => {
    const ms = leaseMsIn(testbed) + someSeconds(random, 2, 5);
    process.signal('SIGSTOP');
    report(`${name}, for ${inSeconds(ms)}`);
    await pause(ms, testbed.signal);
    process.signal('SIGCONT');
  };
}

export function mute(paths: string[]): Fault {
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

export async function expire(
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

export async function throttle(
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

export async function jumpClock(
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
