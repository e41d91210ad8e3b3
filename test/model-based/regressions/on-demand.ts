// Bugs of attach on demand, in the form of controller.ts.
import { history } from '../plain-history.ts';

const EACH_GATE_IS_BRIEF = {
  file: 'reconciler/on-demand/gather/lasting-holds.ts',
  text: 'cannotBeTested || hasFailedGate(gpu) || isStalledAtGate(context, gpu, hold)',
  replacement: 'false',
};

export const EACH_DETACH_IS_BRIEF = {
  file: 'reconciler/on-demand/gather/lasting-holds.ts',
  text: "isOverdue || (hold.owner === 'Detach' && hasPod)",
  replacement: 'false',
};

export const ON_DEMAND_REGRESSIONS = [
  {
    behaviour: 'a pod gets another GPU when the pool hands out one that MIG has split',
    invariant: 13,
    undo: {
      file: 'reconciler/on-demand/gather/gpus.ts',
      text: "if (isPartitioned(view, gpu)) return 'Unusable';",
      replacement: '',
    },
    given: [
      history(
        {
          deployment: true,
          amd: 'early',
          onDemand: { maxPerNode: 4 },
          claims: [
            { count: 1, fits: 'the pool' },
            { count: 3, fits: 'the pool' },
          ],
          lent: 5,
        },
        { step: 'pod leaves', pod: 1, wait: 1000 },
        {
          step: 'Node deleted',
          gpu: 1,
          seconds: 12,
          agent: 'runs on',
          logOverflows: false,
          wait: 3000,
        },
        { step: 'new MIG layout', gpu: 5, layout: 'halves', wait: 'Detach' },
        { step: 'new MIG layout', gpu: 'the same', layout: 'one large', wait: 22000 },
      ),
    ],
  },
  {
    behaviour: 'a GPU that a person has undrained with its fault goes back',
    invariant: 13,
    undo: {
      file: 'reconciler/on-demand/gather/gpus.ts',
      text: "'Held' : 'Unusable'",
      replacement: "'Held' : 'Held'",
    },
    given: [
      history(
        { onDemand: { maxPerNode: 2 }, claims: [{ count: 1, fits: 'the pool' }] },
        { step: 'reboot', gpu: 5, shift: 1, wait: 22000 },
        { step: 'fault and crash', gpu: 'the same', fault: 'xid', at: 'the rule', wait: 20 },
        { step: 'undrain', gpu: 'the same', wait: 20 },
      ),
    ],
  },
  {
    behaviour: 'a pod does not wait behind the cordon of a gate whose check waits for another pod',
    invariant: 13,
    undo: EACH_GATE_IS_BRIEF,
    given: [
      history(
        { cordoning: 'all', pods: 7, gate: 'after the nodes', onDemand: { maxPerNode: 2 } },
        { step: 'pod asks', claim: { count: 1, fits: 'the pool' }, wait: 1500 },
        { step: 'undrain after a check', gpu: 4, wait: 8000 },
      ),
    ],
  },
  {
    behaviour: "a pod does not wait for a GPU that someone else's rule keeps from the gate's check",
    invariant: 13,
    undo: {
      file: 'reconciler/on-demand/gather/gpus.ts',
      text: 'view.hasForeignRuleOn(gpu.devices)',
      replacement: 'false',
    },
    given: [
      history(
        {
          gate: 'before the nodes',
          onDemand: { maxPerNode: 2 },
          claims: [{ count: 1, fits: 'the pool', node: 'node-a' }],
        },
        { step: 'time passes', wait: 'Rescan' },
        { step: 'own rule', gpu: 0, wait: 8000 },
      ),
    ],
  },
  {
    behaviour:
      "a pod does not wait behind the cordon of a lost GPU that is held for the gate's check",
    invariant: 13,
    undo: EACH_GATE_IS_BRIEF,
    given: [
      history(
        {
          fabricMishaps: ['request lost'],
          amd: 'early',
          profile: 'training',
          onDemand: { maxPerNode: 2 },
        },
        { step: 'pod asks', claim: { count: 2, fits: 'the pool' }, wait: 'Detach' },
        { step: 'fault and crash', gpu: 3, fault: 'loss', at: 'the rule', wait: 0 },
        { step: 'undrain after a check', gpu: 'the same', wait: 'rule written' },
      ),
    ],
  },
  {
    behaviour: 'a pod does not wait behind the cordon of a GPU that no check can test',
    invariant: 13,
    undo: EACH_GATE_IS_BRIEF,
    given: [
      history(
        {
          ...{ mig: true, repliesLostPercent: 25, profile: 'training', hasFailedBefore: true },
          onDemand: { maxPerNode: 4 },
          claims: [
            { count: 2, fits: 'any', node: 'node-b' },
            { count: 1, fits: 'any' },
          ],
        },
        { step: 'resize', node: 'node-a', size: 2, force: false, wait: 'Attach' },
        { step: 'fault', gpu: 5, fault: 'remap failure', wait: 3000 },
        { step: 'undrain', gpu: 'the same', wait: 3000 },
        { step: 'undrain after a check', gpu: 6, wait: 'Detach' },
      ),
    ],
  },
  {
    behaviour: 'a pod does not wait behind the cordon of a detach that waits for another pod',
    invariant: 13,
    undo: EACH_DETACH_IS_BRIEF,
    given: [
      history(
        { cordoning: 'all', fabricGpus: 1, onDemand: { maxPerNode: 4 } },
        { step: 'time passes', wait: 8000 },
        { step: 'pod asks', claim: { count: 3, fits: 'any', node: 'node-a' }, wait: 20000 },
        { step: 'pod asks', claim: { count: 1, fits: 'any', node: 'node-a' }, wait: 1500 },
        { step: 'resize', node: 'node-a', size: 0, force: false, wait: 3000 },
      ),
    ],
  },
];
