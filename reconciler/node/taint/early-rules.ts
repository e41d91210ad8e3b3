// A reported fault gets its rule before its hold is stored. After a crash between the two, the
// agent's report yields the hold again, and until then the rule counts against the budget.
import { gpuName } from '../../../model/gpu-uuid.ts';
import type { DeviceTaintRule } from '../../../model/resources/dra.ts';
import { GPU_LABEL, isInService, needsCordon } from '../../../model/resources/gpu.ts';
import { isAutomatic } from '../../../model/resources/hold.ts';
import { sameJson } from '../../../model/same-json.ts';
import type { ClusterView } from '../../cache/cluster-view.ts';
import type { GpuPlan } from '../../policy/plan-node.ts';
import { isNamedByMinor } from '../confirm-names.ts';
import type { Context } from '../context.ts';
import { desiredRules } from './desired-rules.ts';
import { ensureRule, removeRule } from './sync-rules.ts';

type Writer = Pick<Context, 'view' | 'client'>;

/** Returns whether the plans are to be stored later, because other nodes still need their rules. */
export async function placeEarlyRules(
  context: Writer & Pick<Context, 'massFailure'>,
  node: string,
  plans: GpuPlan[],
): Promise<boolean> {
  const { view, massFailure } = context;
  const rules = plans
    .filter((plan) => isNewFault(view, plan))
    .flatMap(({ status }) => desiredRules(status, { evictByRule: false }));
  // A stray rule may have the place in the budget, and `syncRules` removes that first.
  if (rules.length === 0 || strayRules(view, plans).length > 0) return false;
  const missing = rules.filter(({ name }) => !view.rules.get(name));
  if (missing.length > 0) massFailure.add(node);
  try {
    for (const rule of missing) await ensureRule(context, rule);
  } catch {
    // It must not keep a hold back. `syncRules` tries again, and reports it.
    return false;
  }
  return massFailure.postpones(node);
}

/** For a node whose statuses are refused: an early rule still has to go when its fault does. */
export async function withdrawEarlyRules(context: Writer, plans: GpuPlan[]): Promise<void> {
  for (const rule of strayRules(context.view, plans)) await removeRule(context, rule);
}

/** Those of GPUs that have no hold, and are to get none. */
function strayRules(view: ClusterView, plans: GpuPlan[]): DeviceTaintRule[] {
  return plans
    .filter(({ status }) => isInService(status) && isInService(view.gpu(status.uuid)?.status))
    .flatMap(({ status: { node, uuid } }) =>
      view.rulesByNode
        .get(node)
        .filter(({ metadata }) => metadata.labels?.[GPU_LABEL] === gpuName(uuid)),
    );
}

/** Only where the stored status already has the right names, and no cordon has to come first. */
function isNewFault(view: ClusterView, { gpu, status }: GpuPlan): boolean {
  const { uuid, node, holds, devices } = status;
  const stored = gpu?.status;
  if (holds.length === 0 || status.retiredAt || needsCordon(status)) return false;
  if (stored?.node !== node || !isInService(stored)) return false;
  const report = view.liveReport(node);
  const ofGpu = report?.gpus.find((reported) => reported.uuid === uuid)?.findings ?? [];
  const reported: string[] = [...ofGpu, ...(report?.findings ?? [])].map(({ reason }) => reason);
  return (
    holds.every((hold) => isAutomatic(hold) && !hold.wholeNode && reported.includes(hold.reason)) &&
    sameJson(stored.devices, devices) &&
    isNamedByMinor(view, status)
  );
}
