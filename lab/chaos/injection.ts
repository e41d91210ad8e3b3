import { SECOND } from '../../model/time.ts';
import type { Random } from './random.ts';
import type { Replica } from './replica.ts';
import type { Testbed } from './testbed.ts';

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

export const inSeconds = (ms: number) => `${Math.round(ms / SECOND)} s`;
export const someSeconds = (random: Random, least: number, most: number) =>
  random.between(least * SECOND, most * SECOND);

export function whenUp(testbed: Testbed, replica: Replica): Promise<Replica> {
  return testbed.until(`${replica.name} to be up`, () => replica.isUp && replica);
}
