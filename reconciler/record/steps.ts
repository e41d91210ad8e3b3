import { LIMITS } from '../../model/limits.ts';
import type { IncidentSpec } from '../../model/resources/incident.ts';
import { isoTime } from '../../model/time.ts';
import type { RecordFacts } from './facts.ts';
import type { Fault } from './faults.ts';

type Step = IncidentSpec['steps'][number];

const ENDS = ['Undrained', 'Released'];
const EVICTIONS = ['Evicting', 'EvictionBlocked'];

export function stepsOf(
  known: IncidentSpec,
  incident: IncidentSpec,
  fault: Fault | undefined,
  facts: RecordFacts,
): Step[] {
  const steps = [...known.steps];
  const add = (step: Step, isRepeatable = false) => {
    const isSame = ({ at, event, message }: Step) =>
      event === step.event && message === step.message && (!isRepeatable || at === step.at);
    if (!steps.some(isSame)) steps.push(step);
  };
  for (const { since, reason, message } of incident.findings)
    add({ at: since, event: reason, message });

  const holds = fault?.effects.flatMap(({ holds, deferred }) => [...holds, ...deferred]) ?? [];
  // The hold's time is from this clock, and the finding's from the agent's.
  const [from = ''] = [incident.startedAt, ...holds.map(({ since }) => since)].sort();
  const reasons = [...incident.findings, ...holds].map(({ reason }) => reason);
  for (const { status } of facts.gpus) {
    const isOwn = status.uuid === incident.uuid;
    if (!isOwn && incident.outages.every(({ uuid }) => uuid !== status.uuid)) continue;
    for (const entry of status.history.filter(({ at }) => at >= from)) {
      const { event, message } = entry;
      if (reasons.some((reason) => reason === event)) continue;
      // While the fault goes on, this can only be the end of the one before.
      if (event === 'Undrained' && fault && known.steps.length === 0) continue;
      const isOfFault = reasons.some((reason) => message.includes(` ${reason}`));
      if (isOwn || isOfFault || EVICTIONS.includes(event))
        add(entry, isOwn || (ENDS.includes(event) && !fault && isLast(entry, facts)));
    }
  }
  for (const step of hostSteps(known, incident, facts)) add(step);

  const sorted = steps.sort((a, b) => a.at.localeCompare(b.at));
  // A long incident keeps its beginning and its end.
  sorted.splice(LIMITS.incidentSteps / 2, Math.max(sorted.length - LIMITS.incidentSteps, 0));
  return sorted;
}

/** Of a node's GPUs, the last to come back ends the incident. */
function isLast(entry: Step, { gpus }: RecordFacts): boolean {
  return gpus.every(({ status }) =>
    status.history.every(({ at, event }) => event !== entry.event || at <= entry.at),
  );
}

/** What a Gpu's history does not have. */
function hostSteps(known: IncidentSpec, { uuid, node, bootId }: IncidentSpec, facts: RecordFacts) {
  const steps: Step[] = [];
  const reboot = facts.gpuNode?.spec?.reboot;
  if (reboot && reboot.step !== 'Drain') {
    const message = `gpuwarden ordered the end of boot ${reboot.bootId}`;
    steps.push({ at: reboot.stepStartedAt, event: 'Rebooting', message });
  }
  if (known.bootId && known.bootId !== bootId) {
    const at = facts.gpuNode?.status?.bootSeenAt ?? isoTime(facts.now);
    steps.push({ at, event: 'Rebooted', message: `${node} has started boot ${bootId}` });
  }
  for (const { metadata, status } of facts.resources) {
    if (!uuid || status?.device_id !== uuid || !status.fault) continue;
    const message = `ComposableResource ${metadata.name} gives the GPU back to the fabric`;
    steps.push({ at: status.fault.since, event: 'Swapping', message });
  }
  return steps;
}

export function wasRebootOrdered({ steps }: IncidentSpec, bootId: string): boolean {
  return steps.some(({ event, message }) => event === 'Rebooting' && message.endsWith(bootId));
}
