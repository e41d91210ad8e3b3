import { pause } from '../adapters/timing.ts';
import { messageOf } from '../model/errors.ts';

const POLL_MS = 100;

/** Ends a wait at once: what it waits for can no longer happen. */
export class HopelessError extends Error {}

/** Polls until the probe gives something truthy. A probe that throws is tried again. */
export async function waitFor<T>(
  what: string,
  probe: () => T | Promise<T>,
  { timeoutMs = 60_000, signal }: { timeoutMs?: number; signal?: AbortSignal } = {},
): Promise<Exclude<NonNullable<T>, false>> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    signal?.throwIfAborted();
    let problem = '';
    try {
      const value = await probe();
      if (value) return value as Exclude<NonNullable<T>, false>;
    } catch (error) {
      if (error instanceof HopelessError) throw error;
      problem = `: ${messageOf(error)}`;
    }
    if (performance.now() > deadline) throw new Error(`gave up waiting for ${what}${problem}`);
    await pause(POLL_MS, signal);
  }
}
