import { describe, expect, test } from 'vitest';
import { alertGroups } from '../../dashboards/rules-file.ts';
import { RUNBOOKS } from '../../model/runbooks.ts';
import { HOUR, parseDuration } from '../../model/time.ts';
import { gpuwarden } from '../support/cli.ts';
import { expectToHold } from '../support/promtool.ts';
import { lacks } from '../support/system-programs.ts';

// Made-up series, each with the value that it keeps. promtool's clock starts at 0.
const GPU = 'uuid="GPU-1", node="n1"';
const OTHER_GPU = 'uuid="GPU-2", node="n1"';
const RESOURCE = 'resource="r1", node="n1"';
const start = (name, labels) => [`${name}_start_timestamp_seconds{${labels}}`, 0];
const flag = (name, labels = '', value = 1) => [`${name}{${labels}}`, value];

const hold = (reason, gpu = GPU) => start('hold', `${gpu}, reason="${reason}", action="Taint"`);
const deferral = (reason, cause, gpu = GPU) =>
  start('deferral', `${gpu}, reason="${reason}", cause="${cause}"`);
const fault = (gpu = GPU) => start('fault', `${gpu}, health="Lost", reason="FellOffBus"`);
const reboot = (gpu = GPU) => start('reboot_request', `${gpu}, state="Open"`);
const lost = (gpu = GPU) => [fault(gpu), hold('FellOffBus', gpu), reboot(gpu)];
const detach = (step) => start('detach', `${RESOURCE}, step="${step}"`);
const attach = (step) => start('attach', `${RESOURCE}, step="${step}"`);
const result = (result) => [
  `active_check_result_timestamp_seconds{check="c", ${GPU}, result="${result}"}`,
  0,
];
const waiting = (cause) => flag('active_check_waiting_gpus', `check="c", cause="${cause}"`, 3);
const open = (scope, health, reason, { node = 'n1', held = false } = {}) =>
  start(
    'open_finding',
    `node="${node}", scope="${scope}", health="${health}", reason="${reason}", held="${held}"`,
  );
const atGate = (state, gpu = GPU) => start('acceptance', `${gpu}, state="${state}"`);
const podWait = (cause, pod = 'p') =>
  start('on_demand_wait', `namespace="ml", pod="${pod}", model="H100", cause="${cause}"`);
const stopped = (cause) => flag('on_demand_stopped', `cause="${cause}"`);
const failing = (check) => flag('check_success', `node="n1", check="${check}"`, 0);

const RACK = ['n1', 'n2', 'n3'].map((node) => open('node', 'Degraded', 'FanFailed', { node }));
const WORN = start('replacement_needed', `${GPU}, reason="RemapFailure"`);
const BLOCKED = start('eviction_blocked', GPU);
const POOL_WAIT = start('pool_wait', `${RESOURCE}, model="H100"`);
const PAUSE = start('pause', 'name="fleet"');
const FABRIC_DOWN = flag('fabric_up', '', 0);
const SILENT = flag('agent_silent', 'node="n1"');
const BLIND = flag('agent_blind', 'node="n1", reason="ProbeHung"');
const COUNT_LOW = start('node_finding', 'node="n1", reason="GpuCountLow"');
const STUCK_POD = start('stuck_pod', 'node="n1", namespace="ml", pod="p", cause="Driver"');
const PLUGIN = start('plugin_restart', GPU);
const ORPHAN = start('orphan', 'node="n1", device="d1"');
const LEMON = flag('lemon_fault_timestamp_seconds', 'node="n1"', 0);
const UNENFORCED = flag('hold_unenforced', `${GPU}, cause="Ignored"`);

// As the controller exports them for a silence of the GPU, or of the node.
const silenced = (reason) => [
  flag('silenced', `${GPU}, reason="${reason}"`),
  flag('silenced', GPU),
];
const nodeSilenced = (reason) => [
  flag('silenced', `node="n1", reason="${reason}"`),
  flag('silenced', 'node="n1"'),
];
const RESOURCE_SILENCED = flag('silenced', RESOURCE);

