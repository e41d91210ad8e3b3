// The traces and decisions here are made up.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { isMissed } from '../../bench/figures.ts';
import { causeOf } from '../../bench/replay/causes.ts';
import { score } from '../../bench/replay/score.ts';
import { isNamed, readTrace, tracePath } from '../../bench/replay/trace.ts';
import { DAY, HOUR, MINUTE } from '../../model/time.ts';

describe('the score', () => {
  const FAULT = { node: 'a', startDay: 1, endDay: 2, class: 'GPU', description: 'GPU Lost' };
  const hold = (changes = {}) => ({
    uuid: 'a0',
    reason: 'FellOffBus',
    wholeNode: true,
    ...changes,
  });
  const state = (at, changes = {}) => ({ at, findings: [], holds: [], braked: [], ...changes });
  const found = (since, reason = 'FellOffBus') => [{ reason, since }];
  const scoreOf = (states, faults = [FAULT]) =>
    score(faults, new Map([['a', states]]), 'training', 10 * DAY);
  const total = (spans) => spans.reduce((sum, { from, to }) => sum + to - from, 0);
  const HELD = state(DAY, { findings: found(DAY), holds: [hold()] });

  test.each([
    ['a finding with its hold', HELD, [true, true]],
    ['a hold on one GPU alone', { ...HELD, holds: [hold({ wholeNode: false })] }, [true, false]],
    ["another reason's hold", { ...HELD, holds: [hold({ reason: 'FanFailed' })] }, [true, false]],
    ['a finding from before', { ...HELD, findings: found(HOUR) }, [false, false]],
    ['a pending reading', state(DAY, { findings: found(DAY, 'ReadingPending') }), [false, false]],
    ['a notice', state(DAY, { findings: found(DAY, 'ApplicationXid') }), [false, false]],
    ['a finding after the repair', { ...HELD, at: 2 * DAY }, [false, false]],
  ])('%s', (_, only, expected) => {
    const [{ seenAs, isActedOn }] = scoreOf([only]).outcomes;
    expect([seenAs.length > 0, isActedOn]).toEqual(expected);
  });

  test('a hold is false unless its node has a named fault as it begins', () => {
    const unnamed = { ...FAULT, description: 'Unknown Error' };
    const expected = [{ node: 'a', at: DAY, reason: 'FellOffBus' }];
    expect(scoreOf([HELD]).falseHolds).toEqual([]);
    expect(scoreOf([HELD], []).falseHolds).toEqual(expected);
    expect(scoreOf([HELD], [unnamed])).toMatchObject({ falseHolds: expected, outcomes: [] });
    const spreadsLate = [
      { ...HELD, holds: [hold({ wholeNode: false })] },
      { ...HELD, at: 3 * DAY },
    ];
    expect(scoreOf(spreadsLate).falseHolds).toHaveLength(1);
  });

  test('time after a repair is recovery, unless another cause keeps the node out', () => {
    const recovering = state(2 * DAY + MINUTE, { holds: [hold({ isRecovering: true })] });
    const result = scoreOf([HELD, recovering, state(2 * DAY + HOUR)]);
    expect([total(result.recovering), total(result.outlasting)]).toEqual([HOUR, 0]);
    expect(result).toMatchObject({ heldGpuMs: 25 * HOUR, strandedGpuMs: 7 * 25 * HOUR });
    expect(total(scoreOf([HELD]).outlasting)).toBe(8 * DAY - 2 * MINUTE);
  });

  test('the most nodes at once counts only those that overlap', () => {
    const heldFor = (from, to) => [{ ...HELD, at: from }, state(to)];
    const decisions = new Map([heldFor(1, 3), heldFor(2, 4), heldFor(3, 5)].entries());
    expect(score([], decisions, 'training', DAY).mostNodesHeld).toBe(2);
  });

  test('a target can be a least value', () => {
    const figures = [94.9, 95, NaN].map((value) => ({ value, target: { least: 95 } }));
    expect(figures.map(isMissed)).toEqual([true, false, true]);
  });
});

describe('the trace', () => {
  const event = (kind, day, Desc = 'GPU Lost') => ({
    ...{ node_id: 'a', event_time: day, event_type: `fault_${kind}` },
    fault_type: { Level: 'Hardware Failure', Class: 'GPU', Desc },
  });
  const read = (text) => {
    const folder = mkdtempSync(join(tmpdir(), 'gpuwarden-trace-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, 'trace.json'), text);
    return readTrace(join(folder, 'trace.json'));
  };

  test('each end goes to the start of its own type', () => {
    const events = [
      event('start', 1),
      event('start', 2, 'B'),
      event('end', 2, 'B'),
      event('end', 4),
    ];
    expect(read(`\uFEFF${JSON.stringify(events)}\r\n`)).toMatchObject([
      { node: 'a', startDay: 1, endDay: 4, class: 'GPU', description: 'GPU Lost' },
      { startDay: 2, endDay: 2, description: 'B' },
    ]);
  });

  test.each([
    ['<html>', /trace\.json is not a fault trace: .*JSON/],
    ['[]', /it has no events/],
    ['[{}]', /node_id/],
    [JSON.stringify([event('start', 1)]), /"GPU Lost" on a never ends/],
    [JSON.stringify([event('end', 1)]), /ends on day 1 without a start/],
  ])('%s is refused', (text, message) => {
    expect(() => read(text)).toThrow(message);
  });

  const trace = readTrace();
  if (!trace) console.warn(`Skipping the real trace: ${tracePath()} does not exist.`);

  test.skipIf(!trace)('each cause that the real one names is mapped, and no other', () => {
    expect(trace.filter(isNamed).map(causeOf)).toHaveLength(314);
    for (const fault of trace.filter((fault) => !isNamed(fault)))
      expect(() => causeOf(fault)).toThrow('no signal for the cause');
  });
});
