import { expect, test } from 'vitest';
import { callsForReset } from '../../../reconciler/policy/plan-node.ts';
import { waitsForPerson } from '../../../reconciler/policy/release.ts';
import { POLICY_TABLE, REASONS } from '../../../model/reasons.ts';
import { finding, MadeUpNode } from './made-up-node.ts';

const BAD = REASONS.filter((reason) =>
  ['Degraded', 'Faulty'].includes(POLICY_TABLE[reason].health),
);
const both = (text) => [text, text];

test.each(BAD.filter((reason) => POLICY_TABLE[reason].action === 'Observe'))(
  "by default %s on a node changes nothing in a GPU's status",
  (reason) => {
    const node = new MadeUpNode();
    const before = node.status();
    node.nodeFindings = [finding(reason)];
    node.plan();
    expect(node.status()).toEqual(before);
  },
);

// The first needs its GPUs' findings, and only a GPU can have the second.
const STAND_ALONE = BAD.filter(
  (reason) => !['NodeRebootRequired', 'PrepareFailed'].includes(reason),
);

test.each(STAND_ALONE)(
  'raised, %s on a node holds its GPUs while it lasts, and blames none',
  (reason) => {
    const node = new MadeUpNode();
    node.flags.policy = `{reasons: {${reason}: Drain}}`;
    // A custom check's pass ends no hold.
    const rounds = reason === 'HardwareCheckFailed' ? 1 : 4;
    for (let round = 0; round < rounds; round++) {
      node.nodeFindings = [finding(reason)];
      expect(node.plan()).toEqual(both(`Drain ${reason}`));
      const { holds, health, faultTimes } = node.status();
      expect([health, faultTimes]).toEqual(['Healthy', []]);
      expect([callsForReset(holds), holds.some(waitsForPerson)]).toEqual([false, false]);
      node.nodeFindings = [];
      if (rounds > 1) expect(node.plan()).toEqual(both('in service'));
    }
  },
);

test("a server's hold does not keep a GPU from its reset, or its node from a second reboot", () => {
  const node = new MadeUpNode(1);
  node.flags.policy = '{reasons: {FanFailed: Taint}}';
  node.nodeFindings = [finding('FanFailed')];
  node.gpu().findings = [finding('RemapPending')];
  node.plan();
  expect(callsForReset(node.status().holds)).toBe(true);

  node.gpu().findings = [finding('PcieFatalError')];
  node.plan();
  node.status().rebootRequest.bootId = 'the boot before';
  node.gpu().findings = [];
  expect(node.plan()).toEqual(['Taint FanFailed']);
  node.gpu().findings = [finding('PcieFatalError')];
  node.plan();
  expect(node.status().rebootRequest).toMatchObject({ state: 'Open' });
});
