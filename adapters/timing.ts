import { setTimeout as delay } from 'node:timers/promises';

/** Waits, but no longer than until the signal aborts. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  await delay(ms, undefined, { signal }).catch(() => undefined);
}

/** Doubles with each failure up to a cap. Jitter keeps a fleet from retrying in step. */
export function backoffMs(failures: number, firstMs: number, capMs: number): number {
  const full = Math.min(firstMs * 2 ** (failures - 1), capMs);
  return full * (0.75 + Math.random() / 4);
}

export const TIMED_OUT = Symbol('timed out');

/** Stops waiting for work that cannot be cancelled. The work itself goes on. */
export async function within<T>(ms: number, work: Promise<T>): Promise<T | typeof TIMED_OUT> {
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<typeof TIMED_OUT>((resolve) => {
    timer = setTimeout(resolve, ms, TIMED_OUT);
  });
  try {
    return await Promise.race([work, timeout]);
  } finally {
    clearTimeout(timer);
  }
}

/** Keeps the process alive meanwhile, which listening for the abort would not. */
export async function untilAborted(signal: AbortSignal): Promise<void> {
  while (!signal.aborted) await pause(60_000, signal);
}
