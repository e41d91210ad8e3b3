// Bugs in which a crash, a silent agent or a deleted Node lost what was known of a GPU.
import { cachesExcept, fault, history } from '../plain-history.ts';

export const LOST_RECORD_REGRESSIONS = [
  {
    behaviour:
      "a rule whose hold was lost in a crash keeps its place against its own node's next fault",
    invariant: 6,
    undo: {
      file: 'reconciler/policy/plan-node.ts',
      text: 'brakes.countRuleWithoutHold(uuid, reason)',
      replacement: '',
    },
    given: [
      history(
        { budgetGpus: 3 },
        {
          step: 'fault and crash',
          gpu: 5,
          fault: 'xid that no reset cures',
          at: 'the hold',
          wait: 500,
        },
        fault(4, 'xid', 500),
        fault(0, 'xid', 0),
        fault(1, 'xid', 8000),
      ),
    ],
  },
  {
    behaviour: "a re-test's hold stays while the GPU cannot be read",
    invariant: 3,
    undo: {
      file: 'reconciler/policy/release.ts',
      text: "isRetested && healthOf(findings) !== 'Unknown'",
      replacement: 'isRetested',
    },
    given: [
      history(
        { cordoning: 'all' },
        { step: 'active check', gpu: 'the same', finds: 'a flaw', wait: 3000 },
        fault('the same', 'xid', 8000),
        { step: 'agent', gpu: 0, state: 'blind', wait: 1000 },
        { step: 'drain', gpu: 3, wait: 3000 },
      ),
    ],
  },
  {
    behaviour: 'a held GPU keeps a rule if it is renamed just before its Node is deleted',
    invariant: 11,
    undo: {
      file: 'reconciler/policy/retirement.ts',
      text: 'kept.length > 0 ? kept : published.of(uuid)',
      replacement: 'kept',
    },
    given: [
      history(
        {
          lagging: cachesExcept('nodes'),
        },
        { step: 'reboot', gpu: 'the same', shift: 1, wait: 'Remove' },
        { step: 'drain or undrain a node', gpu: 'the same', wait: 1000 },
        fault('the same', 'remap failure', 'order'),
        {
          step: 'Node deleted',
          gpu: 7,
          seconds: 12,
          agent: 'restarts',
          logOverflows: true,
          wait: 'Attach',
        },
      ),
    ],
  },
  {
    behaviour: 'a deferred fault outlasts a silent agent that has lost its log',
    invariant: 9,
    undo: {
      file: 'reconciler/policy/logged-faults.ts',
      text: '!isAcknowledged(lastSeen, placement, facts.now)',
      replacement: 'lastStatus.deferred.some((one) => one.reason === reason)',
    },
    given: [
      history(
        {},
        { step: 'fault and crash', gpu: 'the same', fault: 'xid', at: 'the rule', wait: 500 },
        { step: 'silence or not', gpu: 'the same', by: 'reason', wait: 8000 },
        {
          step: 'fault and crash',
          gpu: 'the same',
          fault: 'remap failure',
          at: 'the hold',
          wait: 3000,
        },
        {
          step: 'Node deleted',
          gpu: 1,
          seconds: 1,
          agent: 'restarts late',
          logOverflows: true,
          wait: 20,
        },
      ),
    ],
  },
  {
    behaviour: 'a GPU keeps its fault if its Node is deleted in mid-attach',
    invariant: 9,
    undo: {
      file: 'reconciler/policy/placement.ts',
      text: ' || isAttaching',
      replacement: '',
    },
    given: [
      history(
        { devicePlugin: 'node-a', budgetGpus: 2, fabricPicks: true, pods: 3 },
        { step: 'resize', node: 'node-b', size: 1, force: true, wait: 0 },
        fault('the same', 'loss for good', 500),
        { step: 'resize', node: 'node-a', size: 2, force: true, wait: 'order' },
        fault('the same', 'xid', 22000),
        { step: 'Deployment starts', gpu: 6, wait: 1000 },
        {
          step: 'Node deleted',
          gpu: 'the same',
          seconds: 1,
          agent: 'restarts',
          logOverflows: true,
          wait: 8000,
        },
      ),
    ],
  },
  {
    behaviour: 'a failed remap counts once, though its GPU is detached and attached again',
    invariant: 10,
    undo: {
      file: 'reconciler/policy/permanent-faults.ts',
      text: "reported?.presence !== 'Removed' &&",
      replacement: '',
    },
    given: [
      history(
        { fabricGpus: 1, pods: 3 },
        { step: 'drain', gpu: 'the same', wait: 'Attach' },
        fault('the same', 'remap failure', 'order'),
        { step: 'reboot', gpu: 'the same', shift: 1, wait: 'Detach' },
        { step: 'undrain', gpu: 0, wait: 'Attach' },
        { step: 'reboot', gpu: 'the same', shift: 2, wait: 'Remove' },
        fault('the same', 'xid', 3000),
        fault('the same', 'xid that no reset cures', 22000),
        fault(4, 'remap failure', 3000),
        fault(0, 'remap failure', 3000),
      ),
    ],
  },
  {
    behaviour: 'a rule whose hold was lost in a crash stays when its report goes with the Node',
    invariant: 3,
    undo: {
      file: 'reconciler/policy/rule-without-hold.ts',
      text: '!facts.gpuNode?.status ||',
      replacement: '',
    },
    given: [
      history(
        { replicas: 2 },
        {
          step: 'fault and crash',
          gpu: 'the same',
          fault: 'xid that no reset cures',
          at: 'the rule',
          wait: 500,
        },
        {
          step: 'Node deleted',
          gpu: 'the same',
          seconds: 5,
          agent: 'restarts late',
          logOverflows: false,
          wait: 1000,
        },
      ),
    ],
  },
];
