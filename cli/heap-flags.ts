import { setFlagsFromString } from 'node:v8';

/** Left to itself, V8 lets a large cache gather as much garbage again before it collects any. */
export function collectGarbageEarly(): void {
  setFlagsFromString('--heap-growing-percent=10');
}

/**
 * A pass has no hot spot. The top optimising compiler would take as much CPU as it saves, and 25 MiB.
 * Other threads only add to the cost of a small collection.
 */
export function compileCheaply(): void {
  setFlagsFromString('--no-turbofan --no-parallel-scavenge');
  // Faults come days apart, and V8 would drop the code that handles them.
  setFlagsFromString('--no-flush-bytecode');
}

/** Left to itself, V8 lets tens of megabytes of garbage pile up while a log streams through. */
export function keepMemoryFlat(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  collectGarbageEarly();
}

/** An agent's code runs a few times a minute, so no optimising compiler pays. They take 7 MiB. */
export function tuneForIdling(): void {
  keepMemoryFlat();
  compileCheaply();
  setFlagsFromString('--no-maglev');
}

/** V8 compiles a function when it is first called, which for these modules is in the first fault. */
export async function compileAhead(load: () => Promise<unknown>): Promise<void> {
  setFlagsFromString('--no-lazy');
  await load();
  setFlagsFromString('--lazy');
}
