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
