// All incidents here are made up, but for those of the trace.
import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { reportOfTrace } from '../../bench/replay/trace-report.ts';
import { readTrace, tracePath } from '../../bench/replay/trace.ts';
import { queryOf } from '../../cli/report/query.ts';
import { percentText } from '../../exporter/report/figure-text.ts';
import { reportCsv } from '../../exporter/report/report-csv.ts';
import { reportDocument } from '../../exporter/report/report-document.ts';
import { reportView } from '../../exporter/report/report-view.ts';
import { reportOf } from '../../exporter/report/report.ts';
import { madeUpIncident } from '../../lab/made-up-incidents.ts';
import { MOST_INCIDENTS } from '../../model/resources/incident.ts';
import { DAY, HOUR, isoTime } from '../../model/time.ts';

const now = Date.parse('2026-06-30T00:00:00Z');
const ago = (hours) => isoTime(now - hours * HOUR);
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** The letter of a UUID is its node. */
const gpu = (uuid, { created = 5000, ...status } = {}) => ({
  metadata: { creationTimestamp: ago(created) },
  status: { uuid, node: uuid[0], ...status },
});
const FLEET = ['a1', 'a2', 'b1', 'b2'].map((uuid) => gpu(uuid));

let count = 0;
/** From and until so many hours ago. Without an end, it is open. */
function incident(uuid, from, until, changes = {}) {
  const spec = madeUpIncident({ node: uuid[0], uuid }, now - from * HOUR);
  const endedAt = until === undefined ? undefined : ago(until);
  const outages = [{ ...spec.outages[0], until: endedAt }];
  const outcome = endedAt && 'Reset';
  return { ...spec, name: `incident-${++count}`, endedAt, outcome, outages, ...changes };
}

/** Of the last 100 hours, which makes 400 GPU-hours. */
const report = (incidents, { query = {}, ...input } = {}) =>
  reportOf({
    ...{ incidents, gpus: FLEET, now, recordedSince: 0, ...input },
    query: { since: now - 100 * HOUR, ...query },
  });

const hoursBy = (shares) => Object.fromEntries(shares.map((row) => [row.name, row.gpuHoursLost]));

const pod = (namespace, name, job, changes = {}) => ({
  ...{ namespace, name, uid: name, seenAt: ago(50), ...changes },
  owners: job && [
    { kind: 'Job', name: `${job}-${name}`, uid: `${job}-${name}` },
    { kind: 'JobSet', name: job, uid: job },
  ],
});

