// Whether a stored hold keeps pods away yet, by its rules or by a cordon.
import type { Node } from '../../../model/resources/core.ts';
import type { DeviceTaintRule } from '../../../model/resources/dra.ts';
import { holdsInForce, needsCordon, type GpuStatus } from '../../../model/resources/gpu.ts';
import type { Sources } from '../../cache/sources.ts';
import { desiredRules } from './desired-rules.ts';
import { evictsByRule } from './evict-by-rule.ts';
import { isInPlace, withoutNewEviction } from './sync-rules.ts';

/** When one of these changes, the scheduler has to be given its time again. */
export function schedulingFieldsOfRule({ metadata, spec }: DeviceTaintRule) {
  const blocksAllocation = ['NoSchedule', 'NoExecute'].includes(spec.taint.effect);
  return [metadata.uid, spec.deviceSelector, spec.taint.key, blocksAllocation];
}

export function schedulingFieldsOfNode({ metadata, spec }: Node) {
  return [metadata.uid, spec.unschedulable ?? false];
}

export function isEnforced(
  context: Pick<Sources, 'view' | 'settings'>,
  status: GpuStatus,
): boolean {
  const { view } = context;
  if (holdsInForce(status).length === 0) return true;
  if (needsCordon(status)) return view.nodes.get(status.node)?.spec.unschedulable === true;
  const rules = desiredRules(status, { evictByRule: evictsByRule(context, status) });
  return rules.every((rule) =>
    isInPlace(withoutNewEviction(view, rule), view.rules.get(rule.name)),
  );
}

/** How long this process has seen the last of its rules, or its node's cordon. */
export function enforcedForMs({ ages }: Pick<Sources, 'ages'>, status: GpuStatus): number {
  if (needsCordon(status)) return ages.cordons.ageMs(status.node);
  return Math.min(...desiredRules(status).map(({ name }) => ages.rules.ageMs(name)));
}

/** How much longer the scheduler may take to honour what enforces a GPU's holds. */
export function schedulerWaitMs(
  context: Pick<Sources, 'view' | 'settings' | 'ages'>,
  status: GpuStatus,
): number {
  const { view, settings } = context;
  const forRulesMs = needsCordon(status) ? 0 : settings.schedulerSettlePerRule * view.rules.size;
  return settings.schedulerSettle + forRulesMs - enforcedForMs(context, status);
}
