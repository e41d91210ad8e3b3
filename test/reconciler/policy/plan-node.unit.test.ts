import { describe, expect, test } from 'vitest';
import { POLICY_TABLE, REASONS } from '../../../model/reasons.ts';
import { PublishedDevices } from '../../../model/resources/published-devices.ts';
import { DAY, HOUR, isoTime, MINUTE } from '../../../model/time.ts';
import { finding, MadeUpNode, NODE, START, uuidOf, xid } from './made-up-node.ts';

const IN_SERVICE = 'in service';
const EVICTING = 'ForceEvict FatalXid evicting';

const reasonsWith = (...healths) =>
  REASONS.filter((reason) => healths.includes(POLICY_TABLE[reason].health));

/** Two GPUs that each run a pod. The first has these findings, which have not been planned yet. */
function busyNode(...findings) {
  const node = new MadeUpNode();
  for (const index of [0, 1]) node.gpu(index).pods = [`pod-${index}`];
  node.gpu().findings = findings;
  return node;
}

/** Its first GPU is idle, and held for this finding. */
function heldNode(cause = xid(48)) {
  const node = new MadeUpNode();
  node.gpu().findings = [cause];
  node.plan();
  return node;
}

describe('a fault holds its own GPU', () => {
  test.each([
    ['FatalXid', EVICTING, 'Faulty', 'Reset'],
    ['FellOffBus', 'ForceEvict FellOffBus evicting', 'Lost', 'Reboot'],
    ['RemapFailure', 'Drain RemapFailure evicting', 'Faulty', 'Replace'],
    ['RemapPending', 'Taint RemapPending', 'Faulty', 'Reset'],
    ['WorkloadCheckFailed', 'Taint WorkloadCheckFailed', 'Healthy', 'None'],
  ])('%s: %s', (reason, decision, health, remedy) => {
    const node = busyNode(finding(reason));
    expect(node.plan()).toEqual([decision, IN_SERVICE]);
    expect(node.status()).toMatchObject({ health, remedy, reason, pods: ['default/pod-0'] });
  });

  test('and evicts only while it has pods', () => {
    const node = busyNode(xid(48));
    node.plan();
    node.gpu().pods = [];
    expect(node.plan()).toEqual(['ForceEvict FatalXid', IN_SERVICE]);
    expect(node.status().evicted).toMatchObject([{ pod: 'default/pod-0', reason: 'FatalXid' }]);
  });

  test('with its strongest hold first', () => {
    const node = busyNode(finding('RemapPending'), xid(48));
    expect(node.plan()[0]).toBe(`${EVICTING}, Taint RemapPending`);
  });

  test.each([
    ['{xids: {48: Observe}}', IN_SERVICE],
    ['{reasons: {FatalXid: Drain}}', 'Drain FatalXid evicting'],
    ['{reasons: {FatalXid: Drain}, xids: {48: Taint}}', 'Taint FatalXid'],
    ['{xids: {79: Observe}}', EVICTING],
  ])('as far as the policy %s allows', (policy, decision) => {
    const node = busyNode(xid(48));
    node.flags = { policy };
    expect(node.plan()).toEqual([decision, IN_SERVICE]);
  });

  test('and a later plan from the same facts changes nothing', () => {
    const node = busyNode(xid(48));
    node.plan();
    const before = [node.status(0), node.status(1)];
    node.now += HOUR;
    node.plan();
    expect([node.status(0), node.status(1)]).toEqual(before);
  });

  test("but a node's fault holds them all", () => {
    const node = busyNode();
    node.nodeFindings = [finding('NvSwitchFatal')];
    expect(node.plan()).toEqual(Array(2).fill('Drain NvSwitchFatal evicting'));
  });
});

