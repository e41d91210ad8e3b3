// Where the faults and the lost hours were.
import type { IncidentSummary } from '../../model/incidents.ts';
import { HOUR } from '../../model/time.ts';
import { grouped } from './grouped.ts';
import { totalOf } from './spans.ts';
import { isHardware, type Loss } from './time-out.ts';

const MOST_WORST = 50;
const UNKNOWN_MODEL = 'Unknown';

export interface Share {
  name: string;
  incidents: number;
  gpuHoursLost: number;
}

type Key = 'reason' | 'model' | 'node';

/** Most hours first. Their hours add up to the total. */
export function sharesBy(key: Key, incidents: IncidentSummary[], losses: Loss[]): Share[] {
  const nameOf = (incident: IncidentSummary) => incident[key] ?? UNKNOWN_MODEL;
  const lost = grouped(losses, ({ model, incident }) =>
    key === 'model' ? (model ?? UNKNOWN_MODEL) : nameOf(incident),
  );
  // A fault of a node with two models counts for both.
  const namesOf = (incident: IncidentSummary) =>
    key === 'model' && incident.outages.length > 0
      ? [...new Set(incident.outages.map(({ model }) => model ?? nameOf(incident)))]
      : [nameOf(incident)];
  return [...grouped(incidents.flatMap(namesOf), String)]
    .map(([name, { length }]) => ({
      name,
      incidents: length,
      gpuHoursLost: totalOf(lost.get(name) ?? []) / HOUR,
    }))
    .sort((a, b) => b.gpuHoursLost - a.gpuHoursLost || b.incidents - a.incidents);
}

/** By hardware faults, then by the hours that those cost. `newestFirst` names each by its latest. */
function worstBy(key: 'uuid' | 'node', newestFirst: IncidentSummary[], losses: Loss[]) {
  const keyOf = (incident: IncidentSummary) => (isHardware(incident) && incident[key]) || '';
  const lost = grouped(losses, ({ incident }) => keyOf(incident));
  return [...grouped(newestFirst, keyOf)]
    .filter(([name]) => name)
    .map(([name, faults]) => ({ name, faults, ms: totalOf(lost.get(name) ?? []) }))
    .sort((a, b) => b.faults.length - a.faults.length || b.ms - a.ms)
    .slice(0, MOST_WORST)
    .map(({ name, faults, ms }) => ({
      name,
      faults: faults as [IncidentSummary, ...IncidentSummary[]],
      figures: {
        faults: faults.length,
        gpuHoursLost: ms / HOUR,
        reasons: [...new Set(faults.map(({ reason }) => reason))],
      },
    }));
}

/** A fault of the node as a whole says nothing against its GPUs. */
export function worstGpus(newestFirst: IncidentSummary[], losses: Loss[]) {
  return worstBy('uuid', newestFirst, losses).map(({ name, faults, figures }) => ({
    uuid: name,
    serial: faults.find(({ serial }) => serial)?.serial,
    model: faults.find(({ model }) => model)?.model,
    node: faults[0].node,
    ...figures,
  }));
}

export function worstNodes(newestFirst: IncidentSummary[], losses: Loss[]) {
  return worstBy('node', newestFirst, losses).map(({ name, figures }) => ({
    node: name,
    ...figures,
  }));
}
