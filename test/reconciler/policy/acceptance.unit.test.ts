import { describe, expect, test } from 'vitest';
import { whatReleases } from '../../../model/hold-release.ts';
import { STARTUP_TAINT } from '../../../model/resources/acceptance.ts';
import { activeCheckSpecSchema } from '../../../model/resources/active-check.ts';
import {
  AFTER_CHECK_ANNOTATION,
  LEMON_LABEL,
  MAINTENANCE_ANNOTATION,
  MAINTENANCE_EVICT_ANNOTATION,
} from '../../../model/resources/core.ts';
import { usesNodeBudget } from '../../../model/resources/gpu.ts';
import { PublishedDevices } from '../../../model/resources/published-devices.ts';
import { DAY, HOUR, isoTime, MINUTE } from '../../../model/time.ts';
import { getsPastCordon } from '../../../reconciler/active-checks/availability.ts';
import { finding, MadeUpNode, START, uuidOf, xid } from './made-up-node.ts';

const both = (text) => [text, text];
const FREE = 'in service';
const HELD = 'Taint Acceptance';
const TRAINING = { profile: 'training' };

function check(name, spec = {}) {
  return {
    metadata: { name, uid: `${name}-uid` },
    spec: activeCheckSpecSchema.parse({ image: 'made-up', ...spec }),
    status: spec.requiredForAcceptance ? { requiredSince: isoTime(START - DAY) } : {},
  };
}

const required = (spec = {}) => check('burn-in', { requiredForAcceptance: true, ...spec });

/** It has joined a minute ago, and been planned once. */
function newNode(checks = [required()], setUp = undefined) {
  return new MadeUpNode(2, (node) => {
    node.node.metadata.creationTimestamp = isoTime(START - MINUTE);
    node.facts.activeChecks = checks;
    setUp?.(node);
  });
}

/** It was in service before there were any checks. */
function runningNode(checks = [required()], flags = {}) {
  const node = newNode([], (node) => (node.flags = flags));
  node.facts.activeChecks = checks;
  node.now += 2 * DAY;
  expect(node.plan()).toEqual(both(FREE));
  return node;
}

/** Stores the result of a run that begins and ends now, and plans again. */
function run(node, name, result, gpus = [0, 1]) {
  const at = isoTime((node.now += 10));
  const failure = result === 'fail' ? { message: 'bad sums', since: at, lastSeen: at } : undefined;
  for (const status of gpus.map((gpu) => node.status(gpu))) {
    const others = (status.checks ?? []).filter((other) => other.name !== name);
    const last = { name, checkUid: `${name}-uid`, result, startedAt: at, endedAt: at, failure };
    status.checks = [...others, last];
  }
  return node.plan();
}

function reboot(node) {
  node.boot = { bootId: `boot-${node.now}`, bootSeenAt: isoTime(node.now) };
}

function annotate(node, annotations) {
  node.node.metadata.annotations = annotations;
  return node.plan();
}

function registerAgain(node, labels = {}) {
  node.facts.node = undefined;
  expect(node.plan()).toEqual(both('retired'));
  delete node.facts.node;
  Object.assign(node.node.metadata, { uid: 'other', creationTimestamp: isoTime(node.now), labels });
  return node.plan();
}

/** A fault on the first GPU, and its end. */
function failAndRecover(node, fault, repair = undefined) {
  node.gpu().findings = [{ ...fault, since: isoTime(node.now) }];
  expect(node.plan()[0]).toContain(fault.reason);
  node.gpu().findings = [];
  repair?.(node);
  return node.plan();
}

const awaited = (node, gpu = 0) => node.status(gpu).acceptance?.checks.map(({ name }) => name);
const wayOut = (node) => whatReleases(node.status().holds[0], node.status());

