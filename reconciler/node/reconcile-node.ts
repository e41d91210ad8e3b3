import type { RequeueAfter } from '../../adapters/background/work-queue.ts';
import { isConflict } from '../../adapters/kube/errors.ts';
import { clock } from '../../model/clock.ts';
import { MAINTENANCE_UNTIL_ANNOTATION } from '../../model/resources/core.ts';
import { GPUS, isInService, RETIRED_LIFE_MS, type GpuStatus } from '../../model/resources/gpu.ts';
import { isByBrake } from '../../model/resources/hold.ts';
import { parseTime, SECOND } from '../../model/time.ts';
import { learnInitUsers } from '../cache/init-users.ts';
import { settingsOf } from '../cache/settings-of.ts';
import type { Sources } from '../cache/sources.ts';
import { describeChanges } from '../policy/changes.ts';
import { conditionsOf } from '../policy/conditions.ts';
import { planNode, type GpuPlan } from '../policy/plan-node.ts';
import { announceHolds } from './announce.ts';
import { confirmNames } from './confirm-names.ts';
import type { Context } from './context.ts';
import { evictByRules } from './evict/evict-by-rules.ts';
import { evictPods } from './evict/evict-pods.ts';
import { removeLatePods } from './evict/late-pods.ts';
import { withdrawConditions } from './evict/pod-conditions.ts';
import { gatherFacts } from './gather-facts.ts';
import { syncMonitoringPods } from './orders/monitoring-pods.ts';
import { withdrawExpiredOrder } from './orders/ensure-order.ts';
import { syncRebootCondition } from './repair/reboot-condition.ts';
import { rebootNode } from './repair/reboot-node.ts';
import { repairGpu } from './repair/repair-gpu.ts';
import { restartPluginAfterRepair } from './repair/restart-plugin.ts';
import { shareEndedFaults } from './share-ended-faults.ts';
import { shareUsers } from './share-users.ts';
import { storeStatus, type GpuWithStatus } from './store-status.ts';
import { removeStuckPods } from './stuck-pods/remove-stuck-pods.ts';
import { liftCordon, placeCordon } from './taint/cordon.ts';
import { placeEarlyRules, withdrawEarlyRules } from './taint/early-rules.ts';
import { enforcedForMs, isEnforced } from './taint/enforcement.ts';
import { restoreNodeDrain } from './taint/restore-node-drain.ts';
import { syncRules } from './taint/sync-rules.ts';

const BRAKE_POLL_MS = 2 * SECOND;

/** Brings one node's GPUs to what the policy says, in the order that keeps a reset safe. */
export async function reconcileNode(
  fleet: Context,
  node: string,
  requeueAfter: RequeueAfter,
): Promise<void> {
  const context = { ...fleet, settings: settingsOf(fleet, node) };
  await context.stuckPods.refresh(node, requeueAfter);
  // A hold must not wait for a list of pods that fails.
  await learnInitUsers(context, node).catch(() => requeueAfter(context.settings.retryDelay));
  const gpus = await context.locks.withLock(node, () => storeHolds(context, node));
  if (!gpus) return;
  context.onHoldsStored(node);
  const statuses = gpus.map(({ status }) => status);
  try {
    // The cordon comes before the rules and goes after them, so that holds move without a gap.
    await placeCordon(context, node, statuses);
    await syncRules(context, node, statuses);
  } finally {
    // If a rule is refused, the label is all that keeps jobs away.
    context.nodeHealth.update(node, context.events, requeueAfter);
  }
  for (const status of statuses.filter(({ outage }) => outage))
    if (isEnforced(context, status))
      context.counters.noteEnforced(status, enforcedForMs(context, status));
  // When many GPUs fail at once, each gets its taint before any gets its repair.
  if (context.isBehind()) return requeueAfter(0);
  await evictByRules(context, statuses, requeueAfter);
  await withdrawExpiredOrder(context, node, requeueAfter);
  for (const gpu of gpus.filter(({ status }) => needsWork(status))) {
    requeueForDeadlines(context, gpu, requeueAfter);
    await removeLatePods(context, gpu.status, requeueAfter);
    await repairGpu(context, await evictPods(context, gpu, requeueAfter), requeueAfter);
    await deleteIfExpired(context, gpu, requeueAfter);
  }
  await removeStuckPods(context, node, requeueAfter);
  await syncRebootCondition(context, node);
  await rebootNode(context, node, requeueAfter);
  await withdrawConditions(context, node, requeueAfter);
  await restartPluginAfterRepair(context, node, requeueAfter);
  if (!context.view.hasUnreadableGpu(node)) await liftCordon(context, node, requeueAfter);
  await syncMonitoringPods(context, node, requeueAfter);
  await restoreNodeDrain(context, node);
  await shareUsers(context, node);
  await shareEndedFaults(context, node);
  await nameLeftoverPods(context, node, gpus, requeueAfter);
}

