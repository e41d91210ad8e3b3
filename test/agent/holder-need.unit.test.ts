import { describe, expect, test } from 'vitest';
import { isWatchedByController, needsFullScan } from '../../agent/host/holder-need.ts';
import { ScanTurns, TURNS } from '../../agent/host/scan-turns.ts';
import { observe } from '../../model/finding.ts';

const AT_WORK = {
  findings: [],
  holders: [{ kind: 'Workload' }],
  utilizationRatio: 1,
  isWatched: false,
};
const found = (reason) => [observe('check', reason, 'made up')];

test.each([
  ['at work for a known process', {}, false],
  ['allocated and idle', { holders: [], utilizationRatio: 0 }, false],
  ["with a job's own error", { findings: found('ApplicationXid') }, false],
  ['free', { isWatched: true }, true],
  ['faulty', { findings: found('RemapPending') }, true],
  ['slower than its peers', { findings: found('Straggler') }, true],
  ['unread', { findings: found('ProbeHung') }, true],
  ['at work for nobody known', { holders: [{ kind: 'System' }] }, true],
  ['perhaps at work, as under MIG', { holders: [], utilizationRatio: undefined }, true],
  ['never searched for', { holders: undefined, utilizationRatio: 0 }, true],
])('a GPU that is %s', (_, change, isNeeded) => {
  expect(needsFullScan([AT_WORK, { ...AT_WORK, ...change }], [])).toBe(isNeeded);
});

test("a node's fault needs a full scan, and a notice does not", () => {
  expect(needsFullScan([AT_WORK], found('DriverMismatch'))).toBe(true);
  expect(needsFullScan([AT_WORK], found('ProcessesUnreadable'))).toBe(false);
});

test('the controller watches a GPU that no pod has, and all of them before a reboot', () => {
  const users = [{ uuid: 'a', pods: ['default/train'] }];
  expect(isWatchedByController({ users }, 'a')).toBe(false);
  expect(isWatchedByController({ users }, 'b')).toBe(true);
  expect(isWatchedByController({ users }, undefined)).toBe(true);
  expect(isWatchedByController(undefined, 'a')).toBe(true);
  expect(isWatchedByController({ users, reboot: { step: 'Drain' } }, 'a')).toBe(true);
});

describe('partial scans', () => {
  const old = Array.from({ length: 500 }, (_, index) => 1 + index * 7);
  const afterFullScan = () => {
    const turns = new ScanTurns();
    turns.noteFullScan(old, 0);
    return turns;
  };
  const scans = (turns, pids, count, gapMs = 1) =>
    Array.from({ length: count }, (_, index) => turns.takeTurn(pids, (index + 1) * gapMs));

  test('search each old process once in a round', () => {
    const searched = scans(afterFullScan(), old, TURNS).flat();
    expect(searched.toSorted((a, b) => a - b)).toEqual(old);
  });

  test('search a new process several times in a row, though a full scan saw it first', () => {
    const pid = 100 * TURNS + TURNS / 2;
    const timesSearched = (turns) =>
      scans(turns, [...old, pid], 10, 30_000).filter((due) => due.includes(pid)).length;
    expect(timesSearched(afterFullScan())).toBe(4);
    const turns = afterFullScan();
    turns.noteFullScan([...old, pid], 0);
    expect(timesSearched(turns)).toBe(3);
  });

  test('leave no process out for more than 30 minutes, however rare they are', () => {
    expect(
      scans(afterFullScan(), old, 3, 600_000)
        .flat()
        .toSorted((a, b) => a - b),
    ).toEqual(old);
  });

  test('are as fresh as their oldest answer', () => {
    expect(new ScanTurns().completeAt).toBeUndefined();
    const turns = afterFullScan();
    scans(turns, old, TURNS - 1);
    expect(turns.completeAt).toBe(0);
    turns.takeTurn(old, TURNS);
    expect(turns.completeAt).toBe(1);
    turns.noteFullScan(old, 100);
    expect(turns.completeAt).toBe(100);
  });
});
