import { LIMITS } from '../../model/limits.ts';
import { isCordonOurs } from '../../model/resources/core.ts';
import { isStrandedByCordon, needsCordon } from '../../model/resources/gpu.ts';
import type { IncidentSpec } from '../../model/resources/incident.ts';
import { isoTime } from '../../model/time.ts';
import type { RecordFacts } from './facts.ts';
import type { Fault } from './faults.ts';

/** The times for which a fault's cordon has kept work off the node's other GPUs. */
export function strandedTimes(
  { stranded = [] }: IncidentSpec,
  { effects }: Fault,
  { node, gpus, now }: RecordFacts,
): IncidentSpec['stranded'] {
  const isCause = effects.some(({ gpu, holds }) =>
    holds.some(({ wholeNode }) => wholeNode || needsCordon(gpu.status)),
  );
  const statuses = gpus.map(({ status }) => status);
  const idle = isCause && node && isCordonOurs(node) ? statuses.filter(isStrandedByCordon) : [];
  const earlier = stranded.map((time) =>
    time.until || idle.some(({ uuid }) => uuid === time.uuid)
      ? time
      : { ...time, until: isoTime(now) },
  );
  const begun = idle
    .filter((gpu) => !earlier.some(({ uuid, until }) => uuid === gpu.uuid && !until))
    .map(({ uuid }) => ({ uuid, since: isoTime(now) }));
  const all = [...earlier, ...begun].slice(0, LIMITS.incidentOutages);
  return all.length > 0 ? all : undefined;
}
