import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import { clock } from '../../../model/clock.ts';
import { healthOf, remedyOf } from '../../../model/finding.ts';
import type { Notice } from '../../../model/notice.ts';
import { isKnown } from '../../../model/open-enum.ts';
import { podsOfClaim } from '../../../model/resources/dra.ts';
import type { Holder } from '../../../model/resources/gpu-node.ts';
import { holdsInForce, type GpuStatus } from '../../../model/resources/gpu.ts';
import { findDeferral } from '../../../model/resources/hold.ts';
import { objectKey } from '../../../model/resources/metadata.ts';
import { hasBeenReset, REPAIR_STEPS, type Repair } from '../../../model/resources/repair.ts';
import { listSome } from '../../../model/text.ts';
import type { ClusterView } from '../../cache/cluster-view.ts';
import type { Sources } from '../../cache/sources.ts';
import { callsForReset } from '../../policy/plan-node.ts';
import type { Context, OrderContext } from '../context.ts';
import { ensureOrder } from '../orders/ensure-order.ts';
import { advance, begin, countFailure } from '../orders/progress.ts';
import { storeStatus, type GpuWithStatus } from '../store-status.ts';
import { awaitDriver } from './await-driver.ts';
import {
  afterBlockedTry,
  awaitDaemons,
  daemonsInTheWay,
  isStoppedForReset,
} from './blocked-reset.ts';

interface Transition {
  repair: Repair;
  notice?: Omit<Notice, 'message'>;
}

const RESETTING = { type: 'Normal', reason: 'Resetting' } as const;
const BLOCKED = { type: 'Warning', reason: 'ResetBlocked' } as const;
const FAILED = { type: 'Warning', reason: 'ResetFailed' } as const;
const RETEST_FAILED = { type: 'Warning', reason: 'RetestFailed' } as const;

/**
 * Takes a GPU that needs a reset one step further. Its holds end elsewhere, once its readings are
 * good.
 */
export async function repairGpu(
  context: OrderContext & Pick<Context, 'events'>,
  gpu: GpuWithStatus,
  requeueAfter: RequeueAfter,
): Promise<void> {
  const { status } = gpu;
  const bootId = context.view.gpuNodes.get(status.node)?.status?.bootId;
  if (!callsForReset(holdsInForce(status)) || bootId === undefined) return;
  if (!isKnown(REPAIR_STEPS, status.repair?.step)) return;
  if (!status.repair && isAwaitingLinks(context.view, status)) return;

  const { repair, notice } = status.repair
    ? await nextTransition(context, status, status.repair, requeueAfter)
    : { repair: { ...begin('WaitForTaint', 'the GPU needs a reset'), bootId } };
  const hasChanged = notice && repair.message !== status.repair?.message;
  await storeStatus(
    context,
    gpu,
    { ...status, repair },
    hasChanged ? [{ ...notice, message: repair.message }] : [],
  );
}

async function nextTransition(
  context: OrderContext,
  status: GpuStatus,
  stored: Repair,
  requeueAfter: RequeueAfter,
): Promise<Transition> {
  const { view, settings } = context;
  const { node, uuid } = status;
  if (stored.step === 'Failed') return { repair: await resumeIfFreed(context, status, stored) };
  const { canReset, linksName } = view.vendorOf(node);
  if (!canReset) return leaveToDriver(context, status, stored, requeueAfter);
  // Any other wait, such as for a workload or an upgrade, starts the daemons' time again.
  const repair = { ...stored, daemonsSince: undefined };
  if (hasBeenReset(repair) && linksNotUp(view, status)?.hasLasted) {
    const message = `${linksName} are still down after the reset, so the node needs a reboot`;
    return { repair: advance(repair, 'Failed', message), notice: FAILED };
  }
  if (hasBeenReset(repair)) return recheck(status, repair);
  if (settings.mode === 'observe' || !settings.resetting(view.nodes.get(node)?.metadata.labels)) {
    const message = `resetting is switched off for this node; reset the GPU by hand, then run \`gpuwarden undrain ${status.uuid}\``;
    return { repair: advance(repair, 'ResettingOff', message), notice: BLOCKED };
  }

  const whyWithheld = view.whyPaused ?? findSilencedReset(status);
  const order = await ensureOrder(
    context,
    {
      node,
      uuid,
      owner: 'Check',
      action: 'Reset',
      progress: repair,
      isWithheld: Boolean(whyWithheld),
    },
    requeueAfter,
  );
  switch (order.state) {
    case 'Obstructed': {
      const { step, message, isBlocker } = order.obstacle;
      const daemons = step === 'WaitForHolders' ? findDaemons(context, status) : undefined;
      if (daemons) {
        const next = awaitDaemons(stored, daemons, settings.retryDelay, clock.now());
        if (next.remainingMs > 0) requeueAfter(next.remainingMs);
        return blocked(next.repair);
      }
      return { repair: advance(repair, step, message), notice: isBlocker ? BLOCKED : undefined };
    }
    case 'BackingOff':
      return { repair: whyWithheld ? advance(repair, 'Withheld', whyWithheld) : repair };
    case 'Pending':
      return { repair: advance(repair, 'Reset', order.message), notice: RESETTING };
    case 'Refused':
      if (order.isBlocked)
        return blocked(afterBlockedTry(repair, order.message, settings.retryDelay, clock.now()));
      return {
        repair: countFailure(advance(repair, 'Reset', order.message), settings.retryDelay),
        notice: BLOCKED,
      };
    case 'Failed':
      return {
        repair: advance(
          { ...repair, isBlocked: order.isBlocked },
          'Failed',
          `the reset failed, so the node needs a reboot: ${order.message}`,
        ),
        notice: FAILED,
      };
    case 'Succeeded':
      return {
        repair: advance(repair, 'Recheck', 'the GPU was reset, and has to pass its checks'),
      };
  }
}

