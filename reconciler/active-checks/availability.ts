// Whether a check may have a GPU. Each answer is the cause of a wait, as the check's status shows it.
import { clock } from '../../model/clock.ts';
import { healthOf, type Finding } from '../../model/finding.ts';
import { resultOf, scopeOf, type ActiveCheck } from '../../model/resources/active-check.ts';
import { isCordonOurs, isReady, type Node } from '../../model/resources/core.ts';
import { keepsPodsAway } from '../../model/resources/dra.ts';
import { outstandingOrder } from '../../model/resources/gpu-node.ts';
import { hasHold, type GpuStatus } from '../../model/resources/gpu.ts';
import { DAY, msSince } from '../../model/time.ts';
import { isObserving } from '../cache/settings-of.ts';
import type { Sources } from '../cache/sources.ts';
import { findDriverUpgrade } from '../node/orders/obstacles.ts';
import { isAcknowledged } from '../policy/acknowledgement.ts';
import { isForTest } from '../policy/retest.ts';
import type { Demand } from './demand.ts';
import { gateFor } from './gate-states.ts';
import { CORDON_TAINT } from './node-fit.ts';
import type { RunRequest } from './requests.ts';

const STEPS_WITHOUT_RESET = ['Retest', 'RetestFailed', 'ResettingOff', 'WaitForDriver'];

export interface PlannedRun {
  check: ActiveCheck;
  gpus: GpuStatus[];
  request: RunRequest | undefined;
}

/**
 * What ends a run that has begun, and keeps one from beginning. It may have a GPU whose drain began
 * before `askedAt`.
 */
export function findReasonToYield(
  context: Pick<Sources, 'view' | 'settings'>,
  check: ActiveCheck,
  gpu: GpuStatus,
  askedAt: string | undefined,
) {
  const { view } = context;
  const { node, uuid, holds, repair } = gpu;
  if (isObserving(context, node)) return 'ObserveMode';
  if (view.whyPaused) return 'Paused';
  if (findDriverUpgrade(view, node)) return 'DriverUpgrade';
  const resources = view.resourcesByNode.get(node);
  if (resources.some(({ status }) => status?.device_id === uuid && status.state !== 'Online'))
    return 'AttachOrDetach';

  if (holds.length > 0 && !getsPastHolds(context, check, gpu, askedAt)) return 'Held';
  const awaitsReset =
    holds.some(({ remedy }) => remedy === 'Reset') &&
    !STEPS_WITHOUT_RESET.includes(repair?.step ?? '');
  if (awaitsReset || outstandingOrder(view.gpuNodes.get(node))?.uuid === uuid) return 'Held';
  return view.claimsOn(gpu.devices).some((claim) => !view.isCheckClaim(claim))
    ? 'InUse'
    : undefined;
}

function getsPastHolds(
  { view }: Pick<Sources, 'view'>,
  check: ActiveCheck,
  gpu: GpuStatus,
  askedAt = '',
): boolean {
  const others = gpu.holds.filter((hold) => !isForTest(hold));
  if (others.length > 0)
    return others.every((hold) => hold.owner === 'Person' && hold.since <= askedAt);
  const inRun = scopeOf(check.spec) === 'Node' ? view.gpusOn(gpu.node) : [gpu];
  return (
    resultOf(check, gpu)?.failure !== undefined ||
    (hasHold(gpu, 'Retesting') && check.spec.runAfterRepair) ||
    inRun.some((other) => gateFor(check, other))
  );
}

export function isDrained({ holds }: GpuStatus): boolean {
  return holds.some(({ owner }) => owner === 'Person');
}

export function findReasonToWait(
  context: Pick<Sources, 'view' | 'settings'>,
  demand: Demand,
  run: PlannedRun,
  gpu: GpuStatus,
) {
  const { view, settings } = context;
  const { node, uuid } = gpu;
  const isHeld = gpu.holds.length > 0;
  const reason = findReasonToYield(context, run.check, gpu, run.request?.namedAt);
  if (reason) return reason;
  if (view.runsByGpu.count(uuid) > 0 || view.claimsOn(gpu.devices).length > 0) return 'OtherCheck';

  const holders = view.holdersOf(node, uuid);
  const isWanted = demand.idleMs(gpu) < settings.activeCheckIdleTime || demand.awaitsAttach(node);
  if ((isWanted && !isHeld) || holders.some(({ kind }) => kind === 'Workload')) return 'InUse';
  const health = healthOf(findingsAgainstRun(context, gpu));
  const isMarked = !isHeld && gpu.driverTaints?.some(keepsPodsAway);
  if ((health !== 'Healthy' && health !== 'Degraded') || isMarked) return 'NotHealthy';
  if (!takesPod(view.nodes.get(node), run)) return 'NodeClosed';
  return gpu.pluginRestart || view.published(node).of(uuid).length === 0
    ? 'NotPublished'
    : undefined;
}

/** A logged fault stays until a reset. After `undrain --after-check`, the check is to judge it. */
function findingsAgainstRun({ view }: Pick<Sources, 'view'>, status: GpuStatus): Finding[] {
  const gpu = status.acceptance && view.gpu(status.uuid);
  const isExcused = (finding: Finding) =>
    gpu !== undefined &&
    healthOf([finding]) === 'Faulty' &&
    isAcknowledged(finding.lastSeen ?? finding.since, { gpu }, clock.now());
  return status.findings.filter((finding) => finding.check !== 'active' && !isExcused(finding));
}

function takesPod(node: Node | undefined, run: PlannedRun): boolean {
  const { spec } = run.check;
  if (!node || !isReady(node)) return false;
  if (node.spec.unschedulable && !getsPastCordon(node, run)) return false;
  return (node.spec.taints ?? []).every(
    (taint) => !keepsPodsAway(taint) || [CORDON_TAINT, ...spec.toleratedTaints].includes(taint.key),
  );
}

/** Our own would never go otherwise. Another's gives way only to a person who means this node now. */
export function getsPastCordon(node: Node, { check, gpus, request }: PlannedRun): boolean {
  if (request?.namedAt && msSince(request.namedAt, clock.now()) < DAY) return true;
  if (gpus.some((gpu) => gateFor(check, gpu)?.cause === 'Requested')) return true;
  return isCordonOurs(node) && gpus.some(({ holds }) => holds.length > 0);
}
