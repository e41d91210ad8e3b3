import { expect, test } from 'vitest';
import { finding } from '../../checks/check.ts';
import { CheckRunner, sumStats } from '../../checks/check-runner.ts';
import { evaluateOnce } from '../../checks/evaluate.ts';
import { healthOf } from '../../model/finding.ts';

const GRACE_MS = 30;
const WINDOW_MS = 100;

const hot = {
  name: 'hot',
  needs: ['heat'],
  reasons: ['HighTemperature'],
  evaluate({ heat }) {
    if (heat === 'unclear') return undefined;
    return heat > 90 ? [finding('HighTemperature', 'Too hot')] : [];
  },
};
const growing = {
  name: 'growing',
  needs: ['errors'],
  reasons: ['PcieErrors'],
  counters: ({ errors }) => ({ errors }),
  evaluate: (_, { growth }) => (growth.errors >= 10 ? [finding('PcieErrors', 'Growing')] : []),
};
const narrow = {
  name: 'narrow',
  needs: ['lanes'],
  reasons: ['PcieLinkNarrow'],
  peaks: ({ lanes }) => ({ lanes }),
  evaluate: ({ lanes }, { best }) => (lanes < best.lanes ? [finding('PcieLinkNarrow', 'x8')] : []),
};
const fragile = {
  name: 'fragile',
  needs: ['heat'],
  reasons: ['MemoryWear'],
  evaluate({ heat }) {
    if (heat === 99) throw new Error('a bug');
    return heat === 98 ? [finding('MemoryWear', 'Worn')] : [];
  },
};

function runnerOf(checks, options = {}) {
  const errors = [];
  const runner = new CheckRunner(checks, {
    settings: { errorWindow: WINDOW_MS },
    restored: [],
    graceMs: () => GRACE_MS,
    pastPeaks: () => ({}),
    isStarting: () => false,
    onError: (check, error) => errors.push(`${check}: ${error.message}`),
    ...options,
  });
  const reasons = () => runner.observations.map(({ reason }) => reason);
  const successes = () =>
    Object.fromEntries(runner.stats.map(({ name, isSuccess }) => [name, isSuccess]));
  return { runner, errors, reasons, successes };
}

/** Takes a reading every 10 ms, and says whether the last leaves a finding. */
function endsInFinding(check, values, options) {
  const { runner, reasons } = runnerOf([check], options);
  for (const [index, value] of values.entries()) {
    if (value === 'reset') runner.restart();
    else runner.record({ [check.needs[0]]: value }, index * 10);
  }
  return reasons().length > 0;
}

test.each([
  ['for the whole grace', [95, 95, 95, 95], true],
  ['for less', [95, 95, 95], false],
  ['with a good reading between', [95, 95, 60, 95, 95], false],
  ['with an unclear reading between', [95, 95, 'unclear', 95, 95], false],
  ['with a reset between', [95, 95, 'reset', 95, 95], false],
  ['and then is unclear', [95, 95, 95, 95, 'unclear'], true],
  ['and then is good', [95, 95, 95, 95, 60], false],
])('a state that must last shows %s: %j gives a finding: %s', (_, values, expected) => {
  expect(endsInFinding({ ...hot, mustLast: 'state' }, values)).toBe(expected);
});

test.each([
  ['grows', [0, 5, 10], true],
  ['was high at first sight', [5000, 5000, 5001], false],
  ['falls', [5000, 20], false],
  ['grows again after a fall', [5000, 20, 30], true],
  ['jumps across a reset', [0, 'reset', 500], false],
  ['grew before the window', [0, ...Array(12).fill(10)], false],
])('a counter that %s: %j gives a finding: %s', (_, values, expected) => {
  expect(endsInFinding(growing, values)).toBe(expected);
});

test('errors that are counted while the hardware starts are no finding', () => {
  expect(endsInFinding(growing, [0, 500], { isStarting: () => true })).toBe(false);
});

test.each([
  [[16, 8], {}, true],
  [[8, 8], {}, false],
  [[8], { lanes: 16 }, true],
  [[16, 8, 16], {}, false],
])('the widths %j, with the stored past %j, give a finding: %s', (values, past, expected) => {
  expect(endsInFinding(narrow, values, { pastPeaks: () => past })).toBe(expected);
});

test("an earlier agent's finding stands until its own check has a reading", () => {
  const restored = [{ check: 'hot', reason: 'HighTemperature', message: 'Too hot' }];
  const { runner, reasons } = runnerOf([hot, narrow], { restored });
  runner.record({ lanes: 16 }, 0);
  expect(reasons()).toEqual(['HighTemperature']);
  runner.record({ heat: 60 }, 0);
  expect(reasons()).toEqual([]);
});

test('a check that throws fails alone, is logged once, and recovers', () => {
  const { runner, errors, reasons, successes } = runnerOf([fragile, hot]);
  runner.record({ heat: 99 }, 0);
  runner.record({ heat: 99 }, 10);
  expect(runner.observations).toMatchObject([
    { reason: 'ReadingIncomplete', message: 'The fragile check failed: a bug' },
    { reason: 'HighTemperature' },
  ]);
  expect([successes(), errors]).toEqual([{ fragile: false, hot: true }, ['fragile: a bug']]);

  runner.record({ heat: 60 }, 20);
  expect([reasons(), successes()]).toEqual([[], { fragile: true, hot: true }]);
});

test('a check that throws keeps what it had found, and never leaves its GPU Healthy', () => {
  const { runner, reasons } = runnerOf([fragile]);
  runner.record({ heat: 98 }, 0);
  runner.record({ heat: 99 }, 10);
  expect(reasons()).toEqual(['MemoryWear', 'ReadingIncomplete']);
  expect(healthOf(evaluateOnce([fragile], { heat: 99 }, {}))).toBe('Unknown');
});

test('a source that hangs fails only the checks that need it', () => {
  const { runner, successes } = runnerOf([hot, narrow, growing]);
  const isHeat = (topic) => topic === 'heat';
  runner.record({ heat: 60, lanes: 16 }, 0);
  runner.noteSource(isHeat, { hasFailed: true });
  expect(successes()).toEqual({ hot: false, narrow: true });
  runner.noteSource(isHeat, { hasFailed: false });
  expect(successes()).toEqual({ hot: true, narrow: true });
});

test("a node's statistics add up the durations, and fail if any GPU's do", () => {
  const ofGpus = [
    { name: 'hot', isSuccess: true, durationSeconds: 1 },
    { name: 'narrow', isSuccess: true, durationSeconds: 4 },
    { name: 'hot', isSuccess: false, durationSeconds: 2 },
  ];
  expect(sumStats(ofGpus)).toEqual([
    { name: 'hot', isSuccess: false, durationSeconds: 3 },
    { name: 'narrow', isSuccess: true, durationSeconds: 4 },
  ]);
});
