import { HOLD_ONLY_REASONS } from '../../model/reasons.ts';
import type { Hold } from '../../model/resources/hold.ts';
import { isoTime, msSince } from '../../model/time.ts';
import { isAcknowledged } from './acknowledgement.ts';
import type { HoldDraft } from './admission.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';

const FAULTS_KEPT = 20;

/**
 * What needs no remedy, or comes from a change of the links between GPUs, is not counted against
 * the GPU.
 */
function isHardwareFault({ owner, budget, reason, remedy }: Hold): boolean {
  const isOwn = owner === 'Check' && budget === 'Hardware' && remedy !== 'None';
  return isOwn && reason !== 'DrainP2P' && !(reason in HOLD_ONLY_REASONS);
}

/** Counts a fault when a GPU first gets a hardware hold, and keeps out one that has had too many. */
export function recordFaults(draft: HoldDraft, placement: Placement, facts: NodeFacts): string[] {
  const { now, settings } = facts;
  const faultTimes = placement.gpu?.status?.faultTimes ?? [];
  // More findings on a GPU that is held already belong to the same incident.
  if (draft.previous.some(isHardwareFault) || !draft.holds.some(isHardwareFault)) return faultTimes;

  const times = [...faultTimes, isoTime(now)].slice(-FAULTS_KEPT);
  const recent = faultTimes.filter(
    (time) => msSince(time, now) < settings.repeatWindow && !isAcknowledged(time, placement, now),
  );
  const isKeptOut = draft.holds.some(({ reason }) => reason === 'RepeatOffender');
  if (recent.length + 1 >= settings.repeatFaults && !isKeptOut) {
    draft.holds.push({
      owner: 'Check',
      reason: 'RepeatOffender',
      action: 'Taint',
      remedy: 'Replace',
      budget: 'Hardware',
      message: `${recent.length + 1} hardware faults since ${recent[0] ?? isoTime(now)}; \`gpuwarden undrain ${placement.uuid}\` puts it back`,
      since: isoTime(now),
    });
  }
  return times;
}
