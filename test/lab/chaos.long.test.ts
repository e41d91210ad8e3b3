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