function leaveToDriver(
  { view, settings }: Pick<Sources, 'view' | 'settings'>,
  status: GpuStatus,
  stored: Repair,
  requeueAfter: RequeueAfter,
): Transition {
  const checkClaims = view.claimsOn(status.devices).filter((claim) => view.isCheckClaim(claim));
  const checkPods = checkClaims.flatMap(podsOfClaim).map(objectKey);
  const next = awaitDriver(status, stored, {
    now: clock.now(),
    retryDelay: settings.retryDelay,
    bootSeenAt: view.gpuNodes.get(status.node)?.status?.bootSeenAt ?? '',
    workloads: status.pods.filter((pod) => !checkPods.includes(pod)),
    whyWithheld: view.whyPaused ?? findSilencedReset(status),
  });
  if (next.remainingMs) requeueAfter(next.remainingMs);
  return next;
}

function blocked(repair: Repair): Transition {
  return { repair, notice: repair.step === 'Failed' ? FAILED : BLOCKED };
}

/** Only for a GPU that is held for a fault of its links to other GPUs. */
function linksNotUp(view: ClusterView, { node, uuid, holds }: GpuStatus) {
  if (!holds.some(({ needsNvLinks }) => needsNvLinks)) return undefined;
  return view.liveReport(node)?.gpus.find((gpu) => gpu.uuid === uuid)?.nvlinksNotUp;
}

/** After a reboot the fault has left the log, and the links may yet come up. */
function isAwaitingLinks(view: ClusterView, status: GpuStatus): boolean {
  const hasFinding = status.findings.some((finding) => remedyOf([finding]) === 'Reset');
  return !hasFinding && linksNotUp(view, status)?.hasLasted === false;
}

function holdersOf(view: ClusterView, { node, uuid }: GpuStatus) {
  return view.liveReport(node)?.gpus.find((gpu) => gpu.uuid === uuid)?.holders;
}

/** Names the daemons that are never stopped, if nothing that ends by itself holds the GPU too. */
function findDaemons(
  context: Pick<Sources, 'view' | 'podNames'>,
  status: GpuStatus,
): string | undefined {
  const { podNames } = context;
  const holders = holdersOf(context.view, status) ?? [];
  const daemons = daemonsInTheWay(
    holders,
    (holder) => podNames.isOfDaemonSet(holder),
    context.view.vendorOf(status.node),
  );
  return daemons.length > 0 ? podNames.describe(daemons) : undefined;
}

/** A person who stops the daemon avoids the reboot, unless that has been ordered. */
async function resumeIfFreed(
  context: Pick<Sources, 'view' | 'podNames'>,
  status: GpuStatus,
  repair: Repair,
): Promise<Repair> {
  const { view, podNames } = context;
  const holders = holdersOf(view, status);
  const rebootStep = view.gpuNodes.get(status.node)?.spec?.reboot?.step ?? 'Drain';
  if (!repair.daemonsSince || !holders || rebootStep !== 'Drain') return repair;
  await podNames.learn(status.node, holders);
  const isStopped = (holder: Holder) =>
    isStoppedForReset(holder, podNames.isOfDaemonSet(holder), view.vendorOf(status.node));
  if (!holders.every(isStopped)) return repair;
  const resumed = { ...repair, daemonsSince: undefined, isBlocked: undefined };
  return advance(resumed, 'WaitForHolders', 'the daemons that were in the way have closed the GPU');
}

function findSilencedReset({ holds, deferred }: GpuStatus): string | undefined {
  const isSilenced = holds
    .filter(({ remedy }) => remedy === 'Reset')
    .every(({ reason }) => findDeferral(deferred, reason, 'Silenced'));
  return isSilenced ? 'a GpuSilence covers the fault, so the GPU is not reset' : undefined;
}

// A second reset would do no better, and a loop of them would hide the fault.
function recheck({ findings, holds }: GpuStatus, repair: Repair): Transition {
  const remaining = findings.filter(({ reason }) =>
    holds.some((hold) => hold.reason === reason && hold.remedy === 'Reset'),
  );
  const isFresh = findings.every((finding) => healthOf([finding]) !== 'Unknown');
  if (remaining.length === 0 || !isFresh) return { repair };
  const passive = remaining.find(({ check }) => check !== 'active');
  if (passive) {
    const message = `the fault is still there after the reset, so the node needs a reboot: ${passive.message}`;
    return { repair: advance(repair, 'Failed', message), notice: FAILED };
  }
  if (repair.step === 'Recheck') {
    const names = listSome(remaining.flatMap(({ activeCheck }) => activeCheck ?? []));
    return { repair: advance(repair, 'Retest', `the GPU was reset, and has to pass ${names}`) };
  }
  const failedAgain = remaining.find(({ lastSeen = '' }) => lastSeen >= repair.stepStartedAt);
  if (repair.step !== 'Retest' || !failedAgain) return { repair };
  const message = `the GPU fails its test after a reset too: ${failedAgain.message}`;
  return { repair: advance(repair, 'RetestFailed', message), notice: RETEST_FAILED };
}
