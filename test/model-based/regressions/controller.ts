// Bugs that the model has found. `undo` puts each back, to show that its histories still meet it.
import { EARLY_RULES_ARE_NOT_COUNTED } from '../mutations.ts';
import { cachesExcept, fault, history } from '../plain-history.ts';

const range = (length) => Array.from({ length }, (_, index) => index);
const loseReply = (writeOf) => {
  return { step: 'API mishap', what: 'reply lost', writeOf, afterWrites: 0, wait: 0 };
};

const NO_READING_BACK = {
  file: 'reconciler/write-guard.ts',
  text: 'view.readBack(resource, object)',
  replacement: 'undefined',
};

const afterRule = (what, writeOf) => ({ ...loseReply(writeOf), what });

export const REGRESSIONS = [
  {
    behaviour:
      'a rule whose hold was lost in a crash counts against the budget, and goes with its fault',
    invariant: 6,
    undo: EARLY_RULES_ARE_NOT_COUNTED,
    given: [
      afterRule('crash after a write', 'devicetaintrules'),
      afterRule('crash before a write', 'gpus'),
    ].flatMap((crash) =>
      [[], [{ step: 'recovery', gpu: 2, wait: 0 }]].map((recovery) =>
        history({ budgetGpus: 1 }, crash, fault(2, 'xid', 500), ...recovery, fault(0, 'xid', 5000)),
      ),
    ),
  },
  {
    behaviour: 'a rule whose hold waits in a mass failure stays while its GPU cannot be read',
    invariant: 3,
    undo: {
      file: 'reconciler/policy/rule-without-hold.ts',
      text: '...unreported.map(holdUntilRead)',
      replacement: '',
    },
    given: [
      history(
        { budgetGpus: 24, moreNodes: 9 },
        {
          step: 'mass failure',
          fault: 'remap pending',
          slot: 0,
          gapMs: 0,
          crashAfter: 0,
          wait: 100,
        },
        { step: 'agent', gpu: 0, state: 'blind', wait: 0 },
      ),
    ],
  },
  {
    behaviour: 'a rule whose hold was lost in a crash stays while its agent is silent',
    invariant: 3,
    undo: {
      file: 'reconciler/policy/plan-node.ts',
      text: 'recoverHolds(placement, facts)',
      replacement: 'undefined',
    },
    given: [
      history(
        {},
        { step: 'fault and crash', gpu: 0, fault: 'xid', at: 'the hold', wait: 500 },
        { step: 'agent', gpu: 0, state: 'silent', wait: 0 },
        { step: 'watch breaks', cache: 'nodes', seconds: 30, wait: 50_000 },
      ),
    ],
  },
  {
    behaviour: 'a hold whose reply was lost counts against the budget',
    invariant: 6,
    undo: NO_READING_BACK,
    given: [
      history(
        { budgetGpus: 1, lagging: ['gpus'] },
        loseReply('gpus'),
        fault(0, 'xid', 20),
        { step: 'recovery', gpu: 0, wait: 500 },
        fault(2, 'xid', 500),
      ),
    ],
  },
  {
    behaviour: 'an order whose reply was lost keeps its hold from ending',
    invariant: 2,
    undo: NO_READING_BACK,
    given: [
      history(
        { lagging: ['gpunodes'] },
        fault(0, 'xid', 4000),
        { ...loseReply('gpunodes'), wait: 'order' },
        { step: 'undrain', gpu: 0, wait: 0 },
      ),
    ],
  },
  {
    behaviour: 'two resources never record one GPU, whichever replies are lost',
    invariant: 5,
    undo: NO_READING_BACK,
    given: range(12).map((index) =>
      history(
        { fabricPicks: true, lagging: ['composableresources'], repliesLostPercent: 20 + 3 * index },
        { step: 'resize', node: 'node-a', size: 3, force: false, wait: 40_000 },
      ),
    ),
  },
  {
    behaviour: 'a hold does not end just as a detach places its order',
    invariant: 2,
    undo: {
      file: 'reconciler/node/node-locks.ts',
      text: 'this.#lastInLine.get(node)?.then(work, work) ?? work()',
      replacement: 'work()',
    },
    given: range(10).map((index) =>
      history(
        { fabricGpus: 1 },
        fault(0, 'remap pending', 500),
        { step: 'resize', node: 'node-a', size: 0, force: false, wait: 'rule written' },
        { step: 'agent', gpu: 0, state: 'well', wait: 5000 + 5 * index },
        { step: 'undrain', gpu: 0, wait: 500 },
      ),
    ),
  },
  {
    behaviour: "a new leader counts its predecessor's last hold",
    invariant: 6,
    undo: {
      file: 'adapters/kube/leader-election.ts',
      text: 'await pause(marginLeftMs)',
      replacement: '',
    },
    given: [
      history(
        { replicas: 2, budgetGpus: 1, lagging: ['gpus', 'devicetaintrules'] },
        fault(2, 'remap failure', 100),
        { step: 'controller stops', wait: 20 },
        fault(0, 'xid', 8000),
      ),
    ],
  },
  {
    behaviour: 'a fault just after a reboot does not evict from the GPU that has taken its name',
    invariant: 1,
    undo: {
      file: 'reconciler/node/confirm-names.ts',
      text: 'if (passedOn)',
      replacement: 'if (false)',
    },
    given: ['remap failure', 'xid'].map((kind) =>
      history(
        { lagging: ['resourceslices'] },
        { step: 'reboot', gpu: 0, shift: 1, wait: 17_100 },
        { step: 'pod starts', gpu: 1, wait: 0 },
        fault(0, kind, 8000),
      ),
    ),
  },
  {
    behaviour: 'a lost GPU that a reboot takes out of the report has not recovered',
    invariant: 3,
    undo: {
      file: 'reconciler/policy/release.ts',
      text: 'placement.reported !== undefined &&\n    placement.reported.presence',
      replacement: 'placement.reported?.presence',
    },
    given: [
      history(
        { fabricGpus: 1 },
        fault(0, 'loss for good', 'Remove'),
        { step: 'fabric outage', seconds: 40, wait: 500 },
        { step: 'reboot', gpu: 0, shift: 0, wait: 30_000 },
      ),
    ],
  },
  {
    behaviour: 'a repeat offender that is lost past the budget only gets its taint',
    invariant: 6,
    undo: {
      file: 'reconciler/policy/brakes.ts',
      text: "reason !== 'RepeatOffender'",
      replacement: 'true',
    },
    given: [
      history(
        { budgetGpus: 1 },
        fault(0, 'xid', 10_000),
        fault(0, 'xid', 10_000),
        fault(2, 'remap failure', 500),
        { step: 'pod starts', gpu: 0, wait: 500 },
        fault(0, 'loss', 3000),
      ),
    ],
  },
  {
    behaviour: 'a GPU that a reboot has put back on its bus is not cut, however late the report',
    invariant: 4,
    undo: {
      file: 'reconciler/fabric/detach/detach-from-fabric.ts',
      text: 'await view.gpuNodes.readBack({ name: run.node });',
      replacement: '',
    },
    given: range(8).map((index) =>
      history(
        { fabricGpus: 1, lagging: ['gpunodes'] },
        { step: 'pod ends', gpu: 0, leavesProcess: false, wait: 22_000 },
        { step: 'fabric mishap', what: 'request lost', wait: 0 },
        { step: 'resize', node: 'node-a', size: 0, force: false, wait: 'Remove' },
        { step: 'agent', gpu: 0, state: 'well', wait: 'Detach' },
        { step: 'agent', gpu: 0, state: 'well', wait: 1000 * index },
        { step: 'reboot', gpu: 0, shift: 0, wait: 22_000 },
      ),
    ),
  },
  {
    behaviour: 'a GPU that gets a new name during the last checks is not removed before its rule',
    invariant: 4,
    undo: {
      file: 'reconciler/node/orders/ensure-order.ts',
      text: 'if (!isRenamed)',
      replacement: 'if (true)',
    },
    given: [
      history(
        { replicas: 2, fabricGpus: 1 },
        { ...loseReply('gpunodes'), what: 'crash before a write' },
        { step: 'reboot', gpu: 0, shift: 2, wait: 0 },
        { step: 'resize', node: 'node-a', size: 0, force: false, wait: 'order' },
      ),
    ],
  },
  {
    behaviour: 'a cache that has been away for long does not act before it has caught up',
    invariant: 1,
    undo: {
      file: 'adapters/kube/informer.ts',
      text: ' || gapMs > LONGEST_RESUMED_GAP_MS',
      replacement: '',
    },
    given: [
      history(
        { lagging: cachesExcept('nodes') },
        { step: 'watch breaks', cache: 'gpunodes', seconds: 30, wait: 500 },
        fault(1, 'xid', 500),
        { step: 'reboot', gpu: 'the same', shift: 0, wait: 45000 },
      ),
    ],
  },
  {
    behaviour: 'a deleted rule that a lagging watch tells of takes no place in the budget',
    invariant: 6,
    undo: {
      file: 'adapters/kube/informer.ts',
      text: ' && !this.#forgotten.has(metadata.uid)',
      replacement: '',
    },
    given: [
      history(
        {
          fabricGpus: 1,
          lagging: cachesExcept('gpunodes', 'nodes'),
          moreNodes: 9,
        },
        { step: 'mass failure', fault: 'xid', slot: 1, gapMs: 5, crashAfter: 0, wait: 300 },
        { step: 'recovery', gpu: 6, wait: 0 },
        {
          step: 'mass failure',
          fault: 'remap pending',
          slot: 1,
          gapMs: 5,
          crashAfter: 0,
          wait: 300,
        },
      ),
    ],
  },
  {
    behaviour: 'a rule whose reply was lost counts against the budget',
    invariant: 6,
    undo: {
      file: 'reconciler/cache/cluster-caches.ts',
      text: 'this.rules, this.requests',
      replacement: 'this.requests',
    },
    // The undrain has to come between the rule and its hold.
    given: [0, 10, 20].map((waitMs) =>
      history(
        { budgetGpus: 1, lagging: ['devicetaintrules'] },
        loseReply('devicetaintrules'),
        fault(0, 'xid', waitMs),
        { step: 'undrain', gpu: 'the same', wait: 300 },
        fault(3, 'remap pending', 3000),
      ),
    ),
  },
  {
    behaviour: 'what comes back with a Node counts against the budget before that is stored',
    invariant: 6,
    undo: {
      file: 'reconciler/node/fleet-load.ts',
      text: 'if (!view.nodes.get(node)) return stored;',
      replacement: 'return stored;',
    },
    given: [
      history(
        { devicePlugin: 'node-a', fabricGpus: 1, deployment: true, moreNodes: 9 },
        { step: 'undrain', gpu: 1, wait: 8000 },
        {
          step: 'Node deleted',
          gpu: 2,
          seconds: 12,
          agent: 'runs on',
          logOverflows: false,
          wait: 'order',
        },
        fault(2, 'xid that no reset cures', 0),
        { step: 'watch breaks', cache: 'composableresources', seconds: 5, wait: 5 },
        { step: 'undrain', gpu: 4, wait: 'order' },
        { step: 'mass failure', fault: 'xid', slot: 0, gapMs: 0, crashAfter: 4, wait: 300 },
        { step: 'recovery', gpu: 'the same', wait: 'Attach' },
      ),
      history(
        {
          devicePlugin: 'node-a',
          budgetGpus: 10,
          kubernetesEvicts: false,
          repeatFaults: 2,
          fabricGpus: 1,
          deployment: true,
          moreNodes: 9,
        },
        { step: 'mass failure', fault: 'xid', slot: 0, gapMs: 40, crashAfter: 10, wait: 100 },
        { step: 'mass failure', fault: 'xid', slot: 1, gapMs: 0, crashAfter: 0, wait: 3000 },
        {
          step: 'mass failure',
          fault: 'xid that no reset cures',
          slot: 0,
          gapMs: 0,
          crashAfter: 0,
          wait: 300,
        },
        { step: 'recovery', gpu: 4, wait: 0 },
        {
          step: 'Node deleted',
          gpu: 1,
          seconds: 1,
          agent: 'restarts late',
          logOverflows: false,
          wait: 500,
        },
        { step: 'mass failure', fault: 'loss', slot: 1, gapMs: 0, crashAfter: 0, wait: 300 },
        { step: 'agent', gpu: 'the same', state: 'silent', wait: 22000 },
      ),
    ],
  },
];
