// A GPU's status, in words that an earlier release knows, and with every hold still in force.
import type { Finding } from '../../model/finding.ts';
import { hasShortId } from '../../model/gpu-uuid.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import type { Hold } from '../../model/resources/hold.ts';
import { sameJson } from '../../model/same-json.ts';
import { plainLine } from '../../model/text.ts';
import { isoTime } from '../../model/time.ts';
import { hasField, withKnownWords, type Schema } from './earlier-crds.ts';

/** In every release, this hold taints, starts no repair by itself, and is ended only by a person. */
export const STAND_IN_REASON = 'HardwareCheckFailed';

type Replaced = Pick<Hold, 'reason' | 'message' | 'remedy' | 'budget'>;

interface Surroundings {
  /** The earlier release's schema of a Gpu's status. */
  schema: Schema | undefined;
  nodeFindings: Finding[];
  /** It is drained with --no-evict, which the earlier release would take for a drain that evicts. */
  losesDrain: boolean;
  now: number;
}

/** A release that knows one vendor passes over the GPUs of others, and deletes their rules. */
export function isPassedOver(uuid: string, schema: Schema | undefined): boolean {
  return hasShortId(uuid) && !hasField(schema, 'vendor');
}

/** `replaced` are the holds that one with `STAND_IN_REASON` now stands for. */
export function earlierStatus(status: GpuStatus, surroundings: Surroundings) {
  const { schema, now } = surroundings;
  const lost = status.holds.filter((hold) => wouldBeLost(hold, status, surroundings));
  const dropsDeletedNode = status.onDeletedNode && !hasField(schema, 'onDeletedNode');
  // Only a hold for a replacement stays with a GPU that has no Node.
  const ofDeletedNode = dropsDeletedNode
    ? (status.onDeletedNode?.holds ?? []).map((hold): Hold => ({ ...hold, remedy: 'Replace' }))
    : [];
  const replaced = [...lost, ...ofDeletedNode, ...unstoredDrain(status, surroundings)];
  const next = { ...status, onDeletedNode: dropsDeletedNode ? undefined : status.onDeletedNode };
  if (replaced.length > 0) {
    const kept = status.holds.filter((hold) => !lost.includes(hold));
    // A GPU has one hold for each reason.
    const sameReason = kept.filter(({ reason }) => reason === STAND_IN_REASON);
    next.holds = [
      ...kept.filter((hold) => !sameReason.includes(hold)),
      standInFor([...replaced, ...sameReason], now),
    ];
    if (!status.retiredAt) next.reason = next.holds[0]?.reason;
  }
  return { status: withKnownWords(next, schema) ?? next, replaced };
}

function wouldBeLost(hold: Hold, { findings }: GpuStatus, surroundings: Surroundings): boolean {
  const { schema, nodeFindings, losesDrain } = surroundings;
  const isWhole = (field: 'holds' | 'findings', items: unknown[]) =>
    sameJson(withKnownWords(items, schema?.properties?.[field]), items);
  const causes = [...findings, ...nodeFindings].filter(({ reason }) => reason === hold.reason);
  return (
    !isWhole('holds', [hold]) ||
    !isWhole('findings', causes) ||
    (hold.needsNvLinks === true && !hasField(schema, 'holds', 'needsNvLinks')) ||
    (hold.reason === 'Maintenance' && losesDrain)
  );
}

/** A drain has no hold yet in observe mode, or if it came after the controller had stopped. */
function unstoredDrain({ holds, retiredAt }: GpuStatus, { losesDrain }: Surroundings): Replaced[] {
  const isHeld = holds.some(({ reason }) => reason === 'Maintenance' || reason === STAND_IN_REASON);
  if (!losesDrain || isHeld || retiredAt) return [];
  return [{ reason: 'Maintenance', message: 'a drain with --no-evict', remedy: 'None' }];
}

function standInFor(holds: Replaced[], now: number): Hold {
  const reasons = holds.map(({ reason, message }) => `${reason}: ${message}`);
  return {
    owner: 'Check',
    reason: STAND_IN_REASON,
    action: 'Taint',
    remedy: holds.some(({ remedy }) => remedy === 'Replace') ? 'Replace' : 'None',
    budget: holds.some(({ budget }) => budget === 'Hardware') ? 'Hardware' : undefined,
    message: plainLine(`Held before a rollback for ${reasons.join('; ')}`),
    // An earlier undrain must not count as its release.
    since: isoTime(now),
  };
}
