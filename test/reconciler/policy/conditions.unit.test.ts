import { expect, test } from 'vitest';
import { healthOf } from '../../../model/finding.ts';
import { isoTime } from '../../../model/time.ts';
import { conditionsOf } from '../../../reconciler/policy/conditions.ts';
import { finding, NODE, START } from './made-up-node.ts';

function gpuWith(reasons, changes = {}) {
  const findings = reasons.map((reason) => finding(reason));
  return { node: NODE, health: healthOf(findings), findings, holds: [], ...changes };
}

const held = (reason) => ({ holds: [{ reason, message: 'made up' }] });
const tainted = (effect) => ({ driverTaints: [{ key: 'example.com/xid', effect }] });

test.each([
  ['healthy', gpuWith([]), 'True Healthy, False NoHold, True InService'],
  [
    'with a harmless finding',
    gpuWith(['ApplicationXid']),
    'True Healthy, False NoHold, True InService',
  ],
  ['degraded', gpuWith(['NvLinkDown']), 'False NvLinkDown, False NoHold, True InService'],
  [
    'faulty and held',
    gpuWith(['NvLinkDown', 'FatalXid'], held('FatalXid')),
    'False FatalXid, True FatalXid, False FatalXid',
  ],
  ['faulty and not held', gpuWith(['FatalXid']), 'False FatalXid, False NoHold, False FatalXid'],
  ['lost', gpuWith(['FatalXid', 'FellOffBus']), 'False FellOffBus, False NoHold, False FellOffBus'],
  [
    'drained by a person',
    gpuWith([], held('Maintenance')),
    'True Healthy, True Maintenance, False Maintenance',
  ],
  ['unknown', gpuWith(['AgentSilent']), 'Unknown AgentSilent, False NoHold, Unknown AgentSilent'],
  [
    'unknown and held',
    gpuWith(['AgentSilent'], held('FatalXid')),
    'Unknown AgentSilent, True FatalXid, False FatalXid',
  ],
  [
    'tainted by the driver',
    gpuWith([], tainted('NoSchedule')),
    'True Healthy, False NoHold, False DriverTaint',
  ],
  [
    'with a harmless taint',
    gpuWith([], tainted('None')),
    'True Healthy, False NoHold, True InService',
  ],
  [
    'before a plugin restart',
    gpuWith([], { pluginRestart: {} }),
    'True Healthy, False NoHold, False PluginRestart',
  ],
  [
    'retired',
    gpuWith([], { retiredAt: isoTime(START), ...held('SwappedOut') }),
    'Unknown Retired, False NoHold, False Retired',
  ],
])('Healthy, Held and Ready of a GPU: %s', (_, gpu, expected) => {
  const conditions = conditionsOf(gpu, undefined, 1, START);
  expect(conditions.map(({ type }) => type)).toEqual(['Healthy', 'Held', 'Ready']);
  expect(conditions.map(({ status, reason }) => `${status} ${reason}`).join(', ')).toBe(expected);
});

test('the time of a transition moves with the status, and not with the reason or the spec', () => {
  const degraded = conditionsOf(gpuWith(['NvLinkDown']), undefined, 1, START);
  const faulty = conditionsOf(gpuWith(['FatalXid']), degraded, 2, START + 1000);
  expect(faulty).toMatchObject([
    { reason: 'FatalXid', observedGeneration: 2, lastTransitionTime: isoTime(START) },
    { reason: 'NoHold', observedGeneration: 2, lastTransitionTime: isoTime(START) },
    { reason: 'FatalXid', observedGeneration: 2, lastTransitionTime: isoTime(START + 1000) },
  ]);
  expect(conditionsOf(gpuWith(['FatalXid']), faulty, 2, START + 2000)).toEqual(faulty);
});
