// From made-up findings, through the real policy and metrics, to the alerts that promtool fires.
import { describe, test } from 'vitest';
import { FINDING_METRICS } from '../../exporter/finding-metrics.ts';
import { HOLD_METRICS } from '../../exporter/hold-metrics.ts';
import { faultOf, openFindingsOn } from '../../model/open-findings.ts';
import { POLICY_TABLE, REASONS } from '../../model/reasons.ts';
import { isoTime, MINUTE } from '../../model/time.ts';
import { finding, MadeUpNode, START } from '../reconciler/policy/made-up-node.ts';
import { expectToHold } from '../support/promtool.ts';
import { lacks } from '../support/system-programs.ts';

const NOBODY = { isSilenced: () => false, isAcknowledged: () => false };

/** What the controller exports for such a node. `at` is in minutes, as promtool's clock starts at 0. */
function seriesOf({ name = 'n1', at = 0, onNode = [], onGpus = [], gpus = 2, ...rest }) {
  const node = new MadeUpNode(gpus);
  const { policy, mode = 'enforce', profile = 'default', held = 0, heldNodes = 0 } = rest;
  node.fleet.heldNodes = heldNodes;
  node.flags = { mode, profile, policy: JSON.stringify({ reasons: policy }) };
  node.fleet.held = { Hardware: held };
  const found = (reason) => finding(reason, { since: isoTime(START + at * MINUTE) });
  node.nodeFindings = onNode.map(found);
  const places = [...Array(gpus).keys()];
  for (const place of places) node.gpu(place).findings = onGpus.map(found);
  node.plan();
  if (rest.isOver) {
    node.nodeFindings = [];
    node.plan();
  }
  const statuses = places.map((place) => ({
    ...node.status(place),
    node: name,
    uuid: `${name}-${place}`,
  }));
  const snapshot = {
    heldOrDeferred: statuses,
    faults: statuses.flatMap((status) => faultOf(status, NOBODY) ?? []),
    nodeFindings: node.nodeFindings.map(({ reason, since }) => ({ node: name, reason, since })),
    ...openFindingsOn(name, node.nodeFindings, statuses, NOBODY),
  };
  return [...FINDING_METRICS, ...HOLD_METRICS].flatMap((metric) =>
    metric.samples(snapshot).map(({ labels, value }) => {
      const pairs = Object.entries(labels).map(([key, text]) => `${key}="${text}"`);
      return { series: `gpuwarden_${metric.name}{${pairs}}`, value: value - START / 1000, at };
    }),
  );
}

/** Every alert that has fired in these hours, with how many there were of it. */
function history(name, series, expected, stepMinutes, hours = 7) {
  const all = [{ series: 'gpuwarden_gpus', value: 8 }, ...series];
  const fired = 'max_over_time(ALERTS{alertstate="firing"}[8h])';
  const samples = Object.entries(expected).map(([alert, value]) => ({
    labels: `{alertname="Gpuwarden${alert}"}`,
    value,
  }));
  return {
    name,
    interval: `${stepMinutes}m`,
    input_series: all.map(({ series, value, at = 0 }) => ({
      series,
      values: `${'_ '.repeat(at / stepMinutes)}${value}+0x${(hours * 60) / stepMinutes}`,
    })),
    promql_expr_test: [
      { expr: `count by (alertname) (${fired})`, eval_time: `${hours}h`, exp_samples: samples },
    ],
  };
}

