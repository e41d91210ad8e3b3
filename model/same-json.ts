import { isDeepStrictEqual } from 'node:util';

/** Whether two values would be stored alike: key order and `undefined` members do not count. */
export function sameJson(left: unknown, right: unknown): boolean {
  const stored = (value: unknown): unknown => JSON.parse(JSON.stringify(value ?? null));
  return isDeepStrictEqual(stored(left), stored(right));
}
