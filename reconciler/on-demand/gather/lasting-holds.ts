// Which holds last too long for a pod to wait behind their cordon.
import { clock } from '../../../model/clock.ts';
import { isBroken } from '../../../model/health.ts';
import type { GpuStatus } from '../../../model/resources/gpu.ts';
import { isForAttachOrDetach, type Hold } from '../../../model/resources/hold.ts';
import type { ControllerSettings } from '../../../model/settings/definitions.ts';
import { msSince } from '../../../model/time.ts';
import type { Sources } from '../../cache/sources.ts';
import { isForAcceptance } from '../../policy/acceptance.ts';
import { findFailure } from '../../policy/awaited-checks.ts';

type Context = Pick<Sources, 'view' | 'settings'>;

/** A node's first GPU has to wait for its driver, which can take 15 minutes. */
export function longestAttachMs({ arrivalTimeout }: ControllerSettings): number {
  return 3 * arrivalTimeout;
}

export function hasFailedGate(gpu: GpuStatus | undefined): boolean {
  return gpu?.acceptance !== undefined && findFailure(gpu.acceptance, gpu) !== undefined;
}

/** As when a check of the whole node waits for the work on its other GPUs, or each run has an error. */
export function isStalledAtGate({ view, settings }: Context, gpu: GpuStatus, hold: Hold): boolean {
  if (view.runsByGpu.count(gpu.uuid) > 0 || view.whyPaused) return false;
  const verdicts =
    gpu.checks?.flatMap(({ result, endedAt }) => (result === 'error' ? [] : endedAt)) ?? [];
  const waitedMs = Math.min(...[hold.since, ...verdicts].map((time) => msSince(time, clock.now())));
  return waitedMs > longestAttachMs(settings);
}

export function lastingHoldsOn(context: Context, node: string): Hold[] {
  return context.view
    .gpusOn(node)
    .flatMap((gpu) => gpu.holds.filter((hold) => isLasting(context, gpu, hold)));
}

/** Some causes show at once. Any other shows with time. */
function isLasting(context: Context, gpu: GpuStatus, hold: Hold): boolean {
  if (!isForAcceptance(hold) && !isForAttachOrDetach(hold)) return true;
  const hasPod = context.view.workloadsOn(gpu).length > 0;
  if (isForAcceptance(hold)) {
    const cannotBeTested = isBroken(gpu.health) || hasPod || !gpu.acceptance?.checks.length;
    return cannotBeTested || hasFailedGate(gpu) || isStalledAtGate(context, gpu, hold);
  }
  const isOverdue = msSince(hold.since, clock.now()) > longestAttachMs(context.settings);
  return isOverdue || (hold.owner === 'Detach' && hasPod);
}
