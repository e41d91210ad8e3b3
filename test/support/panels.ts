import { readdirSync, readFileSync } from 'node:fs';

const FOLDER = 'dashboards/grafana';

/** As they are committed. */
export const DASHBOARDS = readdirSync(FOLDER)
  .filter((name) => name.endsWith('.json'))
  .map((name) => JSON.parse(readFileSync(`${FOLDER}/${name}`, 'utf8')));

/** Runs every query as Grafana would, and names each that gives an error or nothing to draw. */
export async function findEmptyPanels(prometheus) {
  const ask = async (path, parameters) =>
    (await fetch(`${prometheus}/api/v1/${path}?${new URLSearchParams(parameters)}`)).json();
  const problems = [];
  for (const { title, templating, panels } of DASHBOARDS) {
    const values = { __range: '10m', __rate_interval: '15s' };
    const fill = (text) => text.replace(/\$(\w+)/g, (_, name) => values[name]);
    for (const { name, query, allValue } of templating.list.filter(
      ({ type }) => type === 'query',
    )) {
      const [, selector, label] = /^label_values\((.*), (\w+)\)$/.exec(query);
      const { data } = await ask(`label/${label}/values`, { 'match[]': fill(selector) });
      if (!data?.length) problems.push(`${title}: the variable ${name} has no value`);
      values[name] = allValue ?? data?.[0];
    }
    for (const panel of panels.filter(({ type }) => type !== 'row')) {
      for (const { expr, instant } of panel.targets) {
        const end = Date.now() / 1000;
        const reply = await (instant
          ? ask('query', { query: fill(expr) })
          : ask('query_range', { query: fill(expr), start: end - 600, end, step: 1 }));
        const points = reply.data?.result.flatMap(({ value, values }) => values ?? [value]) ?? [];
        if (!points.some(([, value]) => Number.isFinite(Number(value))))
          problems.push(`${title} / ${panel.title}: ${reply.error ?? 'no data'} for ${expr}`);
      }
    }
  }
  return problems;
}
