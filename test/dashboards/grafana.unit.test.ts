import { expect, test } from 'vitest';
import { series } from '../../dashboards/promql.ts';
import { DASHBOARDS } from '../support/panels.ts';

// The demo's test runs their queries.
test.each(DASHBOARDS)(
  '$title imports as it is, with a data source variable, units and links',
  (dashboard) => {
    const { id, __inputs, tags, links, templating, panels } = dashboard;
    expect([id, __inputs]).toEqual([undefined, undefined]);
    expect(templating.list[0]).toMatchObject({ type: 'datasource', name: 'datasource' });
    expect(links).toMatchObject([{ type: 'dashboards', tags, includeVars: true }]);
    expect(new Set(panels.map(({ id }) => id)).size).toBe(panels.length);
    for (const panel of panels.filter(({ type }) => type !== 'row')) {
      expect(panel.datasource.uid).toBe('${datasource}');
      expect(JSON.stringify(panel.fieldConfig)).toContain('"unit"');
      expect(panel.gridPos.x + panel.gridPos.w).toBeLessThanOrEqual(24);
    }
    const targets = [...JSON.stringify(dashboard).matchAll(/\/d\/([\w-]+)/g)].map(([, uid]) => uid);
    expect(DASHBOARDS.map(({ uid }) => uid)).toEqual(expect.arrayContaining(targets));
  },
);

test('a query cannot name a metric that is not exported', () => {
  expect(() => series('gpu_temperature')).toThrow('not among');
});
