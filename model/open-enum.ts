// Another release may have stored values that this one does not know, as after a rollback.
import * as z from 'zod';

/** What Kubernetes allows as a taint's value, which a hold's reason becomes. */
const WORD = /^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$/;

/**
 * Reads any word, and keeps it as it is. Its type names only the known values, so that this release
 * writes no other. A table that is indexed by a stored one needs `withFallback`.
 */
export function openEnum<const T extends string>(known: readonly T[]): z.ZodType<T, T> {
  return z.string().regex(WORD, `expected a word such as ${known[0]}`) as unknown as z.ZodType<
    T,
    T
  >;
}

export function isKnown(known: readonly string[], value: string | undefined): boolean {
  return value === undefined || known.includes(value);
}

/** The table, with an answer for every key. It still lists only its own. */
export function withFallback<K extends string, V>(table: Record<K, V>, fallback: V): Record<K, V> {
  return new Proxy(table, {
    get: (rows, key) =>
      typeof key === 'symbol' || Object.hasOwn(rows, key) ? rows[key as K] : fallback,
  });
}
