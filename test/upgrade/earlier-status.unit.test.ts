import { expect, test } from 'vitest';
import { unknownFields } from '../../cli/rollback/earlier-crds.ts';
import { earlierStatus } from '../../cli/rollback/earlier-status.ts';
import { isoTime } from '../../model/time.ts';
import { finding, MadeUpNode, START } from '../reconciler/policy/made-up-node.ts';

const listOf = (required, properties) => ({ items: { required, properties } });
const reason = { enum: ['FatalXid', 'NvLinkDown', 'Maintenance', 'HardwareCheckFailed'] };
const schema = {
  properties: {
    holds: listOf(['reason'], { reason, budget: { enum: ['Hardware'] } }),
    findings: listOf(['reason', 'check'], { reason, check: { enum: ['memory'] } }),
  },
};
const hold = (reason, changes = {}) => ({
  ...{ owner: 'Check', reason, action: 'Drain', remedy: 'Reset', message: 'made up' },
  ...{ since: isoTime(START), ...changes },
});
const rewrite = (status, changes = {}) =>
  earlierStatus(
    { holds: [], findings: [], ...status },
    { schema, nodeFindings: [], losesDrain: false, now: START, ...changes },
  ).status;
const STAND_IN = { reason: 'HardwareCheckFailed', action: 'Taint', remedy: 'None' };
const RENAMED = [finding('NvLinkDown', { check: 'nvlinks' })];

test.each([
  ['a new reason', { holds: [hold('DriverHung')] }, {}],
  ['a new budget', { holds: [hold('NvLinkDown', { budget: 'Nodes' })] }, {}],
  ['a finding of a new check', { holds: [hold('NvLinkDown')], findings: RENAMED }, {}],
  ["the node's finding of a new check", { holds: [hold('NvLinkDown')] }, { nodeFindings: RENAMED }],
  ['a wait for NVLinks', { holds: [hold('FatalXid', { needsNvLinks: true })] }, {}],
  ['a drain that has to end', { holds: [hold('Maintenance')] }, { losesDrain: true }],
  ['a new reason beside its own', { holds: [hold('DriverHung'), hold(STAND_IN.reason)] }, {}],
])(
  'one hold stands in for that with %s, and a second run changes nothing',
  (_, status, changes) => {
    const once = rewrite(status, changes);
    expect(once).toMatchObject({ holds: [STAND_IN], findings: [] });
    expect(once.holds[0].message).toContain(`${status.holds[0].reason}: made up`);
    expect(rewrite(once, changes)).toEqual(once);
  },
);

test('a drain that has no hold yet gets the stand-in too, unless its GPU is retired', () => {
  const once = rewrite({}, { losesDrain: true });
  expect(once.holds).toMatchObject([STAND_IN]);
  expect(rewrite(once, { losesDrain: true })).toEqual(once);
  expect(rewrite({ retiredAt: isoTime(START) }, { losesDrain: true }).holds).toEqual([]);
  expect(rewrite({}).holds).toEqual([]);
});

test('a known hold stays as it is, beside a stand-in that keeps the budget and the remedy', () => {
  const known = hold('FatalXid');
  const kept = { budget: 'Hardware', remedy: 'Replace' };
  const findings = [finding('FatalXid'), finding('BadPageLimit')];
  expect(rewrite({ holds: [hold('BadPageLimit', kept), known], findings })).toMatchObject({
    holds: [known, { ...STAND_IN, ...kept }],
    findings: [findings[0]],
  });
});

test('the hold of a deleted Node becomes one that follows its GPU', () => {
  const status = { retiredAt: isoTime(START), onDeletedNode: { holds: [hold('FatalXid')] } };
  expect(rewrite(status)).toMatchObject({
    holds: [{ ...STAND_IN, remedy: 'Replace' }],
    onDeletedNode: undefined,
  });
});

test.each([
  [{ reason: 'FatalXid', nodeSelector: { a: 'b' }, lemonsOnly: false }, []],
  [{ reason: 'DriverHung', lemonsOnly: true }, ['reason', 'lemonsOnly']],
  [{ nodeSelector: 'a in (b)' }, ['nodeSelector']],
  [{ nodeSelector: { matchLabels: { a: 'b' } } }, ['nodeSelector']],
])('of the spec %j, an earlier release would misread %j', (spec, fields) => {
  const nodeSelector = { type: 'object', additionalProperties: { type: 'string' } };
  expect(unknownFields(spec, { properties: { reason, nodeSelector } })).toEqual(fields);
});

test.each([
  ['from before its vendor was known', undefined, 'Unknown', []],
  ['of its vendor', 'AMD', 'Lost', ['GpuMissing']],
])('a GPU that an agent %s does not see is judged so', (_, vendor, health, reasons) => {
  const uuid = 'GPU-0a1b2c3d00004000';
  const node = new MadeUpNode(1);
  const status = { ...node.status(), uuid };
  node.facts = {
    storedUuids: [uuid],
    gpu: () => ({ metadata: {}, status }),
    gpuNode: { status: { ...node.boot, vendor, gpus: [], findings: [], orderResults: [] } },
  };
  node.plan();
  expect(node.statusOf(uuid)).toMatchObject({
    health,
    holds: reasons.map((reason) => ({ reason })),
  });
});

test("a GPU that leaves the bus is lost, though another vendor's was once on its node", () => {
  const former = 'GPU-0a1b2c3d00004000';
  const node = new MadeUpNode(1);
  const lost = node.status();
  const retired = { ...lost, uuid: former, pciAddress: undefined, retiredAt: isoTime(START) };
  node.facts = {
    storedUuids: [lost.uuid, former],
    gpu: (uuid) => ({ metadata: {}, status: uuid === former ? retired : lost }),
  };
  Object.assign(node.gpu(), { presence: 'Missing', findings: [finding('GpuMissing')] });
  expect(node.plan()).toEqual(['ForceEvict GpuMissing']);
});