/** The same histories as clusters of one Prometheus, since promtool starts a database for each. */
function sideBySide(histories) {
  const inCluster = (text, name) =>
    text.replace(/\{|$/, (brace) => `{cluster="${name}"${brace ? ',' : '}'}`);
  const [
    {
      interval,
      promql_expr_test: [first],
    },
  ] = histories;
  const input_series = histories.flatMap(({ name, input_series: all }) =>
    all.map(({ series, values }) => ({ series: inCluster(series, name), values })),
  );
  const exp_samples = histories.flatMap(({ name, promql_expr_test: [one] }) =>
    one.exp_samples.map(({ labels, value }) => ({ labels: inCluster(labels, name), value })),
  );
  const expr = first.expr.replace('(alertname)', '(cluster, alertname)');
  return { interval, input_series, promql_expr_test: [{ ...first, expr, exp_samples }] };
}

const expectAlerts = (nodes, expected, hours = 2) =>
  expectToHold(
    [history('nodes', nodes.flatMap(seriesOf), expected, 1, hours)],
    hours > 2 ? '5m' : '2m',
  );

/** These come with a series from another source, which has the alert. */
const TESTED = {
  alert: 'ActiveCheckFailing',
  series: 'gpuwarden_active_check_result_timestamp_seconds{check="c",uuid="n1-0",result="fail"}',
};
const STUCK = {
  alert: 'PodStuck',
  series: 'gpuwarden_stuck_pod_start_timestamp_seconds{node="n1",pod="p",cause="Device"}',
};

function expectedFor(reason, scope, isHeld) {
  const { health, remedy } = POLICY_TABLE[reason];
  if (reason === 'GpuCountLow' && !isHeld) return { alert: 'GpusMissing' };
  if (reason === 'ActiveCheckFailed' || reason === 'NodeTestFailed') return TESTED;
  if (reason === 'PrepareFailed' && !isHeld) return STUCK;
  if (remedy === 'Replace' && scope === 'gpu') return { alert: 'GpuNeedsReplacing' };
  if (isHeld && remedy === 'Reboot') return { alert: 'NodeNeedsReboot' };
  const hasOwnAlert = ['GpuCountLow', 'PrepareFailed'].includes(reason);
  if (isHeld) return { alert: scope === 'node' && !hasOwnAlert ? 'NodeHeld' : 'GpuHeldTooLong' };
  if (health === 'Faulty') return { alert: 'FaultNotHeld' };
  return { alert: scope === 'gpu' ? 'GpuDegraded' : 'NodeDegraded' };
}

const BAD = REASONS.filter((reason) =>
  ['Degraded', 'Faulty'].includes(POLICY_TABLE[reason].health),
);

describe.skipIf(lacks(['promtool']))('promtool test rules', () => {
  test.each(
    ['gpu', 'node'].flatMap((scope) =>
      ['the default policy', 'observe mode', 'Drain'].map((setting) => [scope, setting]),
    ),
  )('each Degraded or Faulty reason on a %s fires one alert, under %s', (scope, setting) => {
    const cases = BAD.filter((reason) => reason !== 'GpuCountLow' || scope === 'node').map(
      (reason) => {
        const policy = setting === 'Drain' ? { [reason]: 'Drain' } : undefined;
        const mode = setting === 'observe mode' ? 'observe' : 'enforce';
        const action = policy?.[reason] ?? POLICY_TABLE[reason].action;
        const isHeld = mode === 'enforce' && action !== 'Observe';
        const { alert, series } = expectedFor(reason, scope, isHeld);
        const where = scope === 'gpu' ? 'onGpus' : 'onNode';
        // A node has this one only because its GPUs ask for it.
        const onGpus = reason === 'NodeRebootRequired' ? ['RebootRequired'] : [];
        const own = seriesOf({ onGpus, [where]: [reason], gpus: 1, mode, policy });
        return history(reason, series ? [...own, { series, value: 0 }] : own, { [alert]: 1 }, 30);
      },
    );
    return expectToHold([sideBySide(cases)], '30m');
  });

  const HOT = ['ThermalSlowdown', 'HighTemperature', 'Straggler'];
  const rack = (first, more = {}) =>
    [0, 1, 3, 5, 7, 9, 11, 13, 15].map((delay, place) => ({
      ...{ name: `n${place}`, at: first + delay, gpus: 8 },
      ...{ onNode: ['FanFailed'], onGpus: HOT, ...more },
    }));

  test.each([0, 10, 20, 29])(
    'nine servers that lose fans from minute %i on, with 72 hot GPUs, are one page',
    (first) => expectAlerts(rack(first), { CommonCause: 1 }),
  );

  test('so are they if the policy holds them, and if the budget cannot', async () => {
    const policy = { FanFailed: 'Drain' };
    await expectAlerts(rack(0, { policy }), { CommonCause: 1 }, 7);
    const [first, ...others] = rack(0, { policy });
    await expectAlerts(
      [first, ...others.map((node) => ({ ...node, held: 8 }))],
      {
        BrakeBiting: 1,
      },
      7,
    );
  });

  test('so is a hot aisle, where no fan has failed', () =>
    expectAlerts(rack(0, { onNode: [] }), { CommonCause: 1 }));

  test('under the training profile a dead switch is one alert, within the budget or past it', async () => {
    const behindSwitch = rack(0, {
      profile: 'training',
      onNode: ['InfinibandPortDown'],
      onGpus: [],
    });
    await expectAlerts(behindSwitch, { CommonCause: 1 }, 7);
    const pastBudget = behindSwitch.map((node, place) => ({ ...node, heldNodes: place }));
    await expectAlerts(pastBudget, { BrakeBiting: 1 }, 7);
  });

  test('a node that the profile holds is one alert, and none once it reads well', () => {
    const nodeWith = (more) => seriesOf({ profile: 'training', ...more });
    const cases = [
      history('fan', nodeWith({ onNode: ['FanFailed'], onGpus: HOT }), { NodeHeld: 1 }, 30),
      history('link', nodeWith({ onGpus: ['PcieLinkNarrow'] }), { NodeHeld: 1 }, 30),
      history('recovering', nodeWith({ onNode: ['FanFailed'], isOver: true }), {}, 30),
    ];
    return expectToHold(cases, '30m');
  });

  test('one failed fan is one alert, however many GPUs it heats', () =>
    expectAlerts(rack(0).slice(0, 1), { NodeDegraded: 1 }));

  test('two servers are no rack, held or not', async () => {
    await expectAlerts(rack(0).slice(0, 2), { NodeDegraded: 2 });
    await expectAlerts(rack(0, { policy: { FanFailed: 'Drain' } }).slice(0, 2), { NodeHeld: 2 }, 7);
  });

  test('faults that began hours apart share no cause, and a rack hides none of them', () => {
    const apart = [60, 120, 180].map((at) => ({ name: `at-${at}`, at, onNode: ['FanFailed'] }));
    return expectAlerts([...rack(0), ...apart], { CommonCause: 1, NodeDegraded: 3 }, 4);
  });

  test('GPUs that are being repaired, or are worn, make no page about a rack', async () => {
    const three = (onGpus) => rack(0, { onNode: [], onGpus, gpus: 1 }).slice(0, 3);
    await expectAlerts(three(['RemapPending']), { GpuHeldTooLong: 3 }, 7);
    await expectAlerts(three(['MemoryWear']), { GpuDegraded: 3 });
  });
});
