import { describe, expect, test } from 'vitest';
import { POLICY_TABLE, REASONS } from '../../../model/reasons.ts';
import { DAY, HOUR, isoTime, MINUTE } from '../../../model/time.ts';
import { faultOf } from '../../../reconciler/fabric/swap/faults.ts';
import { findObstacle } from '../../../reconciler/node/repair/restart-plugin.ts';
import { callsForReset } from '../../../reconciler/policy/plan-node.ts';
import { NVIDIA_PROFILE } from '../../../vendors/nvidia/profile.ts';
import { finding, MadeUpNode, START, xid } from './made-up-node.ts';

function trainingNode(flags = {}) {
  const node = new MadeUpNode();
  node.flags = { profile: 'training', ...flags };
  node.plan();
  return node;
}

const both = (text) => [text, text];
const IN_SERVICE = both('in service');
const isWhole = (node) => [0, 1].some((gpu) => node.status(gpu).holds.some((h) => h.wholeNode));

function planAfter(node, ms) {
  node.now += ms;
  return node.plan();
}

/** How long the node stays out after a fan has failed and come back. */
function recoveryMinutes(node) {
  node.nodeFindings = [finding('FanFailed', { since: isoTime(node.now) })];
  node.plan();
  node.nodeFindings = [];
  node.plan();
  const { since, until } = node.status().holds[0].recovery;
  expect(planAfter(node, Date.parse(until) - node.now)).toEqual(IN_SERVICE);
  return (Date.parse(until) - Date.parse(since)) / MINUTE;
}

const OBSERVED = REASONS.filter((reason) => POLICY_TABLE[reason].action === 'Observe');
const HELD = OBSERVED.filter((reason) => POLICY_TABLE[reason].holdsInTraining);

