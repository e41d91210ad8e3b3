import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { REASONS } from '../../model/reasons.ts';

const TOPICS = join(import.meta.dirname, '../../model/reasons');

test("every topic's reasons are in the table, and none has two rows", async () => {
  const declared: string[] = [];
  for (const file of readdirSync(TOPICS)) {
    const exported = (await import(join(TOPICS, file))) as Record<string, object>;
    for (const [name, rows] of Object.entries(exported))
      if (name.endsWith('_REASONS')) declared.push(...Object.keys(rows));
  }
  expect(declared.toSorted()).toEqual(REASONS.toSorted());
});
