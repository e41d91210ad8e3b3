// How well a rule for lemons foretells the outages of a trace.
import { grouped } from '../../exporter/report/grouped.ts';
import { clip, lengthOf, totalOf, without, type Span } from '../../exporter/report/spans.ts';
import { DAY } from '../../model/time.ts';
import { FaultHistory, type PastFault } from '../../reconciler/record/lemons/fault-history.ts';
import {
  findLemons,
  outagesOf,
  type LemonRule,
} from '../../reconciler/record/lemons/lemon-rule.ts';
import { sum } from '../figures.ts';
import { spanOf, type Fault } from '../replay/trace.ts';

/** The same for each rule, however long its label stays. */
const HORIZON_MS = 30 * DAY;

export interface Trial {
  faults: Fault[];
  nodes: number;
  fromDay: number;
  toDay: number;
  /** The others make no lemon and are not scored, but their nodes are still out of service. */
  isSeen?: (fault: Fault) => boolean;
}

export interface Share {
  part: number;
  whole: number;
}

export interface Score {
  /** Of the returns to service as a lemon, those with another outage within 30 days. */
  precision: Share;
  /** Of the outages, those that began on a node that had the label by then. */
  recall: Share;
  /** Of the node-days in service, those with the label. */
  cost: Share;
}

export function score(rule: LemonRule, trial: Trial): Score {
  const { period, seen, outages, inService, isScored, failsSoon } = prepare(trial);
  const history = new FaultHistory();
  const waiting = seen.toSorted((a, b) => b.start - a.start);
  const labelled: (Span & { node: string })[] = [];
  // A node is judged as it returns, by the faults that had begun by then.
  for (const { node, from, to: now } of outages.toSorted((a, b) => a.to - b.to)) {
    while ((waiting.at(-1)?.start ?? Infinity) <= now) history.add(waiting.pop() as PastFault);
    const [lemon] = findLemons(node, [], { history, rule, now, isCleared: () => false });
    if (!lemon?.until) continue;
    const next = outages.find((other) => other.node === node && other.from > from);
    labelled.push({
      node,
      from: now,
      to: Math.min(Date.parse(lemon.until), next?.from ?? Infinity),
    });
  }

  const returns = labelled.filter(({ from }) => isScored(from));
  const begun = outages.filter(({ from }) => from >= period.from);
  const wasLabelled = ({ node, from }: (typeof begun)[number]) =>
    labelled.some((span) => span.node === node && span.to === from);
  const labelledMs = sum(labelled.map((span) => totalOf(inService(span.node, span))));
  const outMs = sum(
    [...new Set(trial.faults.map(({ node }) => node))].map(
      (node) => lengthOf(period) - totalOf(inService(node, period)),
    ),
  );
  return {
    precision: shareOf(returns, ({ node, from }) => failsSoon(node, from)),
    recall: shareOf(begun, wasLabelled),
    cost: { part: labelledMs / DAY, whole: (trial.nodes * lengthOf(period) - outMs) / DAY },
  };
}

/** The precision of picking a node in service at random: each is tried once a day. */
export function baseRate(trial: Trial): Share {
  const { period, inService, isScored, failsSoon } = prepare(trial);
  const failing = [...new Set(trial.faults.map(({ node }) => node))];
  const rate = { part: 0, whole: 0 };
  for (let time = period.from; isScored(time); time += DAY) {
    const up = failing.filter((node) => inService(node, { from: time, to: time + 1 }).length > 0);
    rate.part += up.filter((node) => failsSoon(node, time)).length;
    rate.whole += up.length + trial.nodes - failing.length;
  }
  return rate;
}

/** With no rule: of the faults within 30 days of their node's last, those with another within 30. */
export function repeatsOfRawFaults(faults: Fault[], days: number): Share {
  const repeats = [...grouped(faults, ({ node }) => node).values()].flatMap((onNode) => {
    const starts = onNode.map((fault) => spanOf(fault).from).sort((a, b) => a - b);
    const gapBefore = (place: number) =>
      (starts[place] ?? Infinity) - (starts[place - 1] ?? -Infinity);
    return starts.flatMap((start, place) =>
      gapBefore(place) <= HORIZON_MS && start + HORIZON_MS <= days * DAY
        ? gapBefore(place + 1)
        : [],
    );
  });
  return shareOf(repeats, (gap) => gap <= HORIZON_MS);
}

function shareOf<T>(all: T[], isPart: (one: T) => boolean): Share {
  return { part: all.filter(isPart).length, whole: all.length };
}

/** What begins after the period is left out here, so that nothing can depend on it. */
function prepare({ faults, fromDay, toDay, isSeen = () => true }: Trial) {
  const period = { from: fromDay * DAY, to: toDay * DAY };
  const known = faults.filter(({ startDay }) => startDay < toDay);
  const seen = known.filter(isSeen).map(asPastFault);
  const seenOutages = outagesByNode(seen);
  const allOutages = outagesByNode(known.map(asPastFault));
  return {
    period,
    seen,
    outages: [...seenOutages].flatMap(([node, spans]) => spans.map((span) => ({ node, ...span }))),
    inService: (node: string, span: Span) =>
      without(clip(span, period), allOutages.get(node) ?? []),
    /** Near the period's end it is not known what followed. */
    isScored: (time: number) => time >= period.from && time + HORIZON_MS <= period.to,
    failsSoon: (node: string, time: number) =>
      (seenOutages.get(node) ?? []).some(({ from }) => from > time && from <= time + HORIZON_MS),
  };
}

function outagesByNode(faults: PastFault[]): Map<string, Span[]> {
  const spansOn = (node: string) =>
    outagesOf(faults.filter((fault) => fault.node === node)).map(({ start, end }) => ({
      from: start,
      to: end,
    }));
  const nodes = [...new Set(faults.map(({ node }) => node))];
  return new Map(nodes.map((node) => [node, spansOn(node)]));
}

/** The trace names neither GPUs nor pods. */
function asPastFault(fault: Fault, place: number): PastFault {
  const { from: start, to: end } = spanOf(fault);
  return {
    ...{ incident: String(place), node: fault.node, reason: fault.description, start, end },
    ...{ uuid: undefined, hasHitPods: false, isShared: false },
  };
}
