import fc from 'fast-check';
import { expect } from 'vitest';

// GPUWARDEN_SEED gives other inputs, and GPUWARDEN_RUNS more of them.
const seed = Number(process.env.GPUWARDEN_SEED || 1);
const numRuns = Number(process.env.GPUWARDEN_RUNS || 50);
if (!Number.isInteger(seed) || !Number.isInteger(numRuns))
  throw new Error('GPUWARDEN_SEED and GPUWARDEN_RUNS must be whole numbers');

/** Takes arbitraries, and then a function that asserts something of their values. */
export function forAll(...args) {
  const assert = args.pop();
  const property = fc.asyncProperty(...args, async (...values) => void (await assert(...values)));
  return fc.assert(property, { seed, numRuns });
}

// At this length, linear work takes milliseconds, and quadratic work many seconds.
const LONG = 200_000;
const CPU_ALLOWED_MS = 3000;
const SYNTAX = [...' \t\n[(<{"\\/:,.|01a'];

/** CPU time, so that other programs on the machine do not count. */
export async function expectQuick(read, input) {
  const before = process.cpuUsage();
  await read(input);
  expect(process.cpuUsage(before).user / 1000, input.slice(0, 200)).toBeLessThan(CPU_ALLOWED_MS);
}

export const stretch = (piece) => piece.repeat(LONG / piece.length);

/** Stretches some part of a valid text, which is what makes a regular expression backtrack. */
export function staysQuick(samples, read) {
  const piece = fc.oneof(fc.integer({ min: 1, max: 12 }), fc.constantFrom(...SYNTAX));
  const property = fc.asyncProperty(
    fc.constantFrom(...samples),
    fc.noBias(fc.nat()),
    piece,
    fc.boolean(),
    (sample, position, lengthOrText, keepsEnd) => {
      const place = position % sample.length;
      const isText = typeof lengthOrText === 'string';
      const repeated = isText ? lengthOrText : sample.slice(place, place + lengthOrText);
      const end = keepsEnd ? sample.slice(place) : '!';
      return expectQuick(read, sample.slice(0, place) + stretch(repeated) + end);
    },
  );
  return fc.assert(property, { seed, numRuns: Math.ceil(numRuns / 2), endOnFailure: true });
}