describe('a new node', () => {
  test('takes no work until each GPU has passed; an error and a fail are no pass', () => {
    const node = newNode();
    expect(node.status().acceptance.cause).toBe('NewNode');
    expect(wayOut(node)).toContain('burn-in has not started');
    expect(run(node, 'burn-in', 'error')).toEqual(both(HELD));
    expect(run(node, 'burn-in', 'fail')).toEqual(both(HELD));
    expect(node.status().holds[0].message).toContain('It has failed burn-in: bad sums');
    expect(run(node, 'burn-in', 'pass', [1])).toEqual([HELD, FREE]);
    expect(run(node, 'burn-in', 'pass', [0])).toEqual(both(FREE));
    expect([node.plan(), node.status().acceptance]).toEqual([both(FREE), undefined]);
  });

  test.each([
    [MINUTE, HELD],
    [HOUR, FREE],
  ])('whose label comes after %i ms is: %s', (delay, expected) => {
    const node = newNode([required({ nodeSelector: { pool: 'a' } })]);
    node.now += delay;
    expect(node.plan()).toEqual(both(FREE));
    node.node.metadata.labels = { pool: 'a' };
    expect(node.plan()).toEqual(both(expected));
  });

  test('has to pass what the check depends on too, and nothing else', () => {
    const node = newNode([required({ dependsOn: ['sums'] }), check('sums'), check('nightly')]);
    expect(awaited(node)).toEqual(['burn-in', 'sums']);
  });

  test('waits for nothing that is not required, does not select it, or cannot run on it', () => {
    const underPlugin = (node) =>
      (node.facts.isolation = { mode: 'Cordon', cause: 'DevicePlugin' });
    for (const node of [
      newNode([check('retest', { runAfterRepair: true })]),
      newNode([required({ nodeSelector: { pool: 'other' } })]),
      newNode([required({ suspend: true })]),
      newNode([required()], underPlugin),
    ])
      expect(node.plan()).toEqual(both(FREE));
  });

  test('is held before its DRA plugin has published a GPU', () => {
    const node = newNode([required()], (node) => (node.facts.published = new PublishedDevices([])));
    expect([node.plan(), node.status().devices]).toEqual([both(HELD), []]);
  });

  test.each([{}, TRAINING])(
    'uses no budget, meets no brake and evicts nothing, with %o',
    (flags) => {
      const node = newNode([required()], (node) => {
        node.flags = flags;
        node.gpu().pods = ['early'];
        Object.assign(node.fleet, { held: { Hardware: 8, Workload: 8 }, heldNodes: 1 });
      });
      expect(node.plan()).toEqual(both(HELD));
      const { holds, faultTimes } = node.status();
      expect([holds[0].budget, usesNodeBudget(node.status()), faultTimes]).toEqual([
        undefined,
        false,
        [],
      ]);
      expect(Boolean(holds[0].wholeNode)).toBe(flags === TRAINING);
    },
  );

  test.each([
    [{ mode: 'observe' }, 'ObserveMode'],
    [{ tainting: 'none' }, 'TaintingOff'],
  ])('is not taken out with %o, nor when that ends', (flags, cause) => {
    const node = newNode([required()], (node) => (node.flags = flags));
    expect(node.status()).toMatchObject({ holds: [], deferred: [{ reason: 'Acceptance', cause }] });
    node.flags = {};
    expect(node.plan()).toEqual(both(FREE));
  });

  test.each([
    ['deleting the check', (node) => (node.facts.activeChecks = [])],
    ['making it optional', (node) => (node.facts.activeChecks = [check('burn-in')])],
    ['suspending it', (node) => (node.facts.activeChecks = [required({ suspend: true })])],
    ['an undrain', (node) => [0, 1].forEach((gpu) => node.release(gpu))],
  ])('is released by %s', (_, act) => {
    const node = newNode();
    act(node);
    expect([node.plan(), node.plan()]).toEqual([both(FREE), both(FREE)]);
  });

  test.each([
    ['a stale cache', { activeChecks: [], areChecksStale: true }],
    ['a check that cannot be read', { activeChecks: [], unreadableChecks: ['burn-in-uid'] }],
    ['a silent agent', { activeChecks: [], isAgentAlive: false }],
    ['a pause', { isPaused: true }],
  ])('is not released with %s', (_, facts) => {
    const node = newNode();
    Object.assign(node.facts, facts);
    expect([node.plan(), node.plan()]).toEqual([both(HELD), both(HELD)]);
  });

  test('that has failed is not let through by suspending the check', () => {
    const node = newNode();
    run(node, 'burn-in', 'fail', [0]);
    node.facts.activeChecks = [required({ suspend: true })];
    expect(node.plan()).toEqual([HELD, FREE]);
  });

  test('keeps its place and its start time when its Node is created again, still without labels', () => {
    const labels = { pool: 'a' };
    const node = newNode(
      [required({ nodeSelector: labels })],
      (node) => (node.node.metadata.labels = labels),
    );
    const { since } = node.status().acceptance;
    node.now += MINUTE;
    expect([registerAgain(node), node.status().acceptance.since]).toEqual([both(HELD), since]);
  });

  test('starts again after a reboot between two checks', () => {
    const node = newNode([required(), check('sums', { requiredForAcceptance: true })]);
    run(node, 'sums', 'pass');
    expect(awaited(node)).toEqual(['burn-in']);
    reboot(node);
    node.plan();
    expect(awaited(node)).toEqual(['burn-in', 'sums']);
  });
});