describe('the figures', () => {
  test('stranded hours count once, within the period, and leave availability as it is', () => {
    const stranding = (from, until) =>
      incident('a1', from, until, { stranded: [{ uuid: 'a2', since: ago(from) }] });
    const result = report([stranding(2), stranding(45, 35), stranding(50, 40), stranding(110, 99)]);
    expect(result).toMatchObject({ gpuHoursStranded: 18, gpuHoursLost: 18 });
    expect(result.availability).toBe(382 / 400);
    expect(report([incident('a1', 50, 40)]).gpuHoursStranded).toBe(0);
  });

  test('overlapping faults are one outage, whose hours go to the one that began first', () => {
    const result = report([
      incident('b1', 20, 15),
      incident('a1', 45, 35, { reason: 'FellOffBus' }),
      incident('a1', 50, 40),
    ]);
    expect(result).toMatchObject({
      ...{ gpus: 4, nodes: 2, gpuHours: 400, gpuHoursLost: 20, outages: 2, notes: [] },
      ...{ availability: 0.95, mtbfHours: 190, mttrHours: 10, medianOutageHours: 10 },
    });
    expect(result.faultsPer1000NodeDays).toBeCloseTo(3000 / (200 / 24));
    expect(hoursBy(result.byReason)).toEqual({ FatalXid: 15, FellOffBus: 5 });
    expect(hoursBy(result.byNode)).toEqual({ a: 15, b: 5 });
    expect(result.worstGpus[0]).toMatchObject({ uuid: 'a1', faults: 2, serial: '1650000000001' });
  });

  test('only the hours within the period count, and an open outage lasts until now', () => {
    const result = report([incident('a1', 4), incident('a2', 130, 90), incident('b1', 140, 110)]);
    expect(result).toMatchObject({ gpuHoursLost: 14, outages: 2 });
    expect(result.counts).toMatchObject({ incidents: 2, open: 1, ended: 1 });
    expect(result.faultsPer1000NodeDays).toBeCloseTo(1000 / (200 / 24));
  });

  test("a node's fault is an outage of each GPU that it holds, and blames none of them", () => {
    const outages = ['a1', 'a2'].map((uuid) => ({
      uuid,
      model: uuid,
      since: ago(9),
      until: ago(6),
    }));
    const result = report([
      incident('a', 9, 6, { uuid: undefined, outages }),
      incident('b', 30, 10, { uuid: undefined, outages: [], model: undefined }),
    ]);
    expect(result).toMatchObject({ gpus: 4, outages: 2, gpuHoursLost: 6, worstGpus: [] });
    expect(hoursBy(result.byModel)).toEqual({ a1: 3, a2: 3, Unknown: 0 });
    expect(result.worstNodes.map(({ node, faults }) => node + faults)).toEqual(['a1', 'b1']);
  });

  test('a leftover process costs hours, and is no failure of the hardware', () => {
    const leftover = { reason: 'LeftoverProcess', faultClass: 'Workload' };
    const result = report([incident('a1', 40, 36), incident('a1', 50, 30, leftover)]);
    expect(result).toMatchObject({ outages: 1, mttrHours: 4, availability: 0.99 });
    expect(result).toMatchObject({ gpuHoursLost: 20, gpuHoursLostToWorkloads: 16 });
    expect(result.worstGpus).toMatchObject([{ faults: 1, gpuHoursLost: 4 }]);
  });

  test('GPUs count while they were there, also those that only an incident knows', () => {
    const gpus = [gpu('a1', { created: 10 }), gpu('a2', { retiredAt: ago(70) })];
    gpus.push(gpu('b1', { created: 5 }), gpu('b2', { retiredAt: ago(200) }));
    const incidents = [incident('b1', 20, 19), incident('c1', 60, 58)];
    expect(report(incidents, { gpus })).toMatchObject({ gpus: 4, gpuHours: 10 + 30 + 20 + 2 });
    expect(report(incidents, { gpus, query: { node: 'b' } })).toMatchObject({
      ...{ gpus: 1, nodes: 1, gpuHours: 20, availability: 0.95 },
    });
  });

  test('every total agrees with a count hour by hour', () => {
    const hour = fc.integer({ min: 0, max: 130 });
    const arbitrary = fc
      .tuple(fc.constantFrom('a1', 'a2', 'b1'), hour, hour, fc.boolean())
      .map(([uuid, a, b, isWorkload]) =>
        incident(uuid, Math.max(a, b), Math.min(a, b) || undefined, {
          ...(isWorkload && { reason: 'LeftoverProcess', faultClass: 'Workload' }),
        }),
      );
    const hoursOut = (incidents) =>
      new Set(
        incidents.flatMap(({ uuid, startedAt, endedAt = ago(0) }) =>
          Array.from({ length: 100 }, (_, hours) => ago(hours + 0.5))
            .filter((time) => startedAt < time && time < endedAt)
            .map((time) => uuid + time),
        ),
      ).size;
    fc.assert(
      fc.property(fc.array(arbitrary), (incidents) => {
        const result = report(incidents);
        const { byReason, byModel, byNode, overTime } = result;
        const rows = parse(reportCsv(result), { columns: true, cast: true });
        for (const parts of [[result], byReason, byModel, byNode, overTime.points, rows])
          expect(sum(parts.map((part) => part.gpuHoursLost))).toBe(hoursOut(incidents));
        const hardware = incidents.filter(({ faultClass }) => faultClass === 'Hardware');
        expect(result.availability).toBeCloseTo(1 - hoursOut(hardware) / 400, 9);
      }),
    );
  });

  test('without an outage, or a GPU, nothing is divided by zero', () => {
    expect(report([])).toMatchObject({ availability: 1, mtbfHours: null, mttrHours: null });
    const empty = report([], { query: { node: 'typo' } });
    expect(empty).toMatchObject({ availability: null, faultsPer1000NodeDays: null });
    expect(empty.notes.join()).toContain('No GPU or incident of a node "typo"');
    for (const result of [report([]), empty, report([incident('a1', 5, 5), incident('a2', -1)])])
      expect(reportDocument(result)).not.toMatch(/NaN|Infinity|undefined|null/);
  });

  test('an availability below one never reads as 100 %', () => {
    expect([1, 0.9999996, 0.977, 0].map(percentText)).toEqual(
      ['100', '99.999960', '97.7', '0.0'].map((text) => `${text} %`),
    );
  });
});

