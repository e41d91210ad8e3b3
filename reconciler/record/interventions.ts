// Who has stepped in.
import { LIMITS } from '../../model/limits.ts';
import { authorOf, releaseAuthorOf } from '../../model/resources/authors.ts';
import { isSilenced } from '../../model/resources/controls.ts';
import type { IncidentSpec, Intervention } from '../../model/resources/incident.ts';
import { plainLine } from '../../model/text.ts';
import { isoTime } from '../../model/time.ts';
import { isAcknowledged } from '../policy/acknowledgement.ts';
import type { RecordFacts, StoredGpu } from './facts.ts';
import type { Effect, Fault } from './faults.ts';
import { wasRebootOrdered } from './steps.ts';

export function interventionsIn(
  known: IncidentSpec,
  incident: IncidentSpec,
  fault: Fault,
  facts: RecordFacts,
): Intervention[] {
  const isAffected = ({ status }: StoredGpu) =>
    incident.uuid
      ? status.uuid === incident.uuid
      : incident.outages.length === 0 || incident.outages.some(({ uuid }) => uuid === status.uuid);
  const gpus = facts.gpus.filter(isAffected);
  const found = [
    ...gpus.flatMap((gpu) => drainOf(gpu)),
    ...releases(gpus, incident, fault, facts),
    ...fault.effects.flatMap((effect) => silencesAndPauses(effect, facts)),
    ...reboot(known, incident, facts),
  ];
  const all = [...known.interventions];
  for (const { at, action, by, comment } of found) {
    const entry = { action, by: by && plainLine(by), comment: comment && plainLine(comment) };
    const isSame = (other: Intervention) =>
      other.action === action && other.by === entry.by && other.comment === entry.comment;
    if (!all.some(isSame))
      all.push({ at: at < incident.startedAt ? incident.startedAt : at, ...entry });
  }
  return all.slice(0, LIMITS.incidentFindings);
}

function drainOf(gpu: StoredGpu): Intervention[] {
  const hold = gpu.status.holds.find(({ reason }) => reason === 'Maintenance');
  const request = gpu.spec?.maintenance ?? gpu.status.nodeDrain;
  if (!hold || !request) return [];
  const by = gpu.spec?.maintenance ? authorOf(gpu) : gpu.status.nodeDrain?.by;
  return [{ at: hold.since, action: 'Drain', by, comment: request.reason }];
}

/** The release of a GPU says nothing of a fault of its node that goes on. */
function releases(
  gpus: StoredGpu[],
  { uuid, startedAt, outages }: IncidentSpec,
  fault: Fault,
  { now }: RecordFacts,
): Intervention[] {
  const released = gpus.filter((gpu) => isAcknowledged(startedAt, { gpu }, now));
  const isOfNodeAlone = !uuid && outages.length === 0;
  if (isOfNodeAlone && (fault.findings.length > 0 || released.length < gpus.length)) return [];
  return released.map((gpu) => ({
    at: isoTime(Date.parse(gpu.spec?.releasedAt ?? '')),
    action: 'Undrain',
    by: releaseAuthorOf(gpu),
  }));
}

/** Only those that have kept something back. */
function silencesAndPauses({ gpu, deferred }: Effect, facts: RecordFacts): Intervention[] {
  const { uuid, node, repair } = gpu.status;
  const withheldAt = repair?.step === 'Withheld' ? repair.stepStartedAt : undefined;
  const pausedAt = deferred.find(({ cause }) => cause === 'Paused')?.since ?? withheldAt;
  const pauses = facts.pauses.map(
    (pause) => ({ action: 'Pause', at: pausedAt, of: pause }) as const,
  );
  const silences = facts.silences.map((silence) => {
    const deferral = deferred.find(
      ({ cause, reason }) => cause === 'Silenced' && isSilenced([silence], { uuid, node, reason }),
    );
    return { action: 'Silence', at: deferral?.since, of: silence } as const;
  });
  return [...pauses, ...silences].flatMap(({ action, at, of }) =>
    at ? [{ at, action, by: authorOf(of), comment: of.spec?.comment }] : [],
  );
}

function reboot(known: IncidentSpec, incident: IncidentSpec, facts: RecordFacts): Intervention[] {
  const { bootId } = known;
  if (!bootId || bootId === incident.bootId || wasRebootOrdered(incident, bootId)) return [];
  return [{ at: facts.gpuNode?.status?.bootSeenAt ?? isoTime(facts.now), action: 'Reboot' }];
}
