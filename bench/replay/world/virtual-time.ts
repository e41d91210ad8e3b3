/** The trace's first day. */
const START = Date.parse('2024-03-30T00:00:00Z');

let elapsedMs = 0;
const timers = new Set<{ at: number; run: () => void }>();

/** Replaces this thread's clocks and timers for good, which is why the replay has a thread of its own. */
export function useVirtualTime(): void {
  Date.now = () => START + elapsedMs;
  performance.now = () => elapsedMs;
  Object.assign(globalThis, {
    setTimeout(callback: (...values: unknown[]) => void, ms: number, ...values: unknown[]) {
      const timer = { at: elapsedMs + ms, run: () => callback(...values) };
      timers.add(timer);
      return timer;
    },
    clearTimeout: timers.delete.bind(timers),
  });
}

/** In milliseconds from the trace's start. Each node plays its year by itself, so this can go back. */
export function setTime(ms: number): void {
  elapsedMs = ms;
}

export function traceTimeOf(time: string): number {
  return Date.parse(time) - START;
}

/** For when the product waits for something that never comes. */
export function jumpToNextTimer(): void {
  const [next] = [...timers].sort((a, b) => a.at - b.at);
  if (!next) throw new Error('the agent waits for a hung program with no time limit');
  timers.delete(next);
  setTime(next.at);
  next.run();
}