/** For each alert: what fires it and nothing else, when, a time that is too soon, and what keeps it quiet. */
const CASES = {
  GpuLost: {
    fires: [...lost(), ...lost(OTHER_GPU), BLOCKED, PLUGIN, BLIND, WORN, failing('memory')],
    at: '7h',
    tooSoon: '1m',
    quiet: [...lost(), ...silenced('FellOffBus')],
  },
  Lemon: {
    fires: [LEMON, flag('lemon_fault_timestamp_seconds', GPU, 0), flag('lemon_nodes')],
    at: '35m',
    tooSoon: '25m',
    quiet: [LEMON, flag('silenced', 'node="n1"')],
  },
  NodeNeedsReboot: {
    fires: [GPU, OTHER_GPU]
      .flatMap((gpu) => [hold('NodeRebootRequired', gpu), reboot(gpu)])
      .concat([SILENT]),
    at: '7h',
    tooSoon: '10m',
    quiet: [hold('FatalXid'), reboot(), ...silenced('FatalXid')],
  },
  GpusMissing: {
    fires: [COUNT_LOW],
    at: '20m',
    tooSoon: '10m',
    quiet: [COUNT_LOW, ...nodeSilenced('GpuCountLow')],
  },
  FaultNotHeld: {
    fires: [
      ...[GPU, OTHER_GPU].map((gpu) =>
        start('fault', `${gpu}, health="Faulty", reason="VgpuUnlicensed"`),
      ),
      open('gpu', 'Faulty', 'VgpuUnlicensed'),
    ],
    at: '20m',
    tooSoon: '10m',
    quiet: [
      start('node_finding', 'node="n1", reason="NvSwitchManagerFailed"'),
      ...nodeSilenced('NvSwitchManagerFailed'),
      start('node_finding', 'node="n1", reason="NvSwitchNotice"'),
    ],
  },
  GpuDegraded: {
    fires: [open('gpu', 'Degraded', 'NvLinkDown')],
    at: '20m',
    tooSoon: '10m',
    quiet: [],
  },
  NodeDegraded: {
    fires: [open('node', 'Degraded', 'FanFailed')],
    at: '20m',
    tooSoon: '10m',
    quiet: [],
  },
  NodeHeld: {
    fires: [open('node', 'Faulty', 'DiskFailed', { held: true }), hold('DiskFailed')],
    at: '7h',
    tooSoon: '10m',
    quiet: [hold('DiskFailed'), ...silenced('DiskFailed')],
  },
  CommonCause: {
    fires: RACK,
    labels: { node: undefined },
    at: '20m',
    tooSoon: '5m',
    quiet: [],
  },
  GpuNeedsReplacing: {
    fires: [WORN, hold('RemapFailure'), hold('FatalXid')],
    labels: { uuid: 'GPU-1' },
    at: '7h',
    tooSoon: '10m',
    quiet: [WORN, hold('Detaching')],
  },
  CheckFailing: {
    fires: [failing('fans'), failing('power-supplies')],
    at: '7h',
    tooSoon: '50m',
    quiet: [
      failing('fans'),
      ...nodeSilenced(''),
      flag('check_success', 'node="n2", check="fans"'),
      flag('source_observed', 'node="n2", collector="ipmi"', 0),
      flag('check_success', 'node="n3", check="memory"', 0),
      start('node_finding', 'node="n3", reason="DriverUpgrade"'),
    ],
  },
  GpuHeldTooLong: {
    fires: [hold('RemapPending'), hold('UncorrectableEcc'), hold('RemapPending', OTHER_GPU)],
    at: '7h',
    tooSoon: '5h',
    quiet: [hold('RemapPending'), ...silenced('RemapPending'), hold('Maintenance', OTHER_GPU)],
  },
  DrainBlocked: {
    fires: [hold('RemapFailure'), WORN, BLOCKED],
    at: '7h',
    tooSoon: '25m',
    quiet: [hold('Maintenance'), BLOCKED, ...silenced('Maintenance')],
  },
  RepeatOffender: {
    fires: [hold('FatalXid'), hold('RepeatOffender'), result('fail')],
    labels: { uuid: 'GPU-1' },
    at: '7h',
    tooSoon: '2m',
    quiet: [hold('RepeatOffender'), ...silenced('RepeatOffender')],
  },
  BrakeBiting: {
    fires: [
      fault(),
      deferral('FellOffBus', 'Budget'),
      deferral('FatalXid', 'EvictionRate', 'uuid="GPU-9", node="n9"'),
    ],
    labels: { node: undefined },
    at: '10m',
    tooSoon: '1m',
    quiet: [
      deferral('FatalXid', 'ObserveMode', OTHER_GPU),
      deferral('FatalXid', 'Budget'),
      ...silenced('FatalXid'),
    ],
  },
  TaintsNotEnforced: {
    fires: [hold('FatalXid'), UNENFORCED],
    labels: { node: undefined },
    at: '10m',
    tooSoon: '3m',
    quiet: [UNENFORCED, ...silenced('FatalXid')],
  },
  PodStuck: {
    fires: [STUCK_POD],
    at: '15m',
    tooSoon: '5m',
    quiet: [STUCK_POD, ...silenced('PrepareBlocked')],
  },
  StaleEviction: {
    fires: [hold('StaleEviction')],
    labels: { uuid: 'GPU-1' },
    at: '7h',
    tooSoon: '30s',
    quiet: [deferral('StaleEviction', 'Silenced'), ...silenced('StaleEviction')],
  },
  PluginRestartWaiting: {
    fires: [PLUGIN],
    at: '40m',
    tooSoon: '20m',
    quiet: [PLUGIN, ...nodeSilenced('')],
  },
  DetachStuck: {
    fires: [detach('WaitForHolders'), hold('Detaching'), BLOCKED],
    labels: { step: 'WaitForHolders' },
    at: '7h',
    tooSoon: '14m',
    quiet: [detach('WaitForHolders'), RESOURCE_SILENCED],
  },
  AttachStuck: {
    fires: [attach('WaitForHost'), hold('Attaching')],
    labels: { step: 'WaitForHost' },
    at: '7h',
    tooSoon: '14m',
    quiet: [attach('Check'), RESOURCE_SILENCED],
  },
  FabricManagerDown: {
    fires: [
      FABRIC_DOWN,
      attach('AttachOnFabric'),
      detach('WaitForFabric'),
      POOL_WAIT,
      podWait('FabricDown'),
      stopped('FabricDown'),
    ],
    labels: { node: undefined },
    at: '1h',
    tooSoon: '3m',
    quiet: [flag('fabric_up')],
  },
  PoolEmpty: {
    fires: [
      POOL_WAIT,
      podWait('PoolEmpty'),
      attach('AttachOnFabric'),
      start('detach', 'resource="r2", node="n1", step="WaitForReplacement"'),
    ],
    labels: { node: undefined },
    at: '1h',
    tooSoon: '4m',
    quiet: [POOL_WAIT, RESOURCE_SILENCED],
  },
  OrphanDevice: { fires: [ORPHAN], at: '1h', tooSoon: '20m', quiet: [ORPHAN, ...nodeSilenced('')] },
  PodWaitsForGpu: {
    fires: [podWait('PoolEmpty'), podWait('PoolEmpty', 'q')],
    labels: { node: undefined },
    at: '20m',
    tooSoon: '14m',
    quiet: ['Attaching', 'TooManyGpus', 'NotTaken', 'ObserveMode'].map((cause, n) =>
      podWait(cause, n),
    ),
  },
  OnDemandStopped: {
    fires: [stopped('GateOff'), podWait('GateOff')],
    labels: { node: undefined },
    at: '20m',
    tooSoon: '9m',
    quiet: [stopped('ObserveMode')],
  },
  ActiveCheckFailing: {
    fires: [result('fail'), hold('ActiveCheckFailed')],
    labels: { node: undefined },
    at: '7h',
    tooSoon: '50m',
    quiet: [
      result('error'),
      ...silenced('ActiveCheckFailed'),
      flag('active_check_ready', 'check="c"'),
    ],
  },
  ActiveCheckOverdue: {
    fires: [waiting('NodeClosed'), ['active_check_last_run_timestamp_seconds{check="c"}', 0]],
    labels: { node: undefined },
    at: '25h',
    tooSoon: '20h',
    quiet: [waiting('Suspended')],
  },
  AcceptanceStuck: {
    fires: [atGate('NodeClosed'), hold('Acceptance')],
    at: '7h',
    tooSoon: '110m',
    quiet: [atGate('Running'), hold('Acceptance'), atGate('MaxConcurrentRuns', OTHER_GPU)],
  },
  AgentSilent: {
    fires: [SILENT, detach('WaitForAgent'), hold('FatalXid')],
    at: '7h',
    tooSoon: '10m',
    quiet: [SILENT, ...nodeSilenced('AgentSilent')],
  },
  AgentBlind: {
    fires: [
      BLIND,
      failing('memory'),
      flag('agent_blind', 'node="n1", reason="KernelLogUnreadable"'),
      hold('FatalXid'),
    ],
    at: '7h',
    tooSoon: '10m',
    quiet: [BLIND, ...nodeSilenced('ProbeHung')],
  },
  PausedTooLong: {
    fires: [
      PAUSE,
      attach('AttachOnFabric'),
      hold('FatalXid'),
      podWait('Paused'),
      stopped('Paused'),
    ],
    labels: { node: undefined },
    at: '7h',
    tooSoon: '3h',
    quiet: [],
  },
  ObjectUnreadable: {
    fires: [flag('unreadable_object', 'kind="Gpu", name="gpu-1"')],
    labels: { node: undefined },
    at: '10m',
    tooSoon: '3m',
    quiet: [],
  },
  CacheStale: {
    fires: [
      flag('leader', 'instance="a"'),
      flag('cache_fresh', 'instance="a", resource="events"', 0),
    ],
    labels: { node: undefined },
    at: '20m',
    tooSoon: '10m',
    quiet: [
      flag('leader', 'instance="b"', 0),
      flag('cache_fresh', 'instance="b", resource="events"', 0),
    ],
  },
  NoLeader: {
    fires: [
      flag('leader', 'instance="a"'),
      flag('cache_fresh', 'instance="a", resource="nodes"', 0),
      flag('cache_fresh', 'instance="a", resource="events"', 0),
    ],
    labels: { node: undefined },
    at: '20m',
    tooSoon: '3m',
    quiet: [
      flag('leader', 'instance="b"', 0),
      flag('cache_fresh', 'instance="b", resource="nodes"', 0),
    ],
  },
};

