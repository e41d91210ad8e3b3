import type { Outcome } from '../../model/active-check-outcome.ts';
import { clock } from '../../model/clock.ts';
import type { Notice } from '../../model/notice.ts';
import { ACTIVE_CHECKS, resultOf, type ActiveCheck } from '../../model/resources/active-check.ts';
import type { Run } from '../../model/resources/check-job.ts';
import type { CheckResult } from '../../model/resources/gpu.ts';
import { isoTime } from '../../model/time.ts';
import type { Context } from '../node/context.ts';
import { storeStatus } from '../node/store-status.ts';

const OUTPUT_KEPT = 4096;

export interface EndedRun extends Run, Outcome {
  job: string;
  output: string;
}

/** Stores a result on the run's GPUs, and what went wrong on the check. It can be repeated. */
export async function recordResult(
  context: Pick<Context, 'view' | 'client' | 'events'>,
  check: ActiveCheck,
  run: EndedRun,
): Promise<void> {
  const { view } = context;
  const endedAt = isoTime(clock.now());
  for (const uuid of run.uuids) {
    const gpu = view.gpu(uuid);
    const status = view.gpuOn(run.node, uuid);
    const last = status && resultOf(check, status);
    if (!status || last?.startedAt === run.startedAt) continue;
    const others = (status.checks ?? []).filter((other) => other !== last);
    const checks = [...others, nextResult(check, run, last, endedAt)].sort((a, b) =>
      a.name.localeCompare(b.name),
    );
    await storeStatus(context, gpu, { ...status, checks }, noticesOf(check, run, last));
  }
  await keepOutput(context, check.metadata.name, run, endedAt);
}

function nextResult(
  { metadata }: ActiveCheck,
  { result, message, job, startedAt }: EndedRun,
  last: CheckResult | undefined,
  endedAt: string,
): CheckResult {
  const failures = {
    pass: undefined,
    fail: { message, since: last?.failure?.since ?? endedAt, lastSeen: endedAt },
    error: last?.failure,
  };
  const identity = { name: metadata.name, checkUid: metadata.uid };
  return { ...identity, result, message, job, startedAt, endedAt, failure: failures[result] };
}

/** Repeated passes get no Event, since they would push faults out of the GPU's history. */
function noticesOf(
  { metadata }: ActiveCheck,
  run: EndedRun,
  last: CheckResult | undefined,
): Notice[] {
  const message = `ActiveCheck ${metadata.name}, Job ${run.job}: ${run.message}`;
  if (run.result === 'fail') return [{ type: 'Warning', reason: 'CheckFailed', message }];
  if (run.result === 'error')
    return last?.result === 'error' ? [] : [{ type: 'Warning', reason: 'CheckError', message }];
  return last?.failure || run.isRetest ? [{ type: 'Normal', reason: 'CheckPassed', message }] : [];
}

/** A pod's log goes with its node, which is often the next thing to be rebooted. */
async function keepOutput(
  { client, view, events }: Pick<Context, 'view' | 'client' | 'events'>,
  name: string,
  run: EndedRun,
  endedAt: string,
) {
  const { job, node, uuids, result, message, output } = run;
  const check = view.activeChecks.get(name);
  const kept = check?.status?.failedRuns ?? [];
  if (result === 'pass' || !check?.status || kept.some((other) => other.job === job)) return;
  const entry = { job, node, uuids, result, message, endedAt, output: output.slice(-OUTPUT_KEPT) };
  const failedRuns = [entry, ...kept].slice(0, check.spec.failedRunsHistoryLimit);
  view.activeChecks.remember(
    await client.replaceStatus(ACTIVE_CHECKS, check, { ...check.status, failedRuns }),
  );
  events.record(ACTIVE_CHECKS, check, {
    type: 'Warning',
    reason: result === 'fail' ? 'CheckFailed' : 'CheckError',
    message: `${uuids.join(', ')} on ${node}: ${message}`,
  });
}