describe('the running fleet', () => {
  test.each([{}, TRAINING])('is not written to when a check becomes required, with %o', (flags) => {
    const node = runningNode([], flags);
    const before = structuredClone(node.status());
    node.facts.activeChecks = [required()];
    node.plan();
    expect(node.status()).toEqual(before);
  });

  test('stays in service at a first install, unless a Node asks with the start-up taint', () => {
    const old = (taints) =>
      newNode([required()], ({ node }) => {
        node.metadata.creationTimestamp = isoTime(START - 2 * DAY);
        node.spec.taints = taints;
      });
    expect(old([]).plan()).toEqual(both(FREE));
    expect(old([{ key: STARTUP_TAINT, effect: 'NoSchedule' }]).plan()).toEqual(both(HELD));
  });

  test('stays in service if its agent comes hours after its work', () => {
    const node = newNode([required()], (node) => {
      node.now += 2 * HOUR;
      node.gpu().pods = ['train'];
    });
    expect(node.plan()).toEqual(both(FREE));
  });

  test('stays in service through a reboot, and a Node that is created again, even with the taint', () => {
    const node = runningNode();
    reboot(node);
    expect(node.plan()).toEqual(both(FREE));
    node.node.spec.taints = [{ key: STARTUP_TAINT, effect: 'NoSchedule' }];
    expect([registerAgain(node), node.plan()]).toEqual([both(FREE), both(FREE)]);
  });

  test('does not obey an old request again, after a release that has forgotten it', () => {
    const node = runningNode();
    const annotations = { [AFTER_CHECK_ANNOTATION]: isoTime(node.now - 2 * DAY) };
    expect(annotate(node, annotations)).toEqual(both(FREE));
  });
});

describe('a replaced GPU', () => {
  const SUCCESSOR = 7;
  const causes = (node) => [SUCCESSOR, 1].map((gpu) => node.status(gpu).acceptance?.cause);
  function replace(node) {
    node.gpu().uuid = uuidOf(SUCCESSOR);
    return node.plan();
  }

  test('is held alone', () => {
    const node = runningNode();
    expect([replace(node), causes(node)]).toEqual([
      ['retired', FREE],
      ['NewGpu', undefined],
    ]);
    expect(node.status(SUCCESSOR).reason).toBe('Acceptance');
    run(node, 'burn-in', 'pass', [SUCCESSOR]);
    expect(node.status(SUCCESSOR).holds).toEqual([]);
  });

  test.each(['pass', 'fail'])(
    'holds its neighbours for a check of the node, until its %s',
    (result) => {
      const node = runningNode([required({ scope: 'Node' })]);
      node.gpu(1).pods = ['train'];
      expect([replace(node)[1], causes(node)]).toEqual([HELD, ['NewGpu', 'Neighbour']]);
      expect(run(node, 'burn-in', result, [SUCCESSOR, 1])[1]).toBe(FREE);
      expect(node.status(SUCCESSOR).holds).toHaveLength(result === 'pass' ? 0 : 1);
    },
  );

  test('takes no neighbour out during a pause', () => {
    const node = runningNode([required({ scope: 'Node' })]);
    node.facts.isPaused = true;
    replace(node);
    expect(causes(node)).toEqual(['NewGpu', undefined]);
    node.facts.isPaused = false;
    expect(node.plan()[1]).toBe(HELD);
  });
});