const FLEET = flag('gpus', 'health="Healthy"', 8);
const inputOf = (series) =>
  series.map(([name, value]) => ({ series: `gpuwarden_${name}`, values: `${value}+0x1600` }));

/** As Prometheus stores a series when the target's labels win. */
function overridden([name, value]) {
  // An agent's series has only its target's node.
  if (/^(check_success|source_observed)/.test(name)) return [name, value];
  const target = 'namespace="gpuwarden", pod="controller-0", node="control-plane"';
  const renamed = name.replace(/\b(node|namespace|pod)=/g, 'exported_$1=');
  return [renamed.replace('{', `{${target}, `), value];
}

const SCRAPES = [
  ['honoured', (series) => series],
  ['overridden', overridden],
];

/** promtool evaluates every rule at each step, and the series do not change. */
const stepUntil = (time) => (parseDuration(time) > 2 * HOUR ? '30m' : '1m');

/** Every alert that fires at that time, so that a second page for the same cause fails the test. */
function firing(at, labels = undefined) {
  const pairs = Object.entries(labels ?? {}).filter(([, value]) => value);
  return {
    expr: 'count by (alertname, node, uuid, step) (ALERTS{alertstate="firing"})',
    eval_time: at,
    exp_samples: labels
      ? [{ labels: `{${pairs.map(([key, value]) => `${key}="${value}"`)}}`, value: 1 }]
      : [],
  };
}