describe('what holds a node', () => {
  test('is all that slows or endangers a job, and nothing that means "cannot tell"', () => {
    expect(HELD).toEqual(
      expect.arrayContaining([
        ...['NvLinkDown', 'InfinibandPortDown', 'RoceGidMissing', 'PcieLinkNarrow'],
        ...['ClockSlowdown', 'ThermalSlowdown', 'Straggler', 'FanFailed', 'PowerSupplyFailed'],
        ...['MachineCheck', 'NetworkAdapterLost', 'FilesystemReadOnly'],
      ]),
    );
    const marked = REASONS.filter((reason) => POLICY_TABLE[reason].holdsInTraining);
    expect(marked).toEqual(HELD);
    expect([...new Set(HELD.map((reason) => POLICY_TABLE[reason].health))].sort()).toEqual([
      'Degraded',
      'Faulty',
    ]);
  });

  test.each(HELD)('%s takes the node, and evicts, resets and reboots nothing', (reason) => {
    for (const scope of ['gpu', 'node']) {
      const node = trainingNode();
      node.gpu().pods = ['train'];
      if (scope === 'gpu') node.gpu().findings = [finding(reason)];
      else node.nodeFindings = [finding(reason)];
      expect(node.plan()[0]).toBe(`Taint ${reason}`);
      const { holds, rebootRequest, faultTimes } = node.status();
      expect([isWhole(node), callsForReset(holds)]).toEqual([true, false]);
      expect([rebootRequest, faultTimes]).toEqual([undefined, []]);
    }
  });

  test.each(OBSERVED.filter((reason) => !HELD.includes(reason)))('%s does not', (reason) => {
    const node = trainingNode();
    node.gpu().findings = [finding(reason)];
    node.nodeFindings = [finding(reason)];
    expect(node.plan()).toEqual(IN_SERVICE);
  });

  test.each(REASONS.filter((reason) => !OBSERVED.includes(reason)))(
    '%s evicts as it does without the profile',
    (reason) => {
      const [usual, training] = [new MadeUpNode(), trainingNode()].map((node) => {
        for (const gpu of [0, 1]) node.gpu(gpu).pods = ['train'];
        node.gpu().findings = [finding(reason, { since: isoTime(START - HOUR) })];
        return { decisions: node.plan(), isWhole: isWhole(node) };
      });
      expect(training.decisions).toEqual(usual.decisions);
      expect([usual.isWhole, training.isWhole]).toEqual([
        false,
        usual.decisions[0] !== 'in service',
      ]);
    },
  );

  test("a person's drain of one GPU takes the node, even past the budget", () => {
    const node = trainingNode();
    node.fleet.heldNodes = 1;
    node.gpu().spec.maintenance = { reason: 'new cable' };
    expect([node.plan(), isWhole(node)]).toEqual([['Drain Maintenance', 'in service'], true]);
    node.gpu().spec.maintenance = undefined;
    expect(node.plan()).toEqual(IN_SERVICE);
  });

  test.each([
    ['Observe', IN_SERVICE],
    ['Drain', both('Drain FanFailed')],
  ])('the policy %s wins over the profile', (action, expected) => {
    const node = trainingNode({ policy: `{reasons: {FanFailed: ${action}}}` });
    node.nodeFindings = [finding('FanFailed')];
    expect(node.plan()).toEqual(expected);
  });

  test('a cause holds for its symptoms, with no gap if they came first', () => {
    const node = trainingNode();
    node.gpu().findings = [finding('ThermalSlowdown'), finding('Straggler')];
    expect(node.plan()).toEqual(['Taint ThermalSlowdown', 'in service']);
    node.nodeFindings = [finding('FanFailed')];
    node.facts.isPaused = true;
    node.plan();
    expect([node.plan()[0], isWhole(node)]).toEqual([
      'Taint ThermalSlowdown, Taint deferred for Paused',
      true,
    ]);
    node.facts.isPaused = false;
    node.plan();
    expect(node.plan()).toEqual(both('Taint FanFailed'));
  });

  test("a lost GPU's neighbours are not blamed for their links", () => {
    const node = trainingNode();
    node.gpu(0).findings = [finding('FellOffBus')];
    node.gpu(1).findings = [finding('NvLinkDown')];
    node.nodeFindings = [finding('GpuCountLow')];
    expect([node.plan(), isWhole(node)]).toEqual([['ForceEvict FellOffBus', 'in service'], true]);
  });

  test.each([
    ['ObserveMode', { flags: { mode: 'observe' } }],
    ['TaintingOff', { flags: { tainting: 'none' } }],
    ['Paused', { facts: { isPaused: true } }],
    ['Silenced', { facts: { silences: [{ spec: { reason: 'FanFailed' } }] } }],
  ])('%s defers it', (cause, { flags, facts }) => {
    const node = trainingNode(flags);
    Object.assign(node.facts, facts);
    node.nodeFindings = [finding('FanFailed')];
    expect(node.plan()).toEqual(both(`Taint deferred for ${cause}`));
  });

  test('a pause keeps an older hold from spreading, and the end of the profile frees the node', () => {
    const node = new MadeUpNode();
    node.gpu().findings = [finding('RemapPending')];
    node.plan();
    node.flags.profile = 'training';
    node.facts.isPaused = true;
    node.plan();
    expect(isWhole(node)).toBe(false);
    node.facts.isPaused = false;
    node.nodeFindings = [finding('FanFailed')];
    node.plan();
    expect(isWhole(node)).toBe(true);
    node.flags = {};
    expect([node.plan(), isWhole(node)]).toEqual([['Taint RemapPending', 'in service'], false]);
  });
});