describe('back from repair', () => {
  const DRAIN = { [MAINTENANCE_ANNOTATION]: 'firmware' };

  test('is a node that was rebooted for a fault, and an earlier pass does not count', () => {
    const node = runningNode();
    run(node, 'burn-in', 'pass');
    expect(failAndRecover(node, xid(79, 'FellOffBus'), reboot)).toEqual(both(HELD));
    expect(node.status(1).acceptance.cause).toBe('Repair');
    expect(run(node, 'burn-in', 'pass')).toEqual(both(FREE));
  });

  test('is not a GPU that was only reset', () => {
    expect(failAndRecover(runningNode(), finding('RemapPending'))).toEqual(both(FREE));
  });

  test.each([
    ['is a drained node that was rebooted', reboot, HELD],
    [
      'is a drained node whose agent is not back yet',
      (node) => (node.facts.isAgentAlive = false),
      HELD,
    ],
    ['is not a node that was only drained', () => {}, FREE],
  ])('%s', (_, work, expected) => {
    const node = runningNode();
    annotate(node, DRAIN);
    work(node);
    expect(annotate(node, {})).toEqual(both(expected));
  });

  test('is a training node after its recovery time, with no gap in its cordon', () => {
    const node = runningNode([required()], TRAINING);
    node.nodeFindings = [finding('FanFailed', { since: isoTime(node.now) })];
    node.plan();
    expect(wayOut(node)).toContain('followed by good readings for the recovery time');
    node.nodeFindings = [];
    node.plan();
    const { until } = node.status().holds[0].recovery;
    expect(wayOut(node)).toContain(`Good readings until ${until}`);
    node.now = Date.parse(until);
    node.facts.isPaused = true;
    expect([node.plan(), node.status().holds[0].wholeNode]).toEqual([both(HELD), true]);
    node.fleet.heldNodes = 5;
    expect([node.plan(), usesNodeBudget(node.status())]).toEqual([both(HELD), true]);
    expect(node.status().recoveredAt).toHaveLength(1);
    expect(run(node, 'burn-in', 'pass')).toEqual(both(FREE));
  });

  test.each(['FatalGpuError', 'UnnamedGpuFault'])(
    'is not a node that was held for %s, until the driver named the GPU',
    (reason) => {
      const node = runningNode([required()], TRAINING);
      node.nodeFindings = [finding(reason, { since: isoTime(node.now) })];
      expect(node.plan()).toEqual(both(`Taint ${reason}`));
      node.nodeFindings = [];
      node.plan();
      node.now += HOUR;
      expect(node.plan()).toEqual(both(FREE));
    },
  );
});

