// What each check at the gate is doing, kept on the Gpu for `explain`, `status` and the metrics.
import { resultOf, type ActiveCheck } from '../../model/resources/active-check.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import type { Context } from '../node/context.ts';
import { storeStatus } from '../node/store-status.ts';
import { isAwaited } from '../policy/awaited-checks.ts';
import { failureSince } from '../policy/retest.ts';

/** By UUID. */
export type GateStates = Map<string, string>;

/** The gate, if it has yet to pass this check. */
export function gateFor(check: ActiveCheck, { acceptance }: GpuStatus) {
  return isAwaited(check, acceptance) ? acceptance : undefined;
}

/** `activity` is Running or the cause of a wait, and absent if no run is due. */
export function noteGateStates(
  states: GateStates,
  check: ActiveCheck,
  gpus: GpuStatus[],
  activity: string | undefined,
): void {
  for (const gpu of gpus) {
    const since = gateFor(check, gpu)?.since;
    if (since === undefined) continue;
    const last = resultOf(check, gpu);
    const hasFailed = last && failureSince(last, since) && activity !== 'Running';
    // An image that cannot be pulled is under way nearly all the time, and must not look so.
    const isRetry = last?.result === 'error' && last.startedAt >= since && activity === 'Running';
    if (hasFailed) states.set(gpu.uuid, 'Failed');
    else if (activity) states.set(gpu.uuid, isRetry ? 'RetryAfterError' : activity);
  }
}

export async function storeGateStates(
  context: Pick<Context, 'view' | 'client' | 'events'>,
  { metadata }: ActiveCheck,
  states: GateStates,
): Promise<void> {
  for (const [uuid, state] of states) {
    const gpu = context.view.gpu(uuid);
    if (!gpu?.status?.acceptance) continue;
    const checks = gpu.status.acceptance.checks.map((check) =>
      check.checkUid === metadata.uid ? { ...check, state } : check,
    );
    const acceptance = { ...gpu.status.acceptance, checks };
    await storeStatus(context, gpu, { ...gpu.status, acceptance }, []);
  }
}