describe('the brakes', () => {
  const OVER_BUDGET = 'ForceEvict deferred for Budget';
  const waitingFor = (action, since) => ({
    holds: [],
    deferred: [{ reason: 'FatalXid', action, cause: 'Budget', budget: 'Hardware', since }],
  });
  const [earlier, later] = [isoTime(START - HOUR), isoTime(START + HOUR)];
  const oneLeft = { held: { Hardware: 7 } };

  test.each([
    ['one place is left in the budget', oneLeft, EVICTING],
    ['the budget is used up', { held: { Hardware: 8 } }, OVER_BUDGET],
    ['only the other class has used its budget', { held: { Workload: 8 } }, EVICTING],
    ['the budget is 0', { limit: 0 }, OVER_BUDGET],
    [
      'another GPU has waited longer for the last place',
      { ...oneLeft, waiting: [waitingFor('ForceEvict', earlier)] },
      OVER_BUDGET,
    ],
    [
      'the GPU that waits came later',
      { ...oneLeft, waiting: [waitingFor('ForceEvict', later)] },
      EVICTING,
    ],
    [
      'the GPU that waits is less urgent',
      { ...oneLeft, waiting: [waitingFor('Taint', earlier)] },
      EVICTING,
    ],
    ['four other nodes are evicting', { evictingNodes: [...'abcd'] }, EVICTING],
    [
      'five other nodes are evicting',
      { evictingNodes: [...'abcde'] },
      'ForceEvict FatalXid, ForceEvict deferred for EvictionRate',
    ],
    ['this node is one of the five', { evictingNodes: [...'abcd', NODE] }, EVICTING],
  ])('%s', (_, fleet, decision) => {
    const node = busyNode(xid(48));
    Object.assign(node.fleet, fleet);
    expect(node.plan()).toEqual([decision, IN_SERVICE]);
  });

  test('give the last place to the worse fault', () => {
    const node = busyNode(finding('RemapPending'));
    node.gpu(1).findings = [xid(48)];
    node.fleet.held.Hardware = 7;
    expect(node.plan()).toEqual(['Taint deferred for Budget', EVICTING]);
  });

  test('let a deferred hold start once there is room, and never take one back', () => {
    const node = busyNode(xid(48));
    const decisions = [8, 7, 20].map((held) => {
      node.fleet.held.Hardware = held;
      return node.plan()[0];
    });
    expect(decisions).toEqual([OVER_BUDGET, EVICTING, EVICTING]);
  });

  test.each([
    ['DeviceTaint', `Taint FellOffBus, ${OVER_BUDGET}`],
    ['Cordon', OVER_BUDGET],
  ])('past the budget, with %s, a lost GPU gets: %s', (mode, decision) => {
    const node = busyNode(xid(79, 'FellOffBus'));
    node.facts.isolation = { mode };
    node.fleet.held.Hardware = 8;
    expect(node.plan()).toEqual([decision, IN_SERVICE]);
  });

  test("do not limit a person's drain", () => {
    const node = busyNode();
    node.gpu().spec.maintenance = { reason: 'new cable' };
    node.facts.isPaused = true;
    Object.assign(node.fleet, { limit: 0, evictingNodes: [...'abcde'] });
    expect(node.plan()).toEqual(['Drain Maintenance evicting', IN_SERVICE]);
  });

  describe.each([
    ['the only fault gets through', 0, true],
    ['a second fault waits', 1, false],
  ])('on a node with more GPUs than the budget, %s', (_, heldElsewhere, isHeld) => {
    const largeNode = () => {
      const node = new MadeUpNode(8);
      Object.assign(node.fleet, { limit: 2, held: { Hardware: heldElsewhere } });
      return node;
    };

    test('if it is a fault of the node', () => {
      const node = largeNode();
      node.nodeFindings = [finding('NvSwitchFatal')];
      const decision = isHeld ? 'Drain NvSwitchFatal' : 'Drain deferred for Budget';
      expect(node.plan()).toEqual(Array(8).fill(decision));
    });

    test('if it takes a cordon', () => {
      const node = largeNode();
      node.facts.isolation = { mode: 'Cordon', cause: 'Setting' };
      node.gpu().findings = [xid(48)];
      const decision = isHeld ? 'ForceEvict FatalXid' : OVER_BUDGET;
      expect(node.plan()).toEqual([decision, ...Array(7).fill(IN_SERVICE)]);
    });
  });
});