describe('the node budget', () => {
  test('defers a slow node, and lets it in when there is room', () => {
    const node = trainingNode();
    node.fleet.heldNodes = 1;
    node.nodeFindings = [finding('InfinibandPortDown')];
    expect(node.plan()).toEqual(both('Taint deferred for NodeBudget'));
    const [{ since }] = node.status().deferred;
    node.plan();
    expect(node.status().deferred).toMatchObject([{ since }]);
    node.fleet.heldNodes = 0;
    expect(node.plan()).toEqual(both('Taint InfinibandPortDown'));
  });

  test('when full, keeps no dead GPU from its taint or its eviction', () => {
    const node = trainingNode();
    node.fleet.heldNodes = 1;
    node.gpu().pods = ['train'];
    node.gpu().findings = [xid(119)];
    expect([node.plan(), isWhole(node)]).toEqual([
      ['ForceEvict FatalXid evicting, Taint deferred for NodeBudget', 'in service'],
      false,
    ]);
  });

  test("does not depend on the GPUs' budget, or let a lost GPU take its node past that", () => {
    const node = trainingNode();
    node.fleet.held = { Hardware: 8 };
    node.gpu().findings = [finding('FellOffBus')];
    node.plan();
    expect(isWhole(node)).toBe(false);
    node.nodeFindings = [finding('FanFailed')];
    expect([node.plan()[1], isWhole(node)]).toEqual(['Taint FanFailed', true]);
  });

  test('counts a node once, and does not throw out one that is in', () => {
    const node = trainingNode();
    node.gpu(0).findings = [finding('PcieLinkNarrow')];
    node.plan();
    node.fleet.heldNodes = 5;
    node.gpu(1).findings = [finding('RemapPending')];
    expect(node.plan()).toEqual(['Taint PcieLinkNarrow', 'Taint RemapPending']);
  });

  test('gives its places in turn, one for each node that has waited longer', () => {
    const waiter = (name) => ({
      node: name,
      holds: [],
      deferred: [
        { reason: 'FanFailed', action: 'Taint', cause: 'NodeBudget', since: isoTime(START - HOUR) },
      ],
    });
    const decide = (...waiting) => {
      const node = trainingNode();
      Object.assign(node.fleet, { nodeLimit: 2, waiting: waiting.map(waiter) });
      node.nodeFindings = [finding('FanFailed')];
      return node.plan()[0];
    };
    expect(decide('a', 'a', 'a')).toBe('Taint FanFailed');
    expect(decide('a', 'b')).toBe('Taint deferred for NodeBudget');
  });
});

describe('the way back', () => {
  const HELD_FOR_PORT = both('Taint InfinibandPortDown');

  function afterPortCameBack() {
    const node = trainingNode();
    node.nodeFindings = [finding('InfinibandPortDown')];
    node.plan();
    node.nodeFindings = [];
    expect(node.plan()).toEqual(HELD_FOR_PORT);
    return node;
  }

  test('evicts nothing, even where the policy drains for the fault', () => {
    const node = trainingNode({ policy: '{reasons: {InfinibandPortDown: Drain}}' });
    node.gpu().pods = ['train'];
    const cutPort = () => (node.nodeFindings = [finding('InfinibandPortDown')]);
    cutPort();
    expect(node.plan()[0]).toBe('Drain InfinibandPortDown evicting');
    node.nodeFindings = [];
    expect(node.plan()).toEqual(HELD_FOR_PORT);
    cutPort();
    expect(node.plan()[0]).toBe('Drain InfinibandPortDown evicting');
  });

  test("is at once after the driver's reset has ended a fatal error", () => {
    const node = trainingNode();
    node.nodeFindings = [finding('FatalGpuError')];
    for (const gpu of [0, 1]) node.gpu(gpu).findings = [finding('DriverResetting')];
    node.plan();
    node.nodeFindings = [];
    expect(node.plan()).toEqual(both('Taint FatalGpuError'));
    for (const gpu of [0, 1]) node.gpu(gpu).findings = [];
    expect(node.plan()).toEqual(IN_SERVICE);
  });

  test('does not wait for another port that was never up', () => {
    const node = trainingNode();
    const unused = finding('InfinibandPortNotUp');
    node.nodeFindings = [unused, finding('InfinibandPortDown')];
    node.plan();
    node.nodeFindings = [unused];
    expect(node.plan()).toEqual(HELD_FOR_PORT);
    expect(planAfter(node, 15 * MINUTE)).toEqual(IN_SERVICE);
  });

  test('does not begin because an agent has forgotten a logged fault', () => {
    const node = trainingNode();
    node.gpu().findings = [finding('PcieRecoveryFailed', { check: 'kernel-log', sequence: 7 })];
    node.plan();
    node.gpu().findings = [];
    node.boot = { ...node.boot, bootSeenAt: isoTime(node.now) };
    node.plan();
    expect(planAfter(node, HOUR)[0]).toBe('Taint PcieRecoveryFailed');
  });

  test('counts one outage as one relapse, however many findings it had', () => {
    const node = trainingNode();
    const all = ['FanFailed', 'PowerSupplyFailed', 'InfinibandPortDown'].map((one) => finding(one));
    for (let minute = 0; minute < 20; minute++) {
      node.nodeFindings = all.slice(minute);
      planAfter(node, MINUTE);
    }
    expect(recoveryMinutes(node)).toBe(30);
  });

  test('takes 15 minutes of good readings', () => {
    const node = afterPortCameBack();
    expect([planAfter(node, 14 * MINUTE), isWhole(node)]).toEqual([HELD_FOR_PORT, true]);
    expect(planAfter(node, MINUTE)).toEqual(IN_SERVICE);
  });

  test.each([
    ['the fault', (node) => (node.nodeFindings = [finding('InfinibandPortDown')])],
    ['a silent agent', (node) => (node.facts.isAgentAlive = false)],
    ['a GPU that cannot be read', (node) => (node.gpu().findings = [finding('ProbeHung')])],
    [
      'a port that stays down after a reboot',
      (node) =>
        (node.nodeFindings = [finding('InfinibandPortNotUp', { since: isoTime(node.now) })]),
    ],
  ])('starts again after %s', (_, interrupt) => {
    const node = afterPortCameBack();
    const [{ since }] = node.status().holds;
    interrupt(node);
    expect(planAfter(node, HOUR)[0]).toBe(HELD_FOR_PORT[0]);
    Object.assign(node, { facts: {}, nodeFindings: [] }).gpu().findings = [];
    node.plan();
    planAfter(node, 14 * MINUTE);
    expect(node.status().holds).toMatchObject([{ since, wholeNode: true }]);
    expect(planAfter(node, MINUTE)).toEqual(IN_SERVICE);
  });

  test('doubles with each relapse up to 16 hours, and is short again after a good week', () => {
    const node = trainingNode();
    const times = Array.from({ length: 8 }, () => recoveryMinutes(node));
    expect(times).toEqual([15, 30, 60, 120, 240, 480, 960, 960]);
    node.now += 7 * DAY;
    expect(recoveryMinutes(node)).toBe(15);
  });

  test('is eight times as long for a lemon', () => {
    const node = trainingNode();
    node.node.metadata.labels['gpuwarden.dev/lemon'] = 'true';
    expect(recoveryMinutes(node)).toBe(120);
  });

  test('is cut short by a person, whether the fault has ended or not', () => {
    for (const findings of [[], [finding('InfinibandPortDown')]]) {
      const node = afterPortCameBack();
      node.nodeFindings = findings;
      for (const gpu of [0, 1]) node.release(gpu);
      expect(node.plan()).toEqual(IN_SERVICE);
    }
  });

  test('is at once after a reset', () => {
    const node = trainingNode();
    node.gpu().findings = [finding('RemapPending')];
    node.plan();
    node.gpu().findings = [];
    expect(node.plan()).toEqual(IN_SERVICE);
  });
});

