// Whether a check may have a GPU. Each answer is the cause of a wait, as the check's status shows it.
import { healthOf } from '../../model/finding.ts';
import type { HoldReason } from '../../model/reasons.ts';
import { resultOf, type ActiveCheck } from '../../model/resources/active-check.ts';
import { isCordonOurs, isReady, type Node } from '../../model/resources/core.ts';
import { keepsPodsAway } from '../../model/resources/dra.ts';
import { outstandingOrder } from '../../model/resources/gpu-node.ts';
import { hasHold, type GpuStatus } from '../../model/resources/gpu.ts';
import { isObserving } from '../cache/settings-of.ts';
import type { Sources } from '../cache/sources.ts';
import { findDriverUpgrade } from '../node/orders/obstacles.ts';
import type { Demand } from './demand.ts';

export const CORDON_TAINT = 'node.kubernetes.io/unschedulable';

const TEST_HOLDS: HoldReason[] = ['ActiveCheckFailed', 'NodeTestFailed', 'Retesting'];
const STEPS_WITHOUT_RESET = ['Retest', 'RetestFailed', 'ResettingOff', 'WaitForDriver'];

/** What ends a run that has begun, and keeps one from beginning. */
export function findReasonToYield(
  context: Pick<Sources, 'view' | 'settings'>,
  check: ActiveCheck,
  gpu: GpuStatus,
) {
  const { view } = context;
  const { node, uuid, holds, repair } = gpu;
  if (isObserving(context, node)) return 'ObserveMode';
  if (view.whyPaused) return 'Paused';
  if (findDriverUpgrade(view, node)) return 'DriverUpgrade';
  const resources = view.resourcesByNode.get(node);
  if (resources.some(({ status }) => status?.device_id === uuid && status.state !== 'Online'))
    return 'AttachOrDetach';

  const isForIt =
    resultOf(check, gpu)?.failure ?? (hasHold(gpu, 'Retesting') && check.spec.runAfterRepair);
  const isRetest = isForIt && holds.every(({ reason }) => TEST_HOLDS.includes(reason));
  if (holds.length > 0 && !isRetest) return 'Held';
  const awaitsReset =
    holds.some(({ remedy }) => remedy === 'Reset') &&
    !STEPS_WITHOUT_RESET.includes(repair?.step ?? '');
  if (awaitsReset || outstandingOrder(view.gpuNodes.get(node))?.uuid === uuid) return 'Held';
  return view.claimsOn(gpu.devices).some((claim) => !view.isCheckClaim(claim))
    ? 'InUse'
    : undefined;
}

export function findReasonToWait(
  context: Pick<Sources, 'view' | 'settings'>,
  demand: Demand,
  check: ActiveCheck,
  gpu: GpuStatus,
) {
  const { view, settings } = context;
  const { node, uuid } = gpu;
  const isHeld = gpu.holds.length > 0;
  const reason = findReasonToYield(context, check, gpu);
  if (reason) return reason;
  if (view.runsByGpu.count(uuid) > 0 || view.claimsOn(gpu.devices).length > 0) return 'OtherCheck';

  const holders = view.holdersOf(node, uuid);
  const isWanted = demand.idleMs(gpu) < settings.activeCheckIdleTime || demand.awaitsAttach(node);
  if ((isWanted && !isHeld) || holders.some(({ kind }) => kind === 'Workload')) return 'InUse';
  const health = healthOf(gpu.findings.filter(({ check }) => check !== 'active'));
  const isMarked = !isHeld && gpu.driverTaints?.some(keepsPodsAway);
  if ((health !== 'Healthy' && health !== 'Degraded') || isMarked) return 'NotHealthy';
  if (!takesPod(view.nodes.get(node), check, isHeld)) return 'NodeClosed';
  return gpu.pluginRestart || view.published(node).of(uuid).length === 0
    ? 'NotPublished'
    : undefined;
}

/** A re-test gets past our own cordon, which would otherwise never go. */
function takesPod(node: Node | undefined, { spec }: ActiveCheck, isRetest: boolean): boolean {
  if (!node || !isReady(node)) return false;
  if (node.spec.unschedulable && !(isRetest && isCordonOurs(node))) return false;
  return (node.spec.taints ?? []).every(
    (taint) => !keepsPodsAway(taint) || [CORDON_TAINT, ...spec.toleratedTaints].includes(taint.key),
  );
}