describe('the switches', () => {
  const silence = (spec) => ({ facts: { silences: [{ spec }] } });

  test.each([
    ['observe mode', { flags: { mode: 'observe' } }, 'ForceEvict deferred for ObserveMode'],
    [
      'observe mode, where evicting is off too',
      { flags: { mode: 'observe', evicting: 'none' } },
      'Taint deferred for ObserveMode',
    ],
    ['tainting is off', { flags: { tainting: 'none' } }, 'ForceEvict deferred for TaintingOff'],
    [
      'evicting is off',
      { flags: { evicting: 'none' } },
      'Taint FatalXid, ForceEvict deferred for EvictingOff',
    ],
    ['a pause', { facts: { isPaused: true } }, 'ForceEvict deferred for Paused'],
    ['a silence of the GPU', silence({ uuid: uuidOf(0) }), 'ForceEvict deferred for Silenced'],
    ['a silence of the node', silence({ node: NODE }), 'ForceEvict deferred for Silenced'],
    ['a silence of another GPU', silence({ uuid: uuidOf(1) }), EVICTING],
    ['a silence of another reason', silence({ node: NODE, reason: 'RemapPending' }), EVICTING],
  ])('%s', (_, changes, decision) => {
    expect(Object.assign(busyNode(xid(48)), changes).plan()).toEqual([decision, IN_SERVICE]);
  });

  test.each(reasonsWith('Faulty', 'Lost'))('observe mode holds nothing for %s', (reason) => {
    const node = busyNode(finding(reason));
    node.flags.mode = 'observe';
    node.plan();
    const { health, action } = POLICY_TABLE[reason];
    const deferred = action === 'Observe' ? [] : [{ action, cause: 'ObserveMode' }];
    expect(node.status()).toMatchObject({ health, holds: [], deferred, faultTimes: [] });
  });

  test.each([
    ['ObserveMode', { flags: { mode: 'observe' } }],
    ['Paused', { facts: { isPaused: true } }],
    ['Silenced', silence({ node: NODE })],
  ])('%s stops an eviction, and keeps its taint', (cause, changes) => {
    const node = busyNode(xid(48));
    node.plan();
    expect(Object.assign(node, changes).plan()[0]).toBe(
      `Taint FatalXid, ForceEvict deferred for ${cause}`,
    );
  });

  test.each([
    ['the same pod', ['pod-0'], [], EVICTING],
    ['a later pod', ['later'], [], 'Taint FatalXid, ForceEvict deferred for History'],
    [
      'a later pod, and a reading that confirms it',
      ['later'],
      [finding('UncorrectableEcc')],
      `${EVICTING}, Taint UncorrectableEcc`,
    ],
  ])('an Xid from the time of observe mode meets %s', (_, pods, readings, decision) => {
    const node = busyNode(xid(48));
    node.flags.mode = 'observe';
    node.plan();
    node.flags.mode = 'enforce';
    Object.assign(node.gpu(), { pods, findings: [xid(48), ...readings] });
    expect(node.plan()[0]).toBe(decision);
  });

  test("a server's logged fault from the time of observe mode evicts no later pod", () => {
    const node = busyNode();
    node.nodeFindings = [finding('DiskFailed', { check: 'server-log', part: 'nvme0' })];
    Object.assign(node.flags, { mode: 'observe', policy: '{reasons: {DiskFailed: ForceEvict}}' });
    node.plan();
    node.flags.mode = 'enforce';
    node.gpu().pods = ['later'];
    expect(node.plan()[0]).toBe('Taint DiskFailed, ForceEvict deferred for History');
  });

  test('a hold on a GPU that no slice has named says that it cannot taint', () => {
    const node = new MadeUpNode(1);
    node.status().devices = [];
    node.facts.published = new PublishedDevices([]);
    node.gpu().findings = [xid(48)];
    expect(node.plan()).toEqual(['ForceEvict FatalXid, ForceEvict deferred for CannotTaint']);
  });
});

