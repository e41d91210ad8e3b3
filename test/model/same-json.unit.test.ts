import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { intern } from '../../adapters/kube/intern.ts';
import { sameJson } from '../../model/same-json.ts';

const SEEDED = { seed: 1, numRuns: 2000 };
const stored = (value) => JSON.parse(JSON.stringify(value ?? null));

// So few shapes that two of them are often alike, or nearly.
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    fc.constantFrom(undefined, null, 0, '', 'a text that is long enough to share'),
    fc.array(tie('value'), { maxLength: 2 }),
    fc.dictionary(fc.constantFrom('a', '0'), tie('value'), { maxKeys: 2 }),
  ),
}));

test('two values are the same exactly if they would be stored alike', () => {
  const property = fc.property(value, value, (left, right) => {
    expect(sameJson(left, right)).toBe(isDeepStrictEqual(stored(left), stored(right)));
    expect(sameJson(left, stored(left))).toBe(true);
  });
  fc.assert(property, SEEDED);
});

test('an object that shares its repeats says the same as before', () => {
  const property = fc.property(fc.oneof(value, fc.jsonValue()), (original) => {
    expect(intern(stored(original))).toEqual(stored(original));
  });
  fc.assert(property, SEEDED);
});

test('objects share their conditions only where those are the same', () => {
  const withReady = (status) => intern({ status: { conditions: [{ type: 'Ready', status }] } });
  const [first, same, other] = ['True', 'True', 'False'].map(withReady);
  expect(same.status.conditions).toBe(first.status.conditions);
  expect(other.status.conditions).toEqual([{ type: 'Ready', status: 'False' }]);
});
