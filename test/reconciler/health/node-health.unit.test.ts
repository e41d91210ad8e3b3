import { describe, expect, test } from 'vitest';
import { isoTime } from '../../../model/time.ts';
import { nodeHealthOf } from '../../../reconciler/node/health/node-health.ts';
import { replacementConditions } from '../../../reconciler/node/health/replacement.ts';
import { finding, MadeUpNode, NODE, START, uuidOf, xid } from '../policy/made-up-node.ts';

function healthOf(onGpus, onNode = [], acknowledged = []) {
  const gpus = onGpus.map((findings, index) => ({ uuid: uuidOf(index), findings }));
  return nodeHealthOf(
    { gpus, ofNode: onNode },
    {
      isSilenced: () => true,
      isAcknowledged: (_, uuid) => acknowledged.map(uuidOf).includes(uuid),
    },
  );
}

describe("a node's health", () => {
  test.each([
    ['no finding', [[], []], [], [], 'Healthy True Healthy'],
    ["a job's own crash", [['ApplicationXid']], [], [], 'Healthy True Healthy'],
    ['a slow GPU', [[], ['Straggler']], [], [], 'Degraded False Straggler'],
    ['a dead disk', [['Straggler']], ['DiskFailed'], [], 'Faulty False DiskFailed'],
    ['the worst of several', [['FatalXid'], ['FellOffBus']], [], [], 'Lost False FellOffBus'],
    ['a silent agent', [['AgentSilent']], [], [], 'Unknown Unknown AgentSilent'],
    ['an acknowledged fault', [['FatalXid']], [], [0], 'Healthy True Acknowledged'],
    ['one of two acknowledged', [['FellOffBus'], ['FatalXid']], [], [0], 'Faulty False FatalXid'],
    ['a slow GPU after an undrain', [['Straggler']], [], [0], 'Degraded False Straggler'],
    ['a dead disk after an undrain', [[]], ['DiskFailed'], [0], 'Faulty False DiskFailed'],
    ['a released node', [[], []], ['NvSwitchFatal'], [0, 1], 'Healthy True Acknowledged'],
    ['a half released node', [[], []], ['NvSwitchFatal'], [0], 'Faulty False NvSwitchFatal'],
    ['no GPU of those expected', [], ['GpuCountLow'], [], 'Faulty False GpuCountLow'],
    ['no GPU, and none expected', [], ['FanFailed'], [], undefined],
  ])('with %s', (...[, onGpus, onNode, acknowledged, expected]) => {
    const made = (reasons) => reasons.map((reason) => finding(reason));
    const found = healthOf(onGpus.map(made), made(onNode), acknowledged);
    expect(found && `${found.health} ${found.condition.status} ${found.condition.reason}`).toBe(
      expected,
    );
  });

  test('has the same message whatever the readings, and whatever else comes and goes', () => {
    const before = healthOf([[finding('Straggler', { message: '1,200 MHz' })], []]);
    const later = finding('ClockSlowdown', { since: isoTime(START + 1000) });
    const after = healthOf([[later, finding('Straggler', { message: '1,185 MHz' })], [later]]);
    expect(after).toEqual(before);
    expect(before.condition.message).toMatch(`Degraded: Straggler on ${uuidOf(0)}. The GPU is`);
  });
});

describe('a replacement', () => {
  const lose = (node) => (node.gpu().findings = [xid(79, 'FellOffBus')]);
  const having =
    (reason, pods = []) =>
    (node) =>
      Object.assign(node.gpu(), { findings: [finding(reason)], pods });
  const onServer = (reason, flags) => (node) =>
    Object.assign(node, { nodeFindings: [finding(reason)], flags });
  const training = { profile: 'training' };

  function askedFor(changes, { canReboot = false, ...status } = {}) {
    const node = new MadeUpNode();
    for (const change of changes) {
      change(node);
      node.plan();
    }
    const gpus = [{ ...node.status(0), ...status }, node.status(1)];
    return replacementConditions(gpus, { canReboot, findings: node.nodeFindings }).map(
      ({ type, reason }) => `${type} ${reason}`,
    );
  }

  test.each([
    ['a lost GPU', [lose], 'AcceleratedHardwareReady FellOffBus'],
    [
      'a lost GPU whose pod hangs',
      [having('FellOffBus', ['job'])],
      'AcceleratedHardwareReady FellOffBus',
    ],
    ['a failed remap', [having('RemapFailure')], 'AcceleratedHardwareReady RemapFailure'],
    ['a dead NVSwitch', [onServer('NvSwitchFatal', {})], 'AcceleratedHardwareReady NvSwitchFatal'],
    ['a held dead disk', [onServer('DiskFailed', training)], 'StorageReady DiskFailed'],
    [
      'a held lost adapter',
      [onServer('NetworkAdapterLost', training)],
      'NetworkingReady NetworkAdapterLost',
    ],
    ['a held machine check', [onServer('MachineCheck', training)], 'KernelReady MachineCheck'],
  ])('is asked for after %s', (_, changes, expected) => {
    expect(askedFor(changes)).toEqual([expected]);
  });

  test.each([
    ['a fault that a reset may end', [having('FatalXid')]],
    ['a GPU that is still being drained', [having('RemapFailure', ['job'])]],
    ['a GPU whose work may finish', [having('InforomCorrupt', ['job'])]],
    ['a dead disk that is only observed', [onServer('DiskFailed', {})]],
    [
      'a dead disk while work runs',
      [(node) => (node.gpu(1).pods = ['job']), onServer('DiskFailed', training)],
    ],
    [
      'a disk that reads well again',
      [onServer('DiskFailed', training), (n) => (n.nodeFindings = [])],
    ],
    ['a port that is down', [onServer('InfinibandPortDown', training)]],
    ["a person's drain", [(node) => (node.gpu().spec.maintenance = { reason: 'cable' })]],
    ['a lost GPU past the budget', [(node) => (node.fleet.held = { Hardware: 8 }), lose]],
    [
      'a lost GPU past the budget of nodes',
      [
        (node) => Object.assign(node, { flags: training, fleet: { ...node.fleet, heldNodes: 1 } }),
        lose,
      ],
    ],
    [
      'a lost GPU past the rate of evictions',
      [(node) => (node.fleet.evictingNodes = [...'abcde']), having('FellOffBus', ['job'])],
    ],
    ['a silenced loss', [lose, (node) => (node.facts.silences = [{ spec: { node: NODE } }])]],
    ['a loss in observe mode', [(node) => (node.flags = { mode: 'observe' }), lose]],
    ['an acknowledged loss', [lose, (node) => node.release()]],
  ])('is not asked for after %s', (_, changes) => {
    expect(askedFor(changes)).toEqual([]);
  });

  test.each([
    ['Reset', []],
    ['ResettingOff', []],
    ['Failed', ['AcceleratedHardwareReady FatalXid']],
    ['RetestFailed', ['AcceleratedHardwareReady FatalXid']],
  ])('with the reset at %s is %j', (step, expected) => {
    expect(askedFor([having('FatalXid')], { repair: { step } })).toEqual(expected);
  });

  test('waits for a reboot that the agent can carry out', () => {
    expect(askedFor([lose], { canReboot: true })).toEqual([]);
  });

  test('follows that reboot only if the fault is seen again', () => {
    const rebooted = { canReboot: true, rebootRequest: { state: 'Rebooted' } };
    expect(askedFor([lose], { ...rebooted, findings: [finding('ReadingPending')] })).toEqual([]);
    expect(askedFor([lose], rebooted)).toEqual(['AcceleratedHardwareReady FellOffBus']);
  });
});