describe('Unknown', () => {
  test.each(reasonsWith('Unknown'))('for %s evicts nothing', (reason) => {
    const node = busyNode(finding(reason));
    expect([node.plan(), node.status().health]).toEqual([[IN_SERVICE, IN_SERVICE], 'Unknown']);
  });

  test.each(reasonsWith('Unknown'))('for %s ends no hold', (reason) => {
    const node = heldNode();
    node.gpu().findings = [finding(reason)];
    expect(node.plan()[0]).toBe('ForceEvict FatalXid');
  });

  test("for a silent agent acts on nothing in that agent's last report", () => {
    const node = busyNode(xid(48));
    node.facts.isAgentAlive = false;
    expect(node.plan()).toEqual([IN_SERVICE, IN_SERVICE]);
    expect(node.status()).toMatchObject({ health: 'Unknown', reason: 'AgentSilent' });
  });

  test.each([
    ['Unknown', true, ['KubeletSilent']],
    ['Unknown', false, ['AgentSilent']],
    ['False', true, []],
    ['True', true, []],
  ])('for a Node whose Ready is %s, with a live agent: %s', (status, isAgentAlive, reasons) => {
    const node = busyNode();
    node.node.status = { conditions: [{ type: 'Ready', status }] };
    node.facts.isAgentAlive = isAgentAlive;
    expect(node.plan()).toEqual([IN_SERVICE, IN_SERVICE]);
    expect(node.status().findings.map(({ reason }) => reason)).toEqual(reasons);
  });

  test('for a silent kubelet does not keep a fault from being acted on', () => {
    const node = busyNode(xid(48));
    node.node.status = { conditions: [{ type: 'Ready', status: 'Unknown' }] };
    expect([node.plan(), node.status().health]).toEqual([[EVICTING, IN_SERVICE], 'Faulty']);
  });

  test('for a silent agent ends no hold, however long it lasts', () => {
    const node = heldNode();
    node.gpu().findings = [];
    node.facts.isAgentAlive = false;
    node.now += 7 * DAY;
    expect(node.plan()[0]).toBe('ForceEvict FatalXid');
  });

  test.each([
    ['a lost GPU', [xid(79, 'FellOffBus')], 'Unknown', 'ForceEvict FellOffBus, Taint Detaching'],
    ['a faulty GPU', [xid(48)], 'Unknown', 'ForceEvict FatalXid, Taint Detaching'],
    ['a healthy GPU', [], 'Healthy', 'Taint Detaching'],
  ])('is the health of a bad GPU that its detach has removed: %s', (_, found, health, holds) => {
    const node = new MadeUpNode();
    node.gpu().findings = found;
    const operation = { step: 'DetachFromFabric' };
    const status = { state: 'Detaching', device_id: uuidOf(0), operation };
    node.facts.resources = [{ metadata: { name: 'made-up' }, spec: {}, status }];
    node.plan();
    Object.assign(node.gpu(), { presence: 'Removed', findings: [] });
    node.now += DAY;
    expect([node.plan(), node.status().health]).toEqual([[holds, IN_SERVICE], health]);
    const reasons = node.status().findings.map(({ reason }) => reason);
    expect(reasons).toEqual(health === 'Unknown' ? ['RemovedForDetach'] : []);
  });
});

