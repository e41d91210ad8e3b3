import { setFlagsFromString } from 'node:v8';

/** Left to itself, V8 lets tens of megabytes of garbage pile up while a log streams through. */
export function keepMemoryFlat(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=10');
}
