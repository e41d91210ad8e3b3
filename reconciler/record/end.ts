import { healthOf } from '../../model/finding.ts';
import { RULES_WITHOUT_NODE_MS } from '../../model/resources/gpu.ts';
import type { IncidentSpec, Outcome } from '../../model/resources/incident.ts';
import { isoTime, msSince } from '../../model/time.ts';
import type { RecordFacts, StoredGpu } from './facts.ts';

interface End {
  endedAt: string;
  outcome: Outcome;
}

/** For an incident that nothing shows any more. It stays open while that may be for lack of news. */
export function endOf(
  known: IncidentSpec,
  incident: IncidentSpec,
  facts: RecordFacts,
): End | undefined {
  const { uuid, startedAt, steps, interventions } = incident;
  const gpus = facts.gpus.filter(({ status }) => !uuid || status.uuid === uuid);
  const present = gpus.filter(({ status }) => !status.retiredAt);
  const end = (outcome: Outcome, at: string | undefined): End => ({
    outcome,
    endedAt: isoTime(Math.max(at ? Date.parse(at) : facts.now, Date.parse(startedAt))),
  });

  if (uuid ? present.length === 0 : !facts.node) {
    const isReported = facts.gpuNode?.status?.gpus.some((gpu) => uuid && gpu.uuid === uuid);
    // A Gpu that someone has deleted is made again at once.
    if (gpus.length === 0 ? isReported : gpus.some((gpu) => mayReturn(gpu, facts.now))) return;
    const isSwap = steps.some(({ event }) => event === 'Swapping');
    return end(isSwap ? 'Swapped' : 'Removed', uuid && gpus[0]?.status.retiredAt);
  }

  const last = (events: string[]) => steps.findLast(({ event }) => events.includes(event));
  const lastHold = last(['Held', 'Undrained', 'Released']);
  const hasJustEnded = lastHold && lastHold.event !== 'Held' && !known.steps.includes(lastHold);
  const backAt = hasJustEnded ? lastHold.at : undefined;
  if (interventions.some(({ action }) => action === 'Undrain')) return end('Released', backAt);
  const isKnown =
    facts.isAgentAlive && present.every(({ status }) => healthOf(status.findings) !== 'Unknown');
  if (!isKnown && !backAt) return undefined;
  const repair = last(['Resetting', 'Rebooted'])?.event;
  if (!repair) return end('Recovered', backAt);
  return end(repair === 'Resetting' ? 'Reset' : 'Rebooted', backAt);
}

/** A Node that registers again gets its holds back. */
function mayReturn({ status: { onDeletedNode, retiredAt = '' } }: StoredGpu, now: number): boolean {
  return Boolean(onDeletedNode?.holds.length) && msSince(retiredAt, now) < RULES_WITHOUT_NODE_MS;
}
