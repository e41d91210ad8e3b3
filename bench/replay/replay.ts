// A real year of faults, through the real checks and decisions. See docs/reference/replay.md.
import { percentText } from '../../exporter/report/figure-text.ts';
import { PROFILES } from '../../model/policy.ts';
import type { Figure } from '../figures.ts';
import { count, GPUS_PER_NODE } from '../plan.ts';
import type { Profile } from './decisions.ts';
import { play } from './play.ts';
import { score, type Outcome } from './score.ts';
import { byCause, byProfile, countNodes, healthyNodesHeld, isActedOn, isSeen } from './tables.ts';
import { reportOfTrace } from './trace-report.ts';
import { isNamed, spanOf, TRACE_DAYS, TRACE_NODES, type Fault } from './trace.ts';

export async function replay(
  faults: Fault[],
  print: (text: string) => void = console.log,
  size = { nodes: TRACE_NODES, days: TRACE_DAYS },
): Promise<Figure[]> {
  const played = await play(faults, size);
  const end = Math.max(...faults.map((fault) => spanOf(fault).to));
  const scoreOf = (profile: Profile) => score(faults, played[profile], profile, end);
  const scores = { default: scoreOf('default'), training: scoreOf('training') };
  const named = faults.filter(isNamed).length;
  const { availability, medianOutageHours } = reportOfTrace(faults);

  const paragraphs = [
    `${faults.length} faults on ${size.nodes} simulated nodes of ${GPUS_PER_NODE} GPUs, which were read ${count(played.readings)} times.\n` +
      `${faults.length - named} have no named cause, and are given no signal. All figures are of the other ${named}.\n` +
      'The trace has no signals: what a host shows for each cause is model-labelled.',
    byProfile(scores),
    ...PROFILES.flatMap((profile) => {
      const lines = healthyNodesHeld(scores[profile]);
      return lines.length > 0
        ? [`Healthy nodes held under ${profile}:`, ...lines].join('\n  ')
        : [];
    }),
    byCause(scores),
    `From the trace's own outages, the report gives an availability of ${percentText(availability)} and a median repair of ${medianOutageHours.toFixed(0)} h.`,
  ];
  print(`\n${paragraphs.join('\n\n')}`);

  const percent = (holds: (outcome: Outcome) => boolean) =>
    (100 * scores.training.outcomes.filter(holds).length) / named;
  const healthy = Object.values(scores).flatMap((one) => [...one.falseHolds, ...one.outlasting]);
  return [
    { what: 'Replay: named faults seen', value: percent(isSeen), unit: '%', target: { least: 95 } },
    {
      what: 'Replay: named faults acted on under the training profile',
      ...{ value: percent(isActedOn), unit: '%', target: { least: 90 } },
    },
    {
      what: 'Replay: healthy nodes taken out, or kept out past their recovery time',
      ...{ value: countNodes(healthy), unit: '', target: { amount: 0 } },
    },
  ];
}
