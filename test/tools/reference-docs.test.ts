import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { REFERENCE_DOCS } from '../../tools/reference-docs.ts';

test.each(Object.keys(REFERENCE_DOCS))('%s matches the code; `npm run docs` renews it', (path) => {
  expect(readFileSync(path, 'utf8')).toBe(REFERENCE_DOCS[path]);
});