describe('the period', () => {
  test('it goes no further back than incidents are kept', () => {
    const { since, notes } = report([], { query: { since: now - 365 * DAY } });
    expect(since).toBe(ago(90 * 24));
    expect(notes).toEqual([expect.stringContaining('kept for 90 days')]);
  });

  test('it begins with the record, which an earlier incident moves back', () => {
    const recordedSince = now - 10 * HOUR;
    expect(report([incident('a1', 5, 1)], { recordedSince })).toMatchObject({
      ...{ since: ago(10), availability: 0.9 },
      notes: [expect.stringContaining('nothing earlier is on record')],
    });
    const moved = report([incident('a1', 20, 1)], { recordedSince });
    expect(moved.since).toBe(ago(20));
    expect(moved.notes.join()).toContain('Recording began at 2026-06-29 14:00 UTC');
  });

  test('it says so if the start of the record is not known', () => {
    const notesOf = (incidents) => report(incidents, { recordedSince: undefined }).notes;
    expect(notesOf([incident('a1', 5, 1)])).toEqual([expect.stringContaining('is not known')]);
    expect(notesOf([incident('a1', 120, 1)])).toEqual([]);
  });

  test('it begins where a full record does', () => {
    const full = report(Array(MOST_INCIDENTS).fill(incident('a1', 31, 30)));
    expect(full.since).toBe(ago(30));
    expect(report([], { isFull: true, query: { node: 'a' } }).notes.join()).toContain(
      'may be gone',
    );
  });
});

describe('people and jobs', () => {
  test('a fault that someone stepped into, or whose GPU was taken away, had help', () => {
    const interventions = [{ at: ago(8), action: 'Drain', by: 'ana' }];
    const { counts } = report([
      ...[incident('a1', 9, 8), incident('a2', 9, 8, { interventions })],
      ...[incident('b1', 9, 8, { outcome: 'Removed' }), incident('b2', 9)],
    ]);
    expect(counts).toMatchObject({ incidents: 4, ended: 3, endedUnaided: 1 });
  });

  test('a job counts once, however many pods and incidents it had', () => {
    const incidents = [
      incident('a1', 9, 8, { pods: [pod('ml', 'p1', 'train'), pod('web', 'p2', 'train')] }),
      incident('a2', 9, 8, { pods: [pod('ml', 'p3', 'train', { isEvicted: true })] }),
      incident('b1', 9, 8, { pods: [pod('ml', 'bare')] }),
    ];
    const workloads = ['jobset/train', 'pod/bare'];
    expect(report(incidents).byNamespace).toMatchObject([
      { namespace: 'ml', jobs: 2, pods: 3, podsEvicted: 1, incidents: 3, workloads },
      { namespace: 'web', jobs: 1 },
    ]);
    expect(report(incidents, { query: { namespace: 'web' } })).toMatchObject({
      ...{ gpuHours: 400, gpuHoursLost: 1, byNamespace: [{ namespace: 'web' }] },
      notes: [expect.stringContaining('had these been the only incidents')],
    });
  });

  test('observe mode names what would have been tainted, evicted and reset', () => {
    const doomed = [pod('ml', 'p1', 'train', { wouldBeEvicted: true })];
    const evict = { wouldHave: { action: 'ForceEvict', reset: true }, pods: doomed };
    const taint = { wouldHave: { action: 'Taint', reset: false }, pods: [pod('ml', 'p2', 'eval')] };
    const { observeMode } = report([
      ...[incident('a1', 9, 8, evict), incident('a1', 19, 18, evict)],
      ...[incident('a2', 9, 8, taint), incident('b1', 9, 8)],
    ]);
    expect(observeMode).toMatchObject({
      ...{ incidents: 3, gpusTainted: 2, podsEvicted: 1, resets: 2 },
      workloads: [{ namespace: 'ml', workload: 'jobset/train', pods: 1, incidents: 2 }],
    });
  });
});

