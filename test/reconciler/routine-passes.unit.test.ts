import { describe, expect, test } from 'vitest';
import { DAY } from '../../model/time.ts';
import { isGpuQuiet, nodesInRound } from '../../reconciler/routine-passes.ts';
import { finding, MadeUpNode, xid } from './policy/made-up-node.ts';

const fleetOf = (count) => Array.from({ length: count }, (_, index) => `node-${index}`);

describe.each([
  ['forHealth', 1000],
  ['forActiveChecks', 200],
])('%s', (purpose, most) => {
  const inRound = (nodes, round, isQuiet = () => true) =>
    nodesInRound(nodes, round, isQuiet)[purpose];

  test(`up to ${most} nodes are all looked at in each round`, () => {
    const nodes = fleetOf(most);
    for (const round of [0, 1, 2]) expect(inRound(nodes, round)).toEqual(nodes);
  });

  test('in a larger fleet quiet nodes take turns, and none is left out', () => {
    const nodes = fleetOf(4 * most + 123);
    const rounds = [7, 8, 9, 10, 11].map((round) => inRound(nodes, round));
    expect(Math.max(...rounds.map(({ length }) => length))).toBeLessThanOrEqual(most);
    expect(rounds.flat().sort()).toEqual(nodes.toSorted());
  });

  test('a node with anything wrong is in every round', () => {
    for (const round of [0, 1, 2, 3, 4])
      expect(inRound(fleetOf(5000), round, (node) => node !== 'node-17')).toContain('node-17');
  });
});

test.each([
  ['a hold', (node) => (node.gpu().findings = [xid(119)])],
  ['a finding that is only observed', (node) => (node.gpu().findings = [finding('PcieReplays')])],
  ['a silent agent', (node) => (node.facts.isAgentAlive = false)],
  ['a drain', (node) => (node.gpu().spec.maintenance = { reason: 'planned work' })],
])('a GPU with %s is not quiet', (_, change) => {
  const node = new MadeUpNode();
  expect(isGpuQuiet(node.status())).toBe(true);
  change(node);
  node.plan();
  expect(isGpuQuiet(node.status())).toBe(false);
});

test.each(['default', 'training'])('time alone changes nothing on a quiet GPU: %s', (profile) => {
  const node = new MadeUpNode();
  node.flags = { profile };
  node.gpu().pods = ['train'];
  node.plan();
  const before = node.status();
  node.now += 30 * DAY;
  node.plan();
  expect(node.status()).toEqual(before);
});
