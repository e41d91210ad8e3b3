// The holds that only the training profile asks for.
import type { Finding } from '../../model/finding.ts';
import { isLoss, type Reason } from '../../model/reasons.ts';
import { isSilenced } from '../../model/resources/controls.ts';
import { hasHold } from '../../model/resources/gpu.ts';
import { isForProfile, type Hold } from '../../model/resources/hold.ts';
import { SYMPTOMS, SYMPTOMS_OF_LOSS } from '../../model/symptoms.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';

/** It has no remedy, since a reset would wait for running work, and a reboot would evict it. */
export function profileHold({ reason, message }: Finding, owner: Hold['owner']) {
  return { owner, reason, message, action: 'Taint', remedy: 'None', budget: 'Nodes' } as const;
}

/** The profile holds for a failed fan, and not once more for the heat that follows. */
export function withoutSymptoms<T extends Pick<Hold, 'reason' | 'budget'>>(
  wanted: T[],
  { uuid, lastStatus }: Placement,
  facts: NodeFacts,
): T[] {
  const explains = ({ reason }: T, symptom: Reason) =>
    SYMPTOMS[reason as Reason]?.includes(symptom) &&
    !isSilenced(facts.silences, { uuid, node: facts.name, reason }) &&
    // A symptom that came first keeps its hold until the cause has one.
    (hasHold(lastStatus, reason) || !hasHold(lastStatus, symptom));
  const isSymptom = (reason: Reason) =>
    wanted.some((cause) => explains(cause, reason)) ||
    (SYMPTOMS_OF_LOSS.includes(reason) && !hasHold(lastStatus, reason) && hasLostGpu(facts));
  return wanted.filter((hold) => !isForProfile(hold) || !isSymptom(hold.reason as Reason));
}

function hasLostGpu(facts: NodeFacts): boolean {
  const stored = facts.storedUuids.flatMap((uuid) => facts.gpu(uuid)?.status ?? []);
  return [...(facts.gpuNode?.status?.gpus ?? []), ...stored].some(({ findings }) =>
    findings.some(({ reason }) => isLoss(reason)),
  );
}