describe('a silenced power supply does not stop the repair of a GPU', () => {
  function withSilence(reason, findings) {
    const node = trainingNode();
    node.facts.silences = [{ spec: { reason } }];
    node.nodeFindings = [finding('PowerSupplyFailed')].filter((one) => one.reason === reason);
    node.gpu().findings = findings;
    node.plan();
    expect(node.status().deferred).toMatchObject([{ reason, cause: 'Silenced' }]);
    return node.status();
  }

  const viewOf = (gpu) => ({
    ...{ liveReport: () => ({}), gpuOn: () => gpu, driverUpgradeStep: () => undefined },
    ...{ vendors: [NVIDIA_PROFILE], vendorOf: () => NVIDIA_PROFILE },
    ...{ nodes: new Map(), gpuNodes: new Map(), resourcesByNode: { get: () => [] } },
  });

  test.each([
    ['PowerSupplyFailed', 'ResetFailed'],
    ['FatalXid', undefined],
  ])('with %s silenced, the cause for a swap is %s', (reason, expected) => {
    const gpu = { ...withSilence(reason, [xid(119)]), repair: { step: 'Failed', message: '' } };
    const cause = faultOf({
      ...{ view: viewOf(gpu), node: gpu.node, request: {}, settings: { swapping: () => true } },
      resource: { spec: { type: 'gpu', model: 'H100', target_node: gpu.node } },
      status: { state: 'Online', device_id: gpu.uuid, cdi_device_id: 'device' },
    });
    expect(cause?.reason).toBe(expected);
  });

  test("the plugin's restart waits only for a silenced fault of a GPU", () => {
    const obstacle = (gpu) => findObstacle({ view: viewOf(gpu), settings: {} }, gpu.node, [gpu]);
    expect(obstacle(withSilence('PowerSupplyFailed', []))).toBeUndefined();
    expect(obstacle(withSilence('FatalXid', [xid(119)]))).toContain('its taint may be all');
  });
});
