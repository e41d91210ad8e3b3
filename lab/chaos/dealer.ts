import { pause } from '../../adapters/timing.ts';
import { MINUTE, SECOND } from '../../model/time.ts';
import type { Arena } from './arena.ts';
import type { Dice } from './dice.ts';
import { STRIKES, type Strike } from './strikes.ts';

const USUAL_GAP_MS = 7 * SECOND;
/** A run this long spares the leader for its last part, so that a leak in it would show. */
const LONG_RUN_MS = 10 * MINUTE;
const SPARED_SHARE = 0.4;

export function sparedMs(durationMs: number): number {
  return durationMs >= LONG_RUN_MS ? durationMs * SPARED_SHARE : 0;
}

/** Plays one shuffled deck of all the strikes after another. Gives how often each has landed. */
export async function dealStrikes(
  arena: Arena,
  dice: Dice,
  durationMs: number,
): Promise<Map<string, number>> {
  const landed = new Map(STRIKES.map(({ name }) => [name, 0]));
  const inPlay = new Map<Strike, Promise<unknown>>();
  const gapMs = Math.min(USUAL_GAP_MS, durationMs / STRIKES.length);
  const deals = Math.round(durationMs / gapMs);
  let deck: Strike[] = [];

  for (let deal = 0; deal < deals && !arena.signal.aborted; deal++) {
    if (deck.length === 0) deck = dice.shuffle(STRIKES);
    const strike = deck.pop() as Strike;
    const remainingMs = durationMs - deal * gapMs;
    const report = (details: string) => {
      landed.set(strike.name, (landed.get(strike.name) ?? 0) + 1);
      arena.say(`${strike.name}: ${details}`);
    };
    const turn = { arena, dice: dice.fork(), remainingMs, report };
    const isSpared = strike.endsLeader && remainingMs < sparedMs(durationMs);
    if (!isSpared && !inPlay.has(strike)) {
      const played = strike.play(turn).catch(arena.fail);
      inPlay.set(
        strike,
        played.finally(() => inPlay.delete(strike)),
      );
    }
    await pause(gapMs, arena.signal);
  }
  await Promise.all(inPlay.values());
  return landed;
}
