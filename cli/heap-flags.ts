import { setFlagsFromString } from 'node:v8';

/** Left to itself, V8 lets a large cache gather as much garbage again before it collects any. */
export function collectGarbageEarly(): void {
  setFlagsFromString('--heap-growing-percent=10');
}

/** Left to itself, V8 lets tens of megabytes of garbage pile up while a log streams through. */
export function keepMemoryFlat(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  collectGarbageEarly();
}
