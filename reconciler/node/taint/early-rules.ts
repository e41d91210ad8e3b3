// A reported fault gets its rule before its hold is stored. After a crash between the two, the
// agent's report yields the hold again, and until then the rule counts against the budget.
import { within } from '../../../adapters/timing.ts';
import type { DeviceTaintRule } from '../../../model/resources/dra.ts';
import { isInService, needsCordon } from '../../../model/resources/gpu.ts';
import { isAutomatic } from '../../../model/resources/hold.ts';
import { sameJson } from '../../../model/same-json.ts';
import { SECOND } from '../../../model/time.ts';
import type { ClusterView } from '../../cache/cluster-view.ts';
import { isObserving } from '../../cache/settings-of.ts';
import type { GpuPlan } from '../../policy/plan-node.ts';
import { isNamedByMinor } from '../confirm-names.ts';
import type { Context } from '../context.ts';
import { ensureRule, removeRule, rulesFor, withoutNewEviction } from './sync-rules.ts';

type Writer = Pick<Context, 'view' | 'settings' | 'client'>;

/** A write of a rule that hangs must not keep the hold back. */
const LONGEST_WRITE_MS = 2 * SECOND;

/** Returns whether the node's new faults now have their rules, and nothing else in it is urgent. */
export async function placeEarlyRules(
  context: Writer & Pick<Context, 'massFailure'>,
  node: string,
  plans: GpuPlan[],
): Promise<boolean> {
  const { view, massFailure } = context;
  const faults = plans.filter((plan) => isNewFault(view, plan));
  if (faults.length === 0 || isObserving(context, node)) return false;
  // A stray rule may have the place in the budget, and `syncRules` removes that first.
  if (strayRules(context, plans).length > 0) return false;
  const rules = faults.flatMap(({ status }) => rulesFor(context, status));
  for (const rule of rules.filter(({ name }) => !view.rules.get(name))) {
    massFailure.add(node);
    // `syncRules` tries again, and reports a failure.
    const written = ensureRule(context, withoutNewEviction(view, rule)).then(
      () => true,
      () => false,
    );
    if ((await within(LONGEST_WRITE_MS, written)) !== true) return false;
  }
  return rules.length > 0 && plans.every((plan) => faults.includes(plan) || isAsStored(plan));
}

/** For a node whose statuses are refused: an early rule still has to go with its fault or its name. */
export async function withdrawEarlyRules(context: Writer, plans: GpuPlan[]): Promise<void> {
  for (const rule of strayRules(context, plans)) await removeRule(context, rule);
}

/** Those of GPUs that have no stored hold, which their plans do not call for. */
function strayRules(context: Writer, plans: GpuPlan[]): DeviceTaintRule[] {
  const { view } = context;
  return plans
    .filter(({ status }) => isInService(view.gpu(status.uuid)?.status))
    .flatMap(({ status }) =>
      view
        .rulesOf(status.node, status.uuid)
        .filter(({ metadata }) =>
          rulesFor(context, status).every(({ name }) => name !== metadata.name),
        ),
    );
}

/** In all that decides a rule, a cordon or a later eviction. */
function isAsStored({ gpu, status }: GpuPlan): boolean {
  const fields = ['holds', 'deferred', 'devices', 'namesAhead', 'unacted', 'retiredAt'] as const;
  return fields.every((field) => sameJson(status[field], gpu?.status?.[field]));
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
