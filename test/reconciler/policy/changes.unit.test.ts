import { expect, test } from 'vitest';
import { describeChanges } from '../../../reconciler/policy/changes.ts';
import { finding, MadeUpNode, xid } from './made-up-node.ts';

const report =
  (...findings) =>
  (node) =>
    (node.gpu().findings = findings);
const set = (changes) => (node) => Object.assign(node, changes);
const runPod = (node) => (node.gpu().pods = ['pod']);
const drain = (node) => (node.gpu().spec.maintenance = { reason: 'new cable' });

test.each([
  ['nothing changes', [report(xid(48))], report(xid(48)), []],
  ['a reading is not there yet', [], report(finding('ReadingPending')), []],
  ['a detach has removed it', [], report(finding('RemovedForDetach')), []],
  ["an application's Xid", [], report(xid(13, 'ApplicationXid')), ['Normal ApplicationXid']],
  ['a fault on an idle GPU', [], report(xid(48)), ['Warning FatalXid', 'Warning Held']],
  [
    'a fault on a busy GPU',
    [runPod],
    report(xid(48)),
    ['Warning FatalXid', 'Warning Held', 'Warning Evicting'],
  ],
  [
    'a fault in observe mode',
    [set({ flags: { mode: 'observe' } })],
    report(xid(48)),
    ['Warning FatalXid', 'Warning Deferred'],
  ],
  ["a person's drain", [], drain, ['Normal Held']],
  ['the last hold ends', [report(xid(48))], report(), ['Normal Undrained']],
  ['one of two holds ends', [report(xid(48)), drain], report(), ['Normal Released']],
  ['the Node is deleted', [], set({ facts: { node: undefined } }), ['Normal Retired']],
])('Events: %s', (_, preparations, change, expected) => {
  const node = new MadeUpNode(1);
  for (const prepare of preparations) prepare(node);
  node.plan();
  const before = node.status();
  change(node);
  node.plan();
  const notices = describeChanges(before, node.status());
  expect(notices.map(({ type, reason }) => `${type} ${reason}`)).toEqual(expected);
});