test('each alert has a runbook and its cases', () => {
  const names = Object.values(alertGroups()).flatMap((alerts) => alerts.map(({ name }) => name));
  expect(Object.keys(RUNBOOKS).sort()).toEqual(names.sort());
  expect(
    Object.keys(CASES)
      .map((name) => `Gpuwarden${name}`)
      .sort(),
  ).toEqual(names);
});

test('`alerts` puts the given address into the links, and refuses what is no address', async () => {
  const { stdout } = await gpuwarden(['alerts', '--status-url', 'https://ops.example.com/gpus/']);
  expect(stdout).toContain('runbook_url: https://ops.example.com/gpus/runbooks/GpuwardenGpuLost');
  expect(await gpuwarden(['alerts', '--status-url', 'ops:8080'])).toMatchObject({
    exitCode: 2,
    stdout: '',
  });
});

describe.skipIf(lacks(['promtool']))('promtool test rules', () => {
  test.each(Object.entries(CASES))(
    '%s fires alone, not too soon, and can stay quiet',
    async (name, { fires, labels, at, tooSoon, quiet }) => {
      const alert = { alertname: `Gpuwarden${name}`, node: 'n1', ...labels };
      const early = {
        input_series: inputOf([FLEET, ...fires]),
        promql_expr_test: [firing(tooSoon)],
      };
      await expectToHold([{ name: 'too soon', ...early }], stepUntil(tooSoon));
      const cases = SCRAPES.flatMap(([labels, stored]) => [
        {
          name: `fires, labels ${labels}`,
          input_series: inputOf([FLEET, ...fires].map(stored)),
          promql_expr_test: [firing(at, alert)],
        },
        {
          name: `quiet, labels ${labels}`,
          input_series: inputOf([FLEET, ...quiet].map(stored)),
          promql_expr_test: [firing(at)],
        },
      ]);
      await expectToHold(cases, stepUntil(at));
    },
  );

  test('so do a controller that is gone, a refused check, and a detach that the fabric has no part in', () =>
    expectToHold([
      { input_series: [], promql_expr_test: [firing('10m', { alertname: 'GpuwardenNoLeader' })] },
      {
        input_series: inputOf([FLEET, flag('active_check_ready', 'check="c"', 0)]),
        promql_expr_test: [firing('2h', { alertname: 'GpuwardenActiveCheckFailing' })],
      },
      {
        input_series: inputOf([FLEET, PAUSE, detach('WaitForHolders')]),
        promql_expr_test: [
          firing('1h', { alertname: 'GpuwardenDetachStuck', node: 'n1', step: 'WaitForHolders' }),
        ],
      },
    ]));

  test('standalone agents need no controller, and hide the loss of none', () =>
    expectToHold([
      { input_series: inputOf([flag('standalone')]), promql_expr_test: [firing('10m')] },
      {
        input_series: inputOf([flag('standalone'), flag('cache_fresh', 'resource="nodes"')]),
        promql_expr_test: [firing('10m', { alertname: 'GpuwardenNoLeader' })],
      },
    ]));

  test.each(SCRAPES)(
    'with labels %s, a pod is named between two tries, until it is served',
    (_, stored) => {
      const during = (cause, values) => ({
        series: `gpuwarden_${stored(podWait(cause))[0]}`,
        values,
      });
      const exp_alerts = [
        {
          exp_labels: { model: 'H100', cause: 'AttachFailed', severity: 'warning' },
          exp_annotations: {
            summary: 'Pods get no GPU from the pool.',
            description:
              '1 pods wait for H100 (AttachFailed). Run `gpuwarden explain` on one of the oldest: ml/p ',
            runbook_url: 'http://localhost:8080/runbooks/GpuwardenPodWaitsForGpu',
          },
        },
      ];
      const alertname = 'GpuwardenPodWaitsForGpu';
      return expectToHold([
        {
          input_series: [
            during('AttachFailed', '0x9 stale 0x7 stale'),
            during('Attaching', '_x10 0 stale _x7 0 0 stale'),
          ],
          alert_rule_test: [
            { eval_time: '20m', alertname, exp_alerts },
            { eval_time: '21m', alertname, exp_alerts: [] },
          ],
        },
      ]);
    },
  );

  test.each(SCRAPES)('with labels %s, an alert names the stuck pod and its node', (_, stored) => {
    const alertOn = (node, pod) => ({
      exp_labels: { node, cause: 'Driver', severity: 'warning' },
      exp_annotations: {
        summary: "A pod's GPU cannot be prepared.",
        description: `${pod} cannot start on ${node} (Driver). Run \`gpuwarden explain ${node}\`.`,
        status_url: `http://localhost:8080/explain/node/${node}`,
        runbook_url: 'http://localhost:8080/runbooks/GpuwardenPodStuck',
      },
    });
    // On the node that the controller runs on.
    const other = start(
      'stuck_pod',
      'node="control-plane", namespace="web", pod="q", cause="Driver"',
    );
    const exp_alerts = [alertOn('n1', 'ml/p'), alertOn('control-plane', 'web/q')];
    return expectToHold([
      {
        input_series: inputOf([FLEET, STUCK_POD, other].map(stored)),
        alert_rule_test: [{ eval_time: '15m', alertname: 'GpuwardenPodStuck', exp_alerts }],
      },
    ]);
  });

  test.each(SCRAPES)(
    'with labels %s, an alert names its GPU, a command and its links',
    (_, stored) => {
      const exp_annotations = {
        summary: 'A GPU is lost.',
        description: 'n1 has lost GPU-1 (1 in all). Run `gpuwarden explain n1`.',
        status_url: 'http://localhost:8080/explain/node/n1',
        runbook_url: 'http://localhost:8080/runbooks/GpuwardenGpuLost',
      };
      const exp_alerts = [{ exp_labels: { node: 'n1', severity: 'critical' }, exp_annotations }];
      return expectToHold([
        {
          input_series: inputOf([FLEET, ...lost()].map(stored)),
          alert_rule_test: [{ eval_time: '5m', alertname: 'GpuwardenGpuLost', exp_alerts }],
        },
      ]);
    },
  );
});