describe('what only looks like a fault', () => {
  const harmless = reasonsWith('Healthy', 'Degraded').filter(
    (reason) => !['LeftoverProcess', 'StaleEviction', 'WorkloadCheckFailed'].includes(reason),
  );

  test.each(harmless)('%s holds nothing', (reason) => {
    expect(busyNode(finding(reason)).plan()).toEqual([IN_SERVICE, IN_SERVICE]);
  });

  test('an Xid from before the first sight of the node evicts nothing', () => {
    const node = busyNode(xid(48, 'FatalXid', { historic: true }));
    expect(node.plan()[0]).toBe('Taint FatalXid, ForceEvict deferred for History');
  });

  test('a finding that may still change its meaning only taints', () => {
    expect(busyNode(xid(48, 'FatalXid', { provisional: true })).plan()[0]).toBe('Taint FatalXid');
  });

  test.each([
    [MINUTE, 'Taint ApplicationXid'],
    [HOUR, IN_SERVICE],
  ])('a policy for a harmless Xid that is %i ms old gives: %s', (ageMs, decision) => {
    const node = busyNode(xid(13, 'ApplicationXid', { since: isoTime(START - ageMs) }));
    node.flags.policy = '{xids: {13: Taint}}';
    expect(node.plan()[0]).toBe(decision);
  });

  test("the driver's request for a reboot after a loss spares the other GPUs", () => {
    const node = busyNode(xid(79, 'FellOffBus'), finding('RebootRequired'));
    node.nodeFindings = [finding('NodeRebootRequired')];
    expect(node.plan()).toEqual([expect.stringContaining('FellOffBus evicting'), IN_SERVICE]);
  });

  test.each([
    ['a workload with a claim', 'Workload', ['pod'], 2 * MINUTE, IN_SERVICE],
    ['a daemon', 'System', [], 2 * MINUTE, IN_SERVICE],
    ['a workload whose claim has just gone', 'Workload', [], 0, IN_SERVICE],
    ['a workload whose claim went long ago', 'Workload', [], 2 * MINUTE, 'Taint LeftoverProcess'],
  ])('a process of %s', (_, kind, pods, waitMs, decision) => {
    const node = new MadeUpNode(1);
    Object.assign(node.gpu(), { pods, holders: [{ pid: 7, kind, since: isoTime(START) }] });
    node.plan();
    node.now += waitMs;
    expect(node.plan()).toEqual([decision]);
  });

  test.each([
    ['a minute', MINUTE, IN_SERVICE],
    ['an hour', HOUR, 'ForceEvict GpuMissing'],
  ])('a GPU that is not there %s after a boot', (_, ageMs, decision) => {
    const node = new MadeUpNode();
    const bootSeenAt = isoTime(node.now - ageMs);
    const status = { bootId: 'next', bootSeenAt, gpus: [node.gpu(1)], findings: [] };
    node.facts.gpuNode = { status };
    expect(node.plan()).toEqual([decision, IN_SERVICE]);
  });

  test('a GPU whose slot has another is retired, and not lost', () => {
    const node = new MadeUpNode(1);
    node.gpu().uuid = uuidOf(1);
    expect(node.plan()).toEqual(['retired']);
    expect(node.status(1)).toMatchObject({ health: 'Healthy', devices: [{ device: 'gpu-0' }] });
  });
});

describe('a hold whose finding has gone', () => {
  test.each([
    ['RemapPending', IN_SERVICE],
    ['FatalXid', IN_SERVICE],
    ['RemapFailure', 'Drain RemapFailure'],
    ['HardwareCheckFailed', 'Taint HardwareCheckFailed'],
  ])('for %s becomes: %s', (reason, decision) => {
    const node = heldNode(finding(reason));
    node.gpu().findings = [];
    expect(node.plan()[0]).toBe(decision);
    node.release();
    expect(node.plan()[0]).toBe(IN_SERVICE);
  });

  test.each([
    [0, 'ForceEvict FatalXid'],
    [1, IN_SERVICE],
  ])('with an outstanding order for GPU %i becomes: %s', (index, decision) => {
    const node = heldNode();
    node.gpu().findings = [];
    node.release();
    node.order = { id: 'reset', action: 'Reset', uuid: uuidOf(index) };
    expect(node.plan()[0]).toBe(decision);
  });

  test.each([
    ['has read its line, and so its end', { firstSequence: 0, sequence: 9 }, IN_SERVICE],
    ['found its line overwritten', { firstSequence: 8, sequence: 9 }, 'ForceEvict FatalXid'],
    ['has yet to reach its line', { firstSequence: 0, sequence: 6 }, 'ForceEvict FatalXid'],
    ['is of an older release', { sequence: 9 }, 'ForceEvict FatalXid'],
  ])('with a new agent that %s', (_, kernelLog, decision) => {
    const node = heldNode(xid(48, 'FatalXid', { sequence: 7 }));
    node.boot = { ...node.boot, bootSeenAt: isoTime(node.now), kernelLog };
    node.gpu().findings = [];
    expect(node.plan()[0]).toBe(decision);
  });

  test('is followed by one for the test that a repair calls for', () => {
    const node = heldNode();
    const spec = { runAfterRepair: true };
    node.facts.activeChecks = [{ metadata: { name: 'burn-in', uid: 'check' }, spec }];
    node.gpu().findings = [];
    expect(node.plan()[0]).toBe('Taint Retesting');
    node.status().checks = [{ checkUid: 'check', result: 'pass', startedAt: isoTime(node.now) }];
    expect(node.plan()[0]).toBe(IN_SERVICE);
  });

  test.each([
    ['a day', DAY, 'Taint RepeatOffender'],
    ['four days', 4 * DAY, IN_SERVICE],
  ])('for the third time, %s apart, becomes: %s', (_, gapMs, decision) => {
    const node = new MadeUpNode(1);
    const decisions = [1, 2, 3].flatMap(() => {
      node.now += gapMs;
      node.gpu().findings = [xid(48, 'FatalXid', { since: isoTime(node.now) })];
      node.plan();
      node.gpu().findings = [];
      return node.plan();
    });
    expect(decisions).toEqual([IN_SERVICE, IN_SERVICE, decision]);
  });
});