describe('a lemon', () => {
  const CHECKS = [required(), check('soak', { lemonsOnly: true }), check('nightly')];
  function afterReset(flags, labels) {
    const node = runningNode(CHECKS, flags);
    node.node.metadata.labels = labels;
    expect(node.plan()).toEqual(both(FREE));
    return { node, decisions: failAndRecover(node, finding('RemapPending')) };
  }

  test('under the training profile has every GPU tested, and harder, after any fault', () => {
    const { node, decisions } = afterReset(TRAINING, { [LEMON_LABEL]: 'true' });
    expect([decisions, awaited(node, 1)]).toEqual([both(HELD), ['burn-in', 'soak']]);
    expect(run(node, 'burn-in', 'pass')).toEqual(both(HELD));
    expect(run(node, 'soak', 'pass')).toEqual(both(FREE));
    expect(node.plan()).toEqual(both(FREE));
  });

  test('keeps a GPU that has failed the harder test when its label ends', () => {
    const { node } = afterReset(TRAINING, { [LEMON_LABEL]: 'true' });
    run(node, 'burn-in', 'pass');
    run(node, 'soak', 'fail', [1]);
    node.node.metadata.labels = {};
    expect(node.plan()).toEqual([FREE, HELD]);
    expect(run(node, 'soak', 'pass', [1])).toEqual(both(FREE));
  });

  test('returns as ever without the profile, and so does another node with it', () => {
    expect(afterReset({}, { [LEMON_LABEL]: 'true' }).decisions).toEqual(both(FREE));
    expect(afterReset(TRAINING, {}).decisions).toEqual(both(FREE));
    expect(awaited(newNode(CHECKS, (node) => (node.flags = TRAINING)))).toEqual(['burn-in']);
  });

  test('that fails a check which holds, and then passes it, is not tested for ever', () => {
    const node = runningNode([check('soak', { lemonsOnly: true, reaction: 'Hold' })], TRAINING);
    node.node.metadata.labels = { [LEMON_LABEL]: 'true' };
    failAndRecover(node, finding('RemapPending'));
    expect(run(node, 'soak', 'fail', [0])[0]).toContain('ActiveCheckFailed');
    expect(run(node, 'soak', 'pass')).toEqual(both(FREE));
  });
});

describe('planned work', () => {
  test.each([
    ['false', 'Taint Maintenance'],
    ['flase', 'Taint Maintenance'],
    ['true', 'Drain Maintenance evicting'],
  ])("a node's drain with evict=%s", (value, expected) => {
    const node = runningNode([]);
    node.gpu().pods = ['train'];
    const drain = { [MAINTENANCE_ANNOTATION]: 'firmware', [MAINTENANCE_EVICT_ANNOTATION]: value };
    expect(annotate(node, drain)[0]).toBe(expected);
    node.node.metadata.annotations = {};
    expect(registerAgain(node)[0]).toBe(expected);
  });

  test("a GPU's drain that spares pods gives way to its node's that does not", () => {
    const node = runningNode([]);
    node.gpu().pods = ['train'];
    node.gpu().spec.maintenance = { reason: 'riser', evict: false };
    expect(node.plan()).toEqual(['Taint Maintenance', FREE]);
    expect(annotate(node, { [MAINTENANCE_ANNOTATION]: 'now' })[0]).toBe(
      'Drain Maintenance evicting',
    );
  });

  test('a request for a check takes the marked checks or else all, and is obeyed once', () => {
    const request = { [AFTER_CHECK_ANNOTATION]: 'ticket-1' };
    const marked = runningNode([check('nightly'), check('retest', { runAfterRepair: true })]);
    annotate(marked, request);
    expect(awaited(marked)).toEqual(['retest']);

    const node = runningNode([check('nightly')]);
    expect(annotate(node, request)).toEqual(both(HELD));
    expect(run(node, 'nightly', 'pass')).toEqual(both(FREE));
    expect([node.plan(), registerAgain(node)]).toEqual([both(FREE), both(FREE)]);
  });

  test('a request waits for a check if there is none, and ends if its check is deleted', () => {
    const node = runningNode([]);
    node.gpu().spec.afterCheck = 'ticket-1';
    expect([node.plan(), node.plan()]).toEqual(both([HELD, FREE]));
    expect(node.status().holds[0].message).toContain('No ActiveCheck');
    node.facts.activeChecks = [check('nightly')];
    expect([node.plan(), awaited(node)]).toEqual([[HELD, FREE], ['nightly']]);
    node.facts.activeChecks = [];
    expect(node.plan()).toEqual(both(FREE));
  });
});

test.each([
  [HOUR, true],
  [2 * DAY, false],
])("a run that was asked for %i ms ago passes someone else's cordon: %s", (age, expected) => {
  const node = new MadeUpNode(1);
  const request = { namedAt: isoTime(Date.now() - age) };
  const planned = { check: check('diag'), gpus: [node.status()], request };
  expect(getsPastCordon({ ...node.node, spec: { unschedulable: true } }, planned)).toBe(expected);
});