describe('outside text', () => {
  test.each([
    ['=1+1', "'=1+1"],
    ['\t @SUM(A1)', "'@SUM(A1)"],
    ['-2,"x"\r\n+3\u001b', '\'-2,"x" +3'],
    ['a;=1+1', "a;'=1+1"],
    ['0324220012345', "'0324220012345"],
    ['1650000000001', '1650000000001'],
  ])('%j stays text in a spreadsheet', (text, cell) => {
    const csv = reportCsv(report([incident('a1', 9, 8, { message: text, serial: text })]));
    expect(parse(csv, { columns: true })).toMatchObject([{ message: cell, serial: cell }]);
  });

  test('it stays text in the page, which has no style attribute or script', () => {
    const text = '"><script>x</script>';
    const changes = { node: text, serial: text, reason: text, pods: [pod(text, text, text)] };
    const result = report([incident('a1', 9, 8, changes)], { query: { node: text } });
    const view = reportView(result, { hasLinks: true }).text;
    expect(view).toContain('&lt;script&gt;');
    expect(view).toContain('<a href="explain/gpu/a1">');
    expect(view).not.toMatch(/<script|style=/);
    expect(reportDocument(result)).not.toMatch(/<script|href=/);
  });
});

describe('the flags', () => {
  test('--since takes a duration or a time, and --reason any case', () => {
    expect(queryOf({ since: '1d12h' }, now).since).toBe(now - 36 * HOUR);
    expect(queryOf({ since: '2026-06-29', reason: 'fatalxid' }, now)).toEqual({
      ...{ since: now - DAY, reason: 'FatalXid' },
    });
  });

  test.each([
    [{ since: '30' }, /--since "30" is not valid; allowed: a duration/],
    [{ since: '2026-02-30' }, /is not valid/],
    [{ since: '2027-01-01' }, /is not in the past/],
    [{ reason: 'FatalXdi' }, /--reason "FatalXdi" is not known; did you mean .*FatalXid/],
    [{ reason: 'zzz' }, /allowed: .*FatalXid/],
    [{ node: '' }, /--node is empty/],
  ])('%j is refused', (flags, message) => {
    expect(() => queryOf({ since: '30d', ...flags }, now)).toThrow(message);
  });
});

const trace = readTrace();
if (!trace) console.warn(`Skipping the test on a real trace: ${tracePath()} does not exist.`);

test.skipIf(!trace)('a real trace of 400 servers gives its known figures', () => {
  const result = reportOfTrace(trace);
  expect(result.incidents).toBe(584);
  expect(Math.round(result.mtbfHours / 24)).toBe(234);
  expect(Math.round(result.mttrHours)).toBe(133);
  expect(Math.round(result.medianOutageHours)).toBe(20);
  expect(percentText(result.availability)).toBe('97.7 %');
  expect(result.faultsPer1000NodeDays).toBeCloseTo(4.2, 1);
});
