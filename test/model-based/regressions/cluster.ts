// The same as controller.ts, for changes of mode, named claims, new names and deleted Nodes.
import {
  HOLDS_GO_WITH_THE_NODE,
  LATER_PODS_ARE_EVICTED,
  NAMED_CLAIMS_GET_NO_CORDON,
  REPLAYED_LINES_ARE_NEW,
} from '../mutations.ts';
import { cachesExcept, fault, history } from '../plain-history.ts';
import { EACH_DETACH_IS_BRIEF } from './on-demand.ts';

const deleteNode = (agent, logOverflows = false) => {
  return { step: 'Node deleted', gpu: 'the same', seconds: 5, agent, logOverflows, wait: 8000 };
};

const podAfterXid = [fault(0, 'xid', 500), { step: 'pod starts', gpu: 0, wait: 8000 }];
const switchMode = { step: 'mode changes', wait: 8000 };
const pause = { step: 'pause or resume', wait: 8000 };
const silence = { step: 'silence or not', gpu: 0, by: 'uuid', wait: 8000 };

// Each has a test of its own, since `undo` needs only one of a test's histories to fail.
const RESTRAINTS = {
  'in observe mode': history({ mode: 'observe' }, ...podAfterXid, switchMode),
  "in observe mode, on a device plugin's node": history(
    { mode: 'observe', devicePlugin: 'node-a' },
    ...podAfterXid,
    switchMode,
  ),
  'during a pause': history({}, pause, ...podAfterXid, pause),
  'under a silence': history({}, silence, ...podAfterXid, silence),
};

const KEEPS_NAMES_AHEAD = {
  file: 'reconciler/policy/names-ahead.ts',
  text: 'known && { minor: known.minor, devices: [] }',
  replacement: 'known',
};