describe("a person's release", () => {
  test('ends a hold whose finding stands, and covers no later fault', () => {
    const node = heldNode();
    node.release();
    expect(node.plan()[0]).toBe(IN_SERVICE);
    node.gpu().findings = [xid(48, 'FatalXid', { lastSeen: isoTime(node.now) })];
    expect(node.plan()[0]).toBe('ForceEvict FatalXid');
  });

  test('counts for nothing if its time is in the future', () => {
    const node = heldNode();
    node.gpu().spec.releasedAt = isoTime(START + HOUR);
    expect(node.plan()[0]).toBe('ForceEvict FatalXid');
  });
});

test('a hold comes back with its Node, before the agent does', () => {
  const node = heldNode();
  node.facts = { node: undefined, gpuNode: undefined, isAgentAlive: false };
  expect(node.plan()).toEqual(['retired', 'retired']);
  delete node.facts.node;
  expect(node.plan()).toEqual(['ForceEvict FatalXid', 'retired']);
});

describe('a rule whose hold a crash has kept from being stored', () => {
  function crashedNode(findings, reason = 'FatalXid') {
    const node = busyNode(...findings);
    const rule = { reason, since: isoTime(START) };
    node.facts = { isAgentAlive: false, rulesOf: (uuid) => (uuid === uuidOf(0) ? [rule] : []) };
    return node;
  }

  test("gets it from a silent agent's last report, and evicts once the agent is back", () => {
    const node = crashedNode([xid(48, 'FatalXid', { sequence: 7 }), finding('RemapPending')]);
    node.gpu(1).findings = [xid(48)];
    for (let pass = 0; pass < 2; pass++)
      expect(node.plan()).toEqual(['Taint FatalXid', IN_SERVICE]);
    expect(node.status()).toMatchObject({ health: 'Unknown', kernelLog: { gpu: [{}] } });
    node.facts.isAgentAlive = true;
    expect(node.plan()[0]).toBe(`${EVICTING}, Taint RemapPending`);
    expect(node.status().faultTimes).toHaveLength(1);
  });

  test.each([
    ['no fault', [], IN_SERVICE, 'None'],
    ['the fault', [finding('RemapPending')], 'Taint RemapPending', 'Reset'],
  ])(
    'gets one while the GPU is not read, until a reading shows %s',
    (_, findings, decision, remedy) => {
      const node = crashedNode([finding('ReadingPending')], 'RemapPending');
      for (const isAgentAlive of [true, false, true]) {
        node.facts.isAgentAlive = isAgentAlive;
        expect(node.plan()).toEqual(['Taint RemapPending', IN_SERVICE]);
      }
      node.gpu().findings = findings;
      expect([node.plan()[0], node.status().remedy]).toEqual([decision, remedy]);
    },
  );

  test('gets none if it is only left over from a hold that has ended', () => {
    const node = crashedNode([finding('ReadingPending')], 'RemapPending');
    node.status().history = [{ at: isoTime(node.now), event: 'Undrained', message: 'made up' }];
    expect(node.plan()).toEqual([IN_SERVICE, IN_SERVICE]);
  });

  test('gets none if the fault was over before the agent fell silent', () => {
    expect(crashedNode([]).plan()).toEqual([IN_SERVICE, IN_SERVICE]);
  });

  test('gets none if a person has undrained the GPU, which also ends one', () => {
    const node = crashedNode([xid(48)]);
    node.plan();
    node.release();
    for (let pass = 0; pass < 2; pass++) expect(node.plan()).toEqual([IN_SERVICE, IN_SERVICE]);
  });
});
