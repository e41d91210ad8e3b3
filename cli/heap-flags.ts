import { setFlagsFromString } from 'node:v8';

/** Left to itself, V8 lets a large cache gather as much garbage again before it collects any. */
export function collectGarbageEarly(): void {
  setFlagsFromString('--heap-growing-percent=10');
}

/** With inlining, V8 spends about as much CPU on compiling a pass as a large fleet's first passes take. */
export function compileCheaply(): void {
  setFlagsFromString('--no-turbo-inlining');
}

/** Left to itself, V8 lets tens of megabytes of garbage pile up while a log streams through. */
export function keepMemoryFlat(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  collectGarbageEarly();
}

/**
 * An agent's code runs a few times a minute. The optimising compilers would take 7 MiB and more
 * time than they save, and waking other threads for a small collection costs more than it does.
 */
export function tuneForIdling(): void {
  keepMemoryFlat();
  setFlagsFromString('--no-turbofan --no-maglev --no-parallel-scavenge');
}
