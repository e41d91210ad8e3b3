import { pause } from '../../adapters/timing.ts';
import { SECOND } from '../../model/time.ts';
import type { Testbed } from './testbed.ts';
import type { Random } from './random.ts';
import type { Injection } from './injection.ts';
import { injectionsFor } from './injections.ts';
import { LONG_RUN_MS } from './settings.ts';

const USUAL_GAP_MS = 7 * SECOND;
const SPARED_SHARE = 0.4;

export function sparedMs(durationMs: number): number {
  return durationMs >= LONG_RUN_MS ? durationMs * SPARED_SHARE : 0;
}

/** Runs all the injections in a random order, round after round. Gives how often each took effect. */
export async function runInjections(
  testbed: Testbed,
  random: Random,
  durationMs: number,
): Promise<Map<string, number>> {
  const injections = injectionsFor(durationMs);
  const counts = new Map(injections.map(({ name }) => [name, 0]));
  const running = new Map<Injection, Promise<unknown>>();
  const gapMs = Math.min(USUAL_GAP_MS, durationMs / injections.length);
  const slots = Math.round(durationMs / gapMs);
  let round: Injection[] = [];

  for (let slot = 0; slot < slots && !testbed.signal.aborted; slot++) {
    if (round.length === 0) round = random.shuffle(injections);
    const injection = round.pop() as Injection;
    const remainingMs = durationMs - slot * gapMs;
    const report = (details: string) => {
      counts.set(injection.name, (counts.get(injection.name) ?? 0) + 1);
      testbed.say(`${injection.name}: ${details}`);
    };
    const context = { testbed, random: random.fork(), remainingMs, report };
    const isSpared = injection.endsLeader && remainingMs < sparedMs(durationMs);
    if (!isSpared && !running.has(injection)) {
      const injected = injection.inject(context).catch(testbed.fail);
      running.set(
        injection,
        injected.finally(() => running.delete(injection)),
      );
    }
    await pause(gapMs, testbed.signal);
  }
  await Promise.all(running.values());
  return counts;
}