/** Returns nothing while a mass failure postpones them. */
async function storeHolds(context: Context, node: string): Promise<GpuWithStatus[] | undefined> {
  const { load } = context;
  // No await may come between the plan and its entry in the load, or two nodes could take the same
  // place in the budget.
  const plans = planNode(gatherFacts(context, node), load.elsewhereThan(node));
  load.setInFlight(
    node,
    plans.map(({ status }) => status),
  );
  const canWait = await placeEarlyRules(context, node, plans);
  if (canWait && context.massFailure.postpones(node)) return undefined;
  try {
    const gpus = await storePlans(context, plans);
    load.setInFlight(node, []);
    return gpus;
  } catch (error) {
    // The next try repeats it, and this error says more than one of its own would.
    if (!isConflict(error)) await withdrawEarlyRules(context, plans).catch(() => undefined);
    throw error;
  }
}

async function storePlans(
  context: Pick<Context, 'view' | 'reader' | 'client' | 'events'>,
  plans: GpuPlan[],
): Promise<GpuWithStatus[]> {
  const gpus: GpuWithStatus[] = [];
  // With one time, the cache can keep one copy of the node's conditions.
  const now = clock.now();
  for (const { gpu, status } of plans) {
    await confirmNames(context, { gpu, status });
    // A Gpu that is about to be created gets generation 1.
    const generation = gpu?.metadata.generation ?? 1;
    const conditions = conditionsOf(status, gpu?.status?.conditions, generation, now);
    const notices = describeChanges(gpu?.status, status);
    // On Node 20, a spread that adds a field leaves garbage in the old heap, here for every GPU.
    const next = Object.assign({}, status, { conditions });
    gpus.push(await storeStatus(context, gpu, next, notices));
    announceHolds(context, gpu?.status, status);
  }
  return gpus;
}

function needsWork(status: GpuStatus): boolean {
  return !isInService(status) || status.findings.length + status.deferred.length > 0;
}

/** Some decisions change with time alone. */
function requeueForDeadlines(
  context: Pick<Sources, 'view' | 'settings'>,
  { spec, status }: GpuWithStatus,
  requeueAfter: RequeueAfter,
): void {
  const { view, settings } = context;
  const requeueAt = (time: string | undefined, waitMs: number) => {
    const remainingMs = (parseTime(time ?? '') ?? NaN) + waitMs - clock.now();
    // One that has only just passed may have passed after the plan was made.
    if (remainingMs > -SECOND) requeueAfter(Math.max(remainingMs, SECOND / 4));
  };
  const sinceOf = (wanted: string) =>
    status.findings.find(({ reason }) => reason === wanted)?.since;
  requeueAt(sinceOf('LeftoverProcess'), settings.leftoverGrace);
  requeueAt(spec?.maintenance?.until, 0);
  requeueAt(view.nodes.get(status.node)?.metadata.annotations?.[MAINTENANCE_UNTIL_ANNOTATION], 0);
  requeueAt(
    status.holds.find(({ reason }) => reason === 'SwappedOut')?.since,
    settings.swapQuarantine,
  );
  if (sinceOf('ReadingPending'))
    requeueAt(view.gpuNodes.get(status.node)?.status?.bootSeenAt, settings.bootGrace);
  for (const { recovery } of status.holds) requeueAt(recovery?.until, 0);
  if (status.deferred.some(isByBrake)) requeueAfter(BRAKE_POLL_MS);
}

async function deleteIfExpired(
  { client, view }: Pick<Context, 'view' | 'client'>,
  gpu: GpuWithStatus,
  requeueAfter: RequeueAfter,
): Promise<void> {
  if (!gpu.status.retiredAt) return;
  const remainingMs = Date.parse(gpu.status.retiredAt) + RETIRED_LIFE_MS - clock.now();
  if (remainingMs > 0) return requeueAfter(remainingMs);
  await client.delete(GPUS, gpu.metadata);
  view.gpus.forget(gpu);
}

// Last, and for the next pass, so that no taint waits for a list of pods.
async function nameLeftoverPods(
  context: Pick<Sources, 'view' | 'podNames'>,
  node: string,
  gpus: GpuWithStatus[],
  requeueAfter: RequeueAfter,
): Promise<void> {
  const leftovers = gpus.filter(({ status }) =>
    status.findings.some(({ reason }) => reason === 'LeftoverProcess'),
  );
  const reported = context.view.liveReport(node)?.gpus ?? [];
  const holders = leftovers.flatMap(
    ({ status }) => reported.find(({ uuid }) => uuid === status.uuid)?.holders ?? [],
  );
  if (await context.podNames.learn(node, holders)) requeueAfter(0);
}
