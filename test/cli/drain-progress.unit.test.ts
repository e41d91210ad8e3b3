import { expect, test } from 'vitest';
import { drainProgress } from '../../cli/controls/drain-progress.ts';
import { MadeUpNode } from '../reconciler/policy/made-up-node.ts';

/** Of the drain of a GPU that has a pod. */
function progress(setUp, look = {}) {
  const node = new MadeUpNode(1);
  Object.assign(node.gpu(), { pods: ['train'], spec: { maintenance: { reason: 'riser' } } });
  setUp(node);
  node.plan();
  return drainProgress({ gpus: [node.status()], isWanted: true, isClosed: () => true, ...look });
}

const idle = (node) => (node.gpu().pods = []);

test.each([
  ['is being evicted', () => {}],
  ['may finish', (node) => (node.gpu().spec.maintenance.evict = false)],
  [
    'has to end by itself, since evicting is switched off for this node',
    (node) => (node.flags = { evicting: 'none' }),
  ],
])('the wait says that a pod %s', (fate, setUp) => {
  const remaining = ['GPUs still in use: 1 of 1', `pod default/train ${fate}`];
  expect(progress(setUp)).toEqual({ state: 'Occupied', remaining });
});

test('an idle GPU is drained only once new pods are kept off it', () => {
  expect(progress(idle, { isClosed: () => false }).state).toBe('NotTakenUp');
  expect(progress(idle).state).toBe('Empty');
});

test('the wait stops in observe mode, and when the drain has ended', () => {
  expect(progress((node) => (node.flags = { mode: 'observe' })).state).toBe('Stopped');
  expect(progress(idle, { isWanted: false }).state).toBe('Stopped');
});

test('under a device plugin, no pods count as none only if the agent can tell', () => {
  const underPlugin = (isAgentAlive) => (node) => {
    idle(node);
    node.facts = { isAgentAlive, isolation: { mode: 'Cordon', cause: 'DevicePlugin' } };
  };
  expect(progress(underPlugin(true)).state).toBe('Empty');
  expect(progress(underPlugin(false)).remaining).toEqual([
    'its pods are not known: the agent is silent',
  ]);
  expect(progress(underPlugin(true), { allocationsProblem: 'no socket' }).state).toBe('Occupied');
  // Claims show a DRA node's pods without its agent.
  expect(progress((node) => [idle(node), (node.facts.isAgentAlive = false)]).state).toBe('Empty');
});
