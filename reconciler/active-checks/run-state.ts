import { error, type Outcome } from '../../model/active-check-outcome.ts';
import { clock } from '../../model/clock.ts';
import type { ActiveCheck } from '../../model/resources/active-check.ts';
import type { Job, Run } from '../../model/resources/check-job.ts';
import { hasCondition, type Pod } from '../../model/resources/core.ts';
import { msSince } from '../../model/time.ts';
import { timeoutsOf } from './manifests.ts';

/** The container's own exit code means nothing after these. */
const RUNTIME_FAILURES = [
  'OOMKilled',
  'StartError',
  'ContainerCannotRun',
  'ContainerStatusUnknown',
];

export type RunState =
  | { state: 'UnderWay' | 'Interrupted' }
  | { state: 'Exited'; pod: Pod; exitCode: number }
  /** The tool never got to its end. `isStuck`: its pod would go on holding the GPU. */
  | { state: 'Broken'; outcome: Outcome; isStuck: boolean };

export function stateOfRun(check: ActiveCheck, job: Job, run: Run, pod: Pod | undefined): RunState {
  const broken = (message: string, isStuck: boolean) =>
    ({ state: 'Broken', outcome: error(message), isStuck }) as const;
  if (pod && (pod.metadata.deletionTimestamp ?? hasCondition(pod, 'DisruptionTarget')))
    return { state: 'Interrupted' };
  const { terminated, running, waiting } = pod?.status?.containerStatuses?.[0]?.state ?? {};
  if (terminated && RUNTIME_FAILURES.includes(terminated.reason ?? ''))
    return broken(`the container ended with ${describe(terminated)}`, false);
  if (pod && terminated) return { state: 'Exited', pod, exitCode: terminated.exitCode };
  if (pod?.status?.phase === 'Failed')
    return broken(`the pod failed: ${describe(pod.status)}`, false);
  // Its pod was taken away before it was seen to end.
  if (!pod && job.status?.conditions?.some(({ type }) => type === 'Failed'))
    return { state: 'Interrupted' };

  const { startMs, runMs } = timeoutsOf(check);
  if (running) {
    const isOverdue = msSince(running.startedAt ?? run.startedAt, clock.now()) > runMs;
    return isOverdue
      ? broken(`it did not end within ${check.spec.timeout}`, true)
      : { state: 'UnderWay' };
  }
  if (msSince(run.startedAt, clock.now()) <= startMs) return { state: 'UnderWay' };
  const unscheduled = pod?.status?.conditions?.find(({ status }) => status === 'False');
  const why = pod
    ? describe(waiting ?? unscheduled ?? { reason: 'Pending' })
    : "no pod was made; the Job's Events say why";
  return broken(`it did not start within ${check.spec.startTimeout}: ${why}`, true);
}

function describe({ reason, message }: { reason?: string; message?: string }): string {
  return [reason, message].filter(Boolean).join(': ');
}
