import { execa } from 'execa';
import { expect, test } from 'vitest';
import { shortfalls } from '../../lab/chaos/activity.ts';
import { Random } from '../../lab/chaos/random.ts';
import { Journal } from '../../lab/chaos/journal.ts';
import { replay } from '../../lab/chaos/replay.ts';
import { INJECTIONS, injectionsFor } from '../../lab/chaos/injections.ts';
import { hasGrown, trendsOf } from '../../lab/chaos/resource-usage.ts';
import { MINUTE, SECOND } from '../../model/time.ts';

// Without its build, which would take dist/ away from the tests that run alongside.
const chaos = (...args) =>
  execa('npm', ['run', '--silent', '--ignore-scripts', 'chaos', '--', ...args], {
    reject: false,
    all: true,
  });

test(
  'every injection lands, no invariant is breached, and the fleet comes to rest',
  async () => {
    const { exitCode, all } = await chaos('--duration', '90s', '--seed', '7');
    expect(exitCode, all).toBe(0);
    for (const { name } of injectionsFor(90 * SECOND)) expect(all).toContain(`s  ${name}: `);
    expect(all).toMatch(/agent-node-1 over \d+ s: [\d.]+ to [\d.]+ MiB, \d+ to \d+ descriptors/);
    expect(all).toContain('npm run chaos -- --duration 90s --seed 7');
  },
  8 * MINUTE,
);

test.each([
  [['--duration', '30'], 'a time from 1m to 4h'],
  [['--seed', 'lucky'], 'a whole number'],
  [['--fabric', 'FM,Ethernet'], 'FM, CM, NEC, Redfish, Sunfish'],
])('%j is refused with what is allowed', async (args, allowed) => {
  expect(await chaos(...args)).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining(allowed),
  });
});

test('a seed decides the order of the deck', () => {
  const deck = (seed) => new Random(seed).shuffle(INJECTIONS);
  expect(deck('7')).toEqual(deck('7'));
  expect(deck('7')).not.toEqual(deck('8'));
  expect(new Set(deck('7'))).toEqual(new Set(INJECTIONS));
});

test("the replay finds a wrong eviction and its deposed author, and passes over the workload's own deletion", () => {
  const journal = new Journal();
  const author = { name: 'controller-a', hasLostElection: true, hasStaleCache: false };
  journal.writes.push({ author, at: 1, plural: 'pods', name: 'evicted', status: 201 });
  journal.retiredPods.add('finished');
  for (const [revision, name] of ['evicted', 'finished'].entries()) {
    const object = { metadata: { name, namespace: 'default' } };
    journal.noteChange({ revision, at: 2, plural: 'pods', object, isDeletion: true });
  }
  expect(replay(journal).flatMap(({ breaches }) => breaches)).toEqual([
    expect.stringMatching(/^invariant 1 .*pod evicted/),
    expect.stringMatching(/^invariant 7 .*lost the election/),
  ]);
});

const XID = { reason: 'FatalXid', since: 0, isOnlyLogged: true, evicts: true };
const DEVICE = { driver: 'gpu.nvidia.com', pool: 'node-1', device: 'gpu-0' };
const HOLD = { owner: 'Check', reason: 'FatalXid', action: 'Taint', message: 'Xid 48' };

/** A GPU with a logged fault, and what can happen to it. */
function loggedFault() {
  const journal = new Journal();
  let revision = 0;
  const store = (plural, object, isDeletion = false) =>
    journal.noteChange({ revision: ++revision, at: revision, plural, object, isDeletion });
  const card = { uuid: 'GPU-1', node: 'node-1', origin: 'BuiltIn', isOnBus: true, hasFailed: true };
  const metadata = { name: 'job', namespace: 'default' };
  const setStatus = (fields) => {
    const empty = { holds: [], deferred: [], findings: [], faultTimes: [] };
    const status = { ...empty, uuid: card.uuid, node: card.node, devices: [DEVICE], ...fields };
    store('gpus', { metadata: { name: 'gpu-1' }, status });
  };
  journal.note({ cards: [{ ...card, faults: [XID] }] });
  setStatus({});
  return {
    defer: () => setStatus({ deferred: [{ reason: 'FatalXid', cause: 'ObserveMode' }] }),
    hold: () => setStatus({ holds: [HOLD] }),
    repair() {
      journal.note({ cards: [{ ...card, faults: [{ ...XID, curedAt: 1 }] }] });
      setStatus({});
    },
    startPod() {
      const allocation = { devices: { results: [DEVICE] } };
      store('resourceclaims', { metadata, status: { allocation } });
      store('pods', { metadata, spec: { nodeName: card.node } });
    },
    evict: () => store('pods', { metadata }, true),
    evictWhileObserving() {
      journal.writes.push({ author: { mode: 'observe' }, at: 0, plural: 'pods', name: 'job' });
      this.evict();
    },
    breached: () =>
      replay(journal).flatMap(({ breaches }) => breaches.map((text) => Number(text.split(' ')[1]))),
  };
}

test.each([
  [['startPod', 'evictWhileObserving'], [8]],
  [['defer', 'startPod', 'hold', 'evict'], [10]],
  [['startPod', 'defer', 'hold', 'evict'], []],
  [['hold', 'repair', 'hold'], [11]],
])('the replay of %j finds the invariants %j breached', (steps, invariants) => {
  const history = loggedFault();
  for (const step of steps) history[step]();
  expect(history.breached()).toEqual(invariants);
});

test('only a long run needs the work that takes a certain injection', () => {
  const work = new Map([['holds that outlasted their Node', 0]]);
  expect(shortfalls(work, new Map(), 9 * MINUTE)).toEqual([]);
  expect(shortfalls(work, new Map(), 10 * MINUTE)).toHaveLength(1);
});

test.each([
  ['a warm-up', false, (second) => ({ rssMiB: Math.min(40 + second, 85), descriptors: 27 })],
  ['a leak of memory', true, (second) => ({ rssMiB: 80 + second / 10, descriptors: 27 })],
  ['a leak of descriptors', true, (second) => ({ rssMiB: 80, descriptors: 27 + second / 20 })],
])('%s counts as growth: %s', (_, isGrowth, sampleAt) => {
  const samples = Array.from({ length: 600 }, (_, second) => sampleAt(second));
  expect(trendsOf([{ name: 'agent', role: 'agent', samples }]).map(hasGrown)).toEqual([isGrowth]);
});

test('a run with too little work, or without one of the injections, proves nothing', () => {
  expect(shortfalls(new Map([['resets', 9]]), new Map([['slow fabric', 0]]), 30 * MINUTE)).toEqual([
    'too little happened: 9 resets, of 10 needed',
    'too little happened: no slow fabric',
  ]);
});
