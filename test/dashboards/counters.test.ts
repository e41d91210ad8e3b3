import { readFileSync } from 'node:fs';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { scratchFile } from '../support/cli.ts';
import { DASHBOARDS } from '../support/panels.ts';
import { lacks } from '../support/system-programs.ts';

const VARIABLES = { __rate_interval: '10m', __range: '10m', node: 'n1', uuid: '.+' };

function queryOf(title, place = 0) {
  const panels = DASHBOARDS.flatMap((dashboard) => dashboard.panels);
  const { expr } = panels.find((panel) => panel.title === title).targets[place];
  return expr.replace(/\$(\w+)/g, (_, name) => VARIABLES[name]);
}

const manual = readFileSync('docs/guides/observability.md', 'utf8');
const [RECENT, COUNT] = [...manual.matchAll(/```promql\n([^`]+)```/g)].map(([, query]) => query);

/** A made-up series with a sample each minute. Each part is [minutes, value]; no value is a gap. */
function samples(name, ...parts) {
  const values = parts.flatMap(([minutes, value]) =>
    Array.from({ length: minutes }, (_, minute) => value ?? (minute === 0 ? 'stale' : '_')),
  );
  return { series: `gpuwarden_${name}`, values: values.join(' ') };
}

/** Each expectation is [query, minute, the rounded sum of what it gives]. */
async function expectSums(input_series, expectations) {
  const promql_expr_test = expectations.map(([query, minute, value]) => ({
    expr: `round(sum(${query})) or vector(0)`,
    eval_time: `${minute}m`,
    exp_samples: [{ labels: '{}', value }],
  }));
  const file = stringify({ tests: [{ interval: '1m', input_series, promql_expr_test }] });
  const options = { all: true, reject: false };
  const { exitCode, all } = await execa('promtool', ['test', 'rules', scratchFile(file)], options);
  expect(exitCode, all).toBe(0);
}

const gpu = (pod) => `node="n1", uuid="GPU-1", instance="${pod}"`;
const scraped = (pod, ...parts) => samples(`gpu_info{${gpu(pod)}}`, ...parts);
const total = (pod, ...parts) => samples(`gpu_xid_total{${gpu(pod)}, code="13"}`, ...parts);
const logged = (pod, ...parts) =>
  samples(
    `gpu_xid_timestamp_seconds{${gpu(pod)}, code="13"}`,
    ...parts.map(([minutes, at]) => [minutes, at && at * 60]),
  );
/** The same total and time throughout, from minute 1. */
const oldXids = (pod, ...parts) => {
  const holding = (value) => parts.map(([minutes, isUp]) => [minutes, isUp && value]);
  return [scraped(pod, ...parts), total(pod, ...holding(5)), logged(pod, ...holding(1))];
};

describe.skipIf(lacks(['promtool']))('promtool', () => {
  // Each is about minute 30. The numbers are the lines counted, and whether a rule would fire.
  test.each([
    [
      'a first Xid',
      [scraped('a', [60, 1]), total('a', [30], [30, 1]), logged('a', [30], [30, 30])],
      1,
      1,
    ],
    [
      'a first burst',
      [scraped('a', [60, 1]), total('a', [30], [1, 3], [29, 4]), logged('a', [30], [30, 30])],
      4,
      1,
    ],
    [
      'a later Xid',
      [scraped('a', [60, 1]), total('a', [30, 5], [30, 6]), logged('a', [30, 1], [30, 30])],
      1,
      1,
    ],
    [
      'a first Xid in a short gap',
      [scraped('a', [22, 1], [8], [30, 1]), total('a', [30], [30, 1]), logged('a', [30], [30, 29])],
      1,
      1,
    ],
    [
      'a first Xid after the agent restarted',
      [
        scraped('a', [10, 1], [1], [49, 1]),
        total('a', [10, 1], [20], [30, 1]),
        logged('a', [10, 1], [1], [19, 1], [30, 30]),
      ],
      1,
      1,
    ],
    [
      'an Xid from while the agent was replaced',
      [
        scraped('a', [28, 1], [32]),
        scraped('b', [30], [30, 1]),
        total('b', [30], [30, 1]),
        logged('b', [30], [30, 30]),
      ],
      0,
      1,
    ],
    [
      'an Xid in a long gap',
      [scraped('a', [5, 1], [25], [30, 1]), total('a', [30], [30, 1]), logged('a', [30], [30, 29])],
      0,
      1,
    ],
    ['an old total in a new Prometheus', oldXids('a', [30], [30, 1]), 0, 0],
    ['an old total after one failed scrape', oldXids('a', [25, 1], [1], [34, 1]), 0, 0],
    ['an old total after a short gap', oldXids('a', [22, 1], [8], [30, 1]), 0, 0],
    ['an old total after a long gap', oldXids('a', [5, 1], [25], [30, 1]), 0, 0],
    [
      'an old total in a new pod',
      [...oldXids('a', [29, 1], [31]), ...oldXids('b', [30], [30, 1])],
      0,
      0,
    ],
  ])('%s', (_, series, lines, fires) =>
    expectSums(series, [
      ...[queryOf('New Xids'), COUNT].flatMap((query) => [
        [query, 29, 0],
        [query, 31, lines],
        [query, 35, lines],
        [query, 45, 0],
      ]),
      [`count(${RECENT})`, 35, fires],
      [`count(${RECENT})`, 45, 0],
    ]),
  );

  const leader = (pod, ...parts) => samples(`gpus{instance="${pod}", health="Healthy"}`, ...parts);

  test.each([
    ['Holds and evictions', 0, 'holds_total', 'reason="XidWarning"'],
    ['Holds and evictions', 1, 'evictions_total', 'action="Drain"'],
    ['GPU time lost', 0, 'gpu_lost_seconds_total', 'reason="XidWarning"'],
    ['Errors', 0, 'fabric_request_errors_total', 'kind="read", cause="NoReply"'],
    ['Token renewals', 0, 'fabric_token_renewals_total', ''],
  ])(
    '"%s" %i counts what a series is born with, unless that may be old',
    async (title, place, name, labels) => {
      const counter = (pod, ...parts) => samples(`${name}{instance="${pod}", ${labels}}`, ...parts);
      const expectRise = (series, value) =>
        expectSums(series, [
          [queryOf(title, place), 35, value],
          [queryOf(title, place), 45, 0],
        ]);
      const born = counter('b', [30], [30, 2]);
      await expectRise([leader('b', [60, 1]), born], 2);
      await expectRise(
        [leader('a', [28, 1], [32]), counter('a', [28, 7], [32]), leader('b', [30], [30, 1]), born],
        2,
      );
      await expectRise([leader('b', [30], [30, 1]), born], 0);
      for (const gap of [1, 8, 25]) {
        const around = (value) => [[30 - gap, value], [gap], [30, value]];
        await expectRise([leader('b', ...around(1)), counter('b', ...around(7))], 0);
      }
    },
  );

  test("a new leader's first taint has its time shown", () => {
    const bucket = (bound, count) =>
      samples(`fault_to_taint_seconds_bucket{instance="b", le="${bound}"}`, [30], [30, count]);
    const series = [leader('a', [28, 1], [32]), bucket(5, 0), bucket(15, 1), bucket('+Inf', 1)];
    return expectSums(series, [[queryOf('Fault to taint'), 35, 10]]);
  });
});
