import { grouped } from '../../exporter/report/grouped.ts';
import { DAY } from '../../model/time.ts';
import { markdownTable, sum } from '../figures.ts';
import { count } from '../plan.ts';
import { nameOfCause } from './causes.ts';
import type { Profile } from './decisions.ts';
import { SILENCES, type Outcome, type Score } from './score.ts';

export type Scores = Record<Profile, Score>;

export const isSeen = ({ seenAs }: Outcome) => seenAs.length > 0;
export const isActedOn = (outcome: Outcome) => outcome.isActedOn;
const wasDeferred = (outcome: Outcome) => outcome.wasDeferred;
const isOnlySilent = (outcome: Outcome) =>
  isSeen(outcome) && outcome.seenAs.every((reason) => SILENCES.includes(reason));

export const countNodes = (some: { node: string }[]) => new Set(some.map(({ node }) => node)).size;
const days = (ms: number) => count(Math.round((10 * ms) / DAY) / 10);
const nodeDays = (spans: Score['recovering']) => days(sum(spans.map(({ from, to }) => to - from)));

const faultsWhere =
  (holds: (outcome: Outcome) => boolean) =>
  ({ outcomes }: Score) => {
    const faults = outcomes.filter(holds).length;
    return `${faults} (${((100 * faults) / outcomes.length).toFixed(1)} %)`;
  };

const ROWS: Record<string, (score: Score) => string | number> = {
  Seen: faultsWhere(isSeen),
  'Seen only as a silent agent or kubelet': faultsWhere(isOnlySilent),
  'Acted on': faultsWhere(isActedOn),
  'Deferred by a brake, for any time': faultsWhere(wasDeferred),
  'Healthy nodes taken out': ({ falseHolds }) => countNodes(falseHolds),
  'Node-days of recovery after repairs': ({ recovering }) => nodeDays(recovering),
  'Healthy nodes kept out for another cause': ({ outlasting }) => countNodes(outlasting),
  'Node-days of that': ({ outlasting }) => nodeDays(outlasting),
  'GPU-days held': ({ heldGpuMs }) => days(heldGpuMs),
  'GPU-days stranded': ({ strandedGpuMs }) => days(strandedGpuMs),
  'Most nodes with a hold at once': ({ mostNodesHeld }) => mostNodesHeld,
};

export function byProfile(scores: Scores): string {
  const rows = Object.entries(ROWS).map(([what, valueOf]) => [
    what,
    ...[scores.default, scores.training].map((score) => `${valueOf(score)}`),
  ]);
  return markdownTable(['What', 'default', 'training'], rows);
}

/** Both profiles get the same reports, and so see the same. */
export function byCause(scores: Scores): string {
  const causeOf = ({ fault }: Outcome) => nameOfCause(fault);
  const ofDefault = grouped(scores.default.outcomes, causeOf);
  const rows = [...grouped(scores.training.outcomes, causeOf)]
    .sort(([a, ofA], [b, ofB]) => ofB.length - ofA.length || a.localeCompare(b))
    .map(([cause, training]) => {
      const both = [ofDefault.get(cause) ?? [], training];
      const inBoth = (holds: typeof isSeen) => both.map((some) => some.filter(holds).length);
      return [
        cause,
        `${training.length}`,
        `${training.filter(isSeen).length}`,
        inBoth(isActedOn).join(' / '),
        inBoth(wasDeferred).join(' / '),
        [...new Set(training.flatMap(({ seenAs }) => seenAs))].sort().join(', '),
      ];
    });
  const head = ['Cause', 'Faults', 'Seen', 'Acted on: default / training', 'Deferred', 'Seen as'];
  return markdownTable(head, rows);
}

/** A line for each healthy node that was taken out or kept out. */
export function healthyNodesHeld({ falseHolds, outlasting }: Score): string[] {
  return [
    ...falseHolds.map(
      ({ node, at, reason }) => `${node}: taken out on day ${days(at)} for ${reason}`,
    ),
    ...[...grouped(outlasting, ({ node }) => node)].map(([node, spans]) => {
      const reasons = new Set(spans.flatMap(({ holds }) => holds.map(({ reason }) => reason)));
      return `${node}: kept out for ${nodeDays(spans)} days by ${[...reasons].join(', ')}`;
    }),
  ];
}
