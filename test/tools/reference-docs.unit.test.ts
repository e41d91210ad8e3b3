import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { DASHBOARD_FILES } from '../../dashboards/generated-files.ts';
import { CHECK_CATALOG } from '../../checks/catalog.ts';
import { REASONS } from '../../model/reasons.ts';
import { CHART_FILES } from '../../tools/chart-files.ts';
import { REFERENCE_DOCS } from '../../tools/reference-docs.ts';

const GENERATED = { ...REFERENCE_DOCS, ...DASHBOARD_FILES, ...CHART_FILES };

test.each(Object.keys(GENERATED))('%s matches the code; `npm run docs` renews it', (path) => {
  expect(readFileSync(path, 'utf8')).toBe(GENERATED[path]);
});

test('every reason is listed under a check', () => {
  const listed = Object.values(CHECK_CATALOG).flatMap(({ reasons }) => reasons);
  expect(REASONS.filter((reason) => !listed.includes(reason))).toEqual([]);
});
