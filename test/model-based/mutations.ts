export const LATER_PODS_ARE_EVICTED = {
  mistake: 'a log line that was left unacted evicts whichever pod is there',
  file: 'reconciler/policy/unacted-evidence.ts',
  text: 'hasLaterPod && !hold.isConfirmed',
  replacement: 'false',
};

export const REPLAYED_LINES_ARE_NEW = {
  mistake: 'a log line that is read again is a new fault',
  file: 'reconciler/policy/logged-faults.ts',
  text: 'lastStatus?.kernelLog?.bootId === report.bootId ? lastStatus.kernelLog : undefined',
  replacement: 'undefined',
};

export const HOLDS_GO_WITH_THE_NODE = {
  mistake: 'a GPU whose Node is deleted is retired like any other',
  file: 'reconciler/policy/retirement.ts',
  text: 'keepForReturn(placement, retiredAt, facts)',
  replacement: 'undefined',
};

export const NAMED_CLAIMS_GET_NO_CORDON = {
  mistake: 'a rule is thought to keep new pods out of a named claim',
  file: 'reconciler/node/taint/cordon.ts',
  text: 'await explainNamedClaim(context, status)',
  replacement: 'undefined',
};

export const EARLY_RULES_ARE_NOT_COUNTED = {
  mistake: 'a rule whose hold was lost in a crash is left out of the budget',
  file: 'reconciler/node/fleet-load.ts',
  text: 'this.#taintedWithoutHold(node, budget)',
  replacement: '[]',
};

const CRASH_BEFORE_HOLD = 'crash between a rule and its hold';

/**
 * For each invariant, a mistake in the product's source that breaks it. No file is changed.
 * With a `theme`, only its histories are searched, which saves time. With `after`, a breach counts
 * only in a history in which that has happened.
 */
export const MUTATIONS = [
  {
    invariant: 1,
    mistake: 'a GPU keeps a name that has passed to another',
    file: 'reconciler/policy/device-names.ts',
    text: '!facts.published.namesAnother(device, uuid)',
    replacement: 'true',
  },
  {
    invariant: 2,
    mistake: 'a hold may end while an order is outstanding',
    file: 'reconciler/policy/release.ts',
    text: 'if (outstandingOrder(facts.gpuNode)?.uuid === placement.uuid) return false;',
    replacement: '',
  },
  {
    invariant: 3,
    mistake: 'a GPU that cannot be read counts as re-checked',
    file: 'reconciler/policy/release.ts',
    text: "['Unknown', 'Lost'].includes",
    replacement: "['Lost'].includes",
  },
  {
    invariant: 4,
    mistake: 'an order does not wait for the scheduler',
    file: 'reconciler/node/orders/obstacles.ts',
    text: 'if (holders.length === 0) return schedulerWait(context, status, requeueAfter);',
    replacement: 'if (holders.length === 0) return undefined;',
  },
  {
    invariant: 5,
    mistake: 'a fabric call without a reply is taken to have failed',
    file: 'reconciler/fabric/machines/fabric-call.ts',
    text: "if (outcome === 'Unclear') return unresolved;",
    replacement: "if (outcome === 'Unclear') return undefined;",
  },
  {
    invariant: 6,
    mistake: 'the budget leaves out what is held on other nodes',
    file: 'reconciler/policy/brakes.ts',
    text: 'this.#load.held(budget) + ',
    replacement: '',
  },
  {
    invariant: 6,
    mistake: "a fleet's only fault has to fit the budget",
    file: 'reconciler/policy/brakes.ts',
    text: 'isOnlyFault ? 0 : -1',
    replacement: '-1',
  },
  {
    invariant: 6,
    theme: 'training',
    mistake: 'the node budget leaves out the other nodes',
    file: 'reconciler/policy/whole-node.ts',
    text: ' - load.heldNodes()',
    replacement: '',
  },
  {
    invariant: 7,
    mistake: 'a cache whose watch has broken still counts as fresh',
    file: 'adapters/kube/informer.ts',
    text: "this.#state = 'stale';",
    replacement: '',
  },
  {
    invariant: 7,
    mistake: 'a leader that was frozen does not look at the time',
    file: 'adapters/kube/leader-election.ts',
    text: 'return performance.now() < this.#mayActUntil;',
    replacement: 'return this.#mayActUntil > 0;',
  },
  {
    invariant: 8,
    mistake: 'requests are served in observe mode',
    file: 'reconciler/fabric/requests/request-reconciler.ts',
    text: 'if (isDeferred) return this.#announceDeferral(request, plan, leaving);',
    replacement: '',
  },
  {
    invariant: 9,
    mistake: "a step's start time moves whenever its message does",
    file: 'reconciler/node/orders/progress.ts',
    text: 'step === progress.step ?',
    replacement: 'step === progress.step && message === progress.message ?',
  },
  {
    invariant: 4,
    theme: 'mixed fleet',
    mistake: 'a GPU whose reset takes its hive is reset like any other',
    file: 'vendors/amd/profile.ts',
    text: 'canReset: false',
    replacement: 'canReset: true',
  },
  {
    invariant: 1,
    theme: 'crash before a hold',
    mistake: 'a rule goes only where a hold has ended, and a crash leaves one without',
    file: 'reconciler/node/taint/sync-rules.ts',
    text: '!guardsUnreadableGpu(view, node, rule)',
    replacement: "statuses.some(({ history }) => history.some(({ event }) => event === 'Held'))",
    after: CRASH_BEFORE_HOLD,
  },
  {
    invariant: 6,
    theme: 'crash before a hold',
    ...EARLY_RULES_ARE_NOT_COUNTED,
    after: CRASH_BEFORE_HOLD,
  },
  { invariant: 10, theme: 'switches', ...LATER_PODS_ARE_EVICTED },
  { invariant: 10, theme: 'deleted Nodes', ...REPLAYED_LINES_ARE_NEW },
  { invariant: 11, theme: 'deleted Nodes', ...HOLDS_GO_WITH_THE_NODE },
  { invariant: 12, theme: 'switches', ...NAMED_CLAIMS_GET_NO_CORDON },
  {
    invariant: 13,
    theme: 'on demand',
    mistake: 'a placeholder has no binding condition',
    file: 'reconciler/on-demand/write-offers.ts',
    text: 'bindingConditions: [BINDING_CONDITION],',
    replacement: '',
  },
  {
    invariant: 13,
    theme: 'on demand',
    mistake: 'an idle GPU goes back only when a pod needs it elsewhere',
    file: 'reconciler/on-demand/plan/returns.ts',
    text: 'mayGoAfter(facts.idleMs)',
    replacement: '() => false',
  },
];