export const CLUSTER_REGRESSIONS = [
  ...Object.entries(RESTRAINTS).map(([when, given]) => ({
    behaviour: `an Xid that was logged ${when} evicts no pod that started after it`,
    invariant: 10,
    undo: LATER_PODS_ARE_EVICTED,
    given: [given],
  })),
  ...['none', 'node-a'].map((devicePlugin) => ({
    behaviour: `a pod that followed an Xid while no controller ran is spared (device plugin: ${devicePlugin})`,
    invariant: 10,
    undo: {
      file: 'reconciler/policy/plan-node.ts',
      text: 'withoutLaterPods(unacted, claims, newPluginPods)',
      replacement: 'unacted',
    },
    given: [
      history(
        { devicePlugin },
        pause,
        { step: 'controller crashes', wait: 0 },
        ...podAfterXid,
        pause,
      ),
    ],
  })),
  {
    behaviour: 'the rule for an Xid from the time of observe mode evicts no replacement',
    invariant: 10,
    undo: {
      file: 'reconciler/node/evict/evict-by-rules.ts',
      text: 'status.unacted &&',
      replacement: 'false &&',
    },
    given: [
      history(
        { mode: 'observe', cordoning: 'all', schedulerLagMs: 4000, pods: 6 },
        fault(0, 'xid', 8000),
        {
          ...switchMode,
          wait: 22_000,
        },
      ),
    ],
  },
  {
    behaviour: "a Deployment's replacements do not keep its named claim on a failed GPU",
    invariant: 12,
    undo: NAMED_CLAIMS_GET_NO_CORDON,
    given: ['remap failure', 'xid'].map((kind) =>
      history({ deployment: true }, fault(0, kind, 22_000)),
    ),
  },
  {
    behaviour: 'a hold outlasts its Node',
    invariant: 11,
    undo: HOLDS_GO_WITH_THE_NODE,
    given: ['runs on', 'restarts', 'restarts late'].map((agent) =>
      history({}, fault(3, 'remap pending', 3000), deleteNode(agent)),
    ),
  },
  {
    behaviour: 'a repaired Xid does not count again when its line is read again',
    invariant: 10,
    undo: REPLAYED_LINES_ARE_NEW,
    given: [history({}, fault(0, 'xid', 22_000), deleteNode('restarts'))],
  },
  {
    behaviour: "a fabric's GPU keeps its hold when its Node is back within the grace time",
    invariant: 11,
    undo: {
      file: 'reconciler/policy/retirement.ts',
      text: "STEPS_TOO_LATE_TO_RETURN.includes(resource?.status?.operation?.step ?? '')",
      replacement: 'resource',
    },
    given: [
      history({ fabricGpus: 1 }, fault(0, 'xid', 22_000), deleteNode('restarts')),
      history(
        { fabricGpus: 1 },
        fault(0, 'xid', 22_000),
        fault(0, 'loss', 500),
        deleteNode('restarts late'),
      ),
      history(
        { fabricGpus: 1 },
        fault(2, 'xid', 8000),
        fault(0, 'xid', 500),
        deleteNode('runs on'),
      ),
    ],
  },
  {
    behaviour: 'a deferred Xid is not forgotten when its line has left the log with a new agent',
    invariant: 9,
    undo: {
      file: 'reconciler/policy/logged-faults.ts',
      text: '!isAcknowledged(lastSeen, placement, facts.now)',
      replacement: 'false',
    },
    given: [history({ mode: 'observe' }, fault(4, 'xid', 3000), deleteNode('restarts', true))],
  },
  {
    behaviour: 'a pod that got a healthy GPU just before its detach may finish',
    invariant: 1,
    undo: {
      file: 'model/resources/hold.ts',
      text: "['Attach', 'Detach'].includes(owner)",
      replacement: 'false',
    },
    given: [
      history(
        {
          schedulerLagMs: 4000,
          fabricGpus: 1,
          deployment: true,
          lagging: cachesExcept('gpunodes'),
        },
        { step: 'request deleted', node: 'node-a', wait: 500 },
        { step: 'undrain', gpu: 'the same', wait: 8000 },
      ),
    ],
  },
  {
    behaviour: 'a pod that waits for a placeholder lets go of a GPU that is being detached',
    invariant: 13,
    // Either of the two guards is enough.
    undo: [
      {
        file: 'reconciler/on-demand/gather/pods.ts',
        text: "owner === 'Detach'",
        replacement: 'false',
      },
      EACH_DETACH_IS_BRIEF,
    ],
    given: [
      history(
        { cordoning: 'all', schedulerLagMs: 4000, fabricGpus: 1, onDemand: { maxPerNode: 2 } },
        { step: 'time passes', wait: 8000 },
        { step: 'pod asks', claim: { count: 2, fits: 'the pool', node: 'node-a' }, wait: 2000 },
        { step: 'resize', node: 'node-a', size: 0, force: false, wait: 8000 },
      ),
    ],
  },
  {
    behaviour: 'a GPU that is lost in a reboot keeps no rule on the neighbour that has its name',
    invariant: 1,
    // Either of the two guards is enough.
    undo: [
      KEEPS_NAMES_AHEAD,
      { ...KEEPS_NAMES_AHEAD, text: ' || minor === known?.minor', replacement: '' },
    ],
    given: [
      history({ lagging: ['gpunodes'] }, fault(0, 'loss for good', 8000), {
        step: 'reboot',
        gpu: 0,
        shift: 0,
        wait: 8000,
      }),
    ],
  },
  {
    behaviour: 'a pod that got a GPU during its attach is not late for a fault that follows',
    invariant: 1,
    undo: {
      file: 'reconciler/policy/outage.ts',
      text: 'hasBeenKeptOut ? lastStatus?.outage?.devices : undefined',
      replacement: 'lastStatus?.outage?.devices',
    },
    given: [
      history(
        { schedulerLagMs: 4000, fabricGpus: 1, pods: 7, lagging: ['resourceslices'] },
        fault('the same', 'remap pending', 0),
        fault('the same', 'xid', 8000),
      ),
    ],
  },
  {
    behaviour: 'no reset is ordered behind a cordon that has gone with its Node',
    invariant: 4,
    undo: {
      file: 'reconciler/node/orders/obstacles.ts',
      text: 'await hasNodeChanged(view, node)',
      replacement: 'false',
    },
    given: [
      history(
        {
          devicePlugin: 'node-a',
          lagging: cachesExcept('gpunodes', 'resourceclaims'),
        },
        fault('the same', 'xid', 3000),
        {
          step: 'Node deleted',
          gpu: 'the same',
          seconds: 1,
          agent: 'restarts',
          logOverflows: true,
          wait: 1000,
        },
      ),
    ],
  },
  {
    behaviour: 'a GPU that is lost before it has had its next name gets no rule on that name',
    invariant: 1,
    undo: KEEPS_NAMES_AHEAD,
    given: [
      history(
        {},
        { step: 'reboot', gpu: 7, shift: 1, wait: 0 },
        { step: 'active check', gpu: 7, finds: 'a flaw', wait: 'rule written' },
        { step: 'drain or undrain a node', gpu: 7, wait: 'order' },
        { step: 'reboot', gpu: 'the same', shift: 1, wait: 3000 },
        fault('the same', 'xid', 8000),
        fault(6, 'loss for good', 500),
      ),
    ],
  },
];
