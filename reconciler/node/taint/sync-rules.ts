import { isConflict } from '../../../adapters/kube/errors.ts';
import { canonicalUuid } from '../../../model/gpu-uuid.ts';
import { DEVICE_TAINT_RULES, type DeviceTaintRule } from '../../../model/resources/dra.ts';
import {
  GPU_LABEL,
  NODE_ANNOTATION,
  type Device,
  type GpuStatus,
} from '../../../model/resources/gpu.ts';
import { sameJson } from '../../../model/same-json.ts';
import type { ClusterView } from '../../cache/cluster-view.ts';
import type { Context } from '../context.ts';
import { desiredRules, type DesiredRule } from './desired-rules.ts';
import { evictsByRule } from './evict-by-rule.ts';

/**
 * Makes a node's DeviceTaintRules those that its GPUs' stored statuses call for, short of making one
 * NoExecute. `evictByRules` does that.
 */
export async function syncRules(
  context: Pick<Context, 'view' | 'settings' | 'client'>,
  node: string,
  statuses: GpuStatus[],
): Promise<void> {
  const { view, settings } = context;
  if (!view.rules.isServed) return;
  const desired = statuses.flatMap((status) => rulesFor(context, status));
  const stale = view.rulesByNode
    .get(node)
    .filter(({ metadata }) => !desired.some(({ name }) => name === metadata.name))
    .filter((rule) => !guardsUnreadableGpu(view, node, rule));
  const isSuperseded = ({ metadata, spec }: DeviceTaintRule) =>
    desired.some(
      ({ device, labels }) =>
        labels[GPU_LABEL] === metadata.labels?.[GPU_LABEL] && sameJson(device, spec.deviceSelector),
    );

  // A rule that may now be on another GPU goes first. One that is replaced goes last, leaving no gap.
  for (const rule of stale.filter((rule) => !isSuperseded(rule))) await removeRule(context, rule);
  if (settings.mode === 'observe') return stopEvicting(context, node);
  for (const rule of desired) await ensureRule(context, withoutNewEviction(view, rule));
  for (const rule of stale.filter(isSuperseded)) await removeRule(context, rule);
}

export function rulesFor(
  context: Pick<Context, 'view' | 'settings'>,
  status: GpuStatus,
): DesiredRule[] {
  const { view } = context;
  if (!view.rules.isServed || view.whyNoTaints === 'UnsafeVersion') return [];
  return desiredRules(status, { evictByRule: evictsByRule(context, status) });
}

/** The rule as NoSchedule, unless it is NoExecute already. */
export function withoutNewEviction(view: ClusterView, rule: DesiredRule): DesiredRule {
  const isEvicting = view.rules.get(rule.name)?.spec.taint.effect === 'NoExecute';
  return isEvicting ? rule : { ...rule, taint: { ...rule.taint, effect: 'NoSchedule' } };
}

/** Observe mode adds no taint, and must not leave one that goes on evicting. */
async function stopEvicting(
  { client, view }: Pick<Context, 'view' | 'client'>,
  node: string,
): Promise<void> {
  for (const rule of view.rulesByNode.get(node)) {
    if (rule.spec.taint.effect !== 'NoExecute') continue;
    const spec = { ...rule.spec, taint: { ...rule.spec.taint, effect: 'NoSchedule' } };
    view.rules.remember(await client.replace(DEVICE_TAINT_RULES, { ...rule, spec }));
  }
}

/** Its holds cannot be known, so its rules stay for as long as their device is not another GPU. */
function guardsUnreadableGpu(view: ClusterView, node: string, rule: DeviceTaintRule): boolean {
  const uuid = canonicalUuid(rule.metadata.labels?.[GPU_LABEL] ?? '');
  if (!uuid || !view.isUnreadable(uuid) || view.whyNoTaints === 'UnsafeVersion') return false;
  return !view.published(node).namesAnother(rule.spec.deviceSelector as Device, uuid);
}

export function isInPlace(desired: DesiredRule, rule: DeviceTaintRule | undefined): boolean {
  if (!rule || rule.metadata.deletionTimestamp) return false;
  const { key, value, effect } = rule.spec.taint;
  return (
    sameJson(rule.spec.deviceSelector, desired.device) &&
    sameJson({ key, value, effect }, desired.taint) &&
    rule.metadata.labels?.[GPU_LABEL] === desired.labels[GPU_LABEL] &&
    rule.metadata.annotations?.[NODE_ANNOTATION] === desired.annotations[NODE_ANNOTATION]
  );
}

export async function removeRule(
  { client, view }: Pick<Context, 'view' | 'client'>,
  rule: DeviceTaintRule,
): Promise<void> {
  await client.delete(DEVICE_TAINT_RULES, rule.metadata);
  view.rules.forget(rule);
}

export async function ensureRule(
  context: Pick<Context, 'view' | 'client'>,
  desired: DesiredRule,
): Promise<void> {
  const cached = context.view.rules.get(desired.name);
  if (isInPlace(desired, cached) || cached?.metadata.deletionTimestamp) return;
  try {
    await write(context, desired, cached);
  } catch (error) {
    if (!isConflict(error)) throw error;
    // The cache cannot see a rule of ours whose label someone has removed.
    await write(context, desired, await context.client.get(DEVICE_TAINT_RULES, desired));
  }
}

async function write(
  { client, view }: Pick<Context, 'view' | 'client'>,
  desired: DesiredRule,
  existing: DeviceTaintRule | undefined,
): Promise<void> {
  // Eviction counts from this time. Left out, it is set to now by the server's clock, not ours.
  const keepsEffect = existing?.spec.taint.effect === desired.taint.effect;
  const timeAdded = keepsEffect ? existing.spec.taint.timeAdded : undefined;
  const rule = {
    metadata: {
      ...existing?.metadata,
      name: desired.name,
      labels: { ...existing?.metadata.labels, ...desired.labels },
      annotations: { ...existing?.metadata.annotations, ...desired.annotations },
    },
    spec: { deviceSelector: desired.device, taint: { ...desired.taint, timeAdded } },
  };
  const request = existing
    ? client.replace(DEVICE_TAINT_RULES, rule)
    : client.create(DEVICE_TAINT_RULES, rule);
  view.rules.remember(await request);
}
