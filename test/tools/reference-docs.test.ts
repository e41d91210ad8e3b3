import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { CHECK_CATALOG } from '../../model/check-catalog.ts';
import { REASONS } from '../../model/reasons.ts';
import { REFERENCE_DOCS } from '../../tools/reference-docs.ts';

test.each(Object.keys(REFERENCE_DOCS))('%s matches the code; `npm run docs` renews it', (path) => {
  expect(readFileSync(path, 'utf8')).toBe(REFERENCE_DOCS[path]);
});

test('every reason is listed under a check', () => {
  const listed = Object.values(CHECK_CATALOG).flatMap(({ reasons }) => reasons);
  expect(REASONS.filter((reason) => !listed.includes(reason))).toEqual([]);
});
