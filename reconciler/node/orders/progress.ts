import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import { backoffMs } from '../../../adapters/timing.ts';
import { clock } from '../../../model/clock.ts';
import type { Progress } from '../../../model/resources/repair.ts';
import { isoTime } from '../../../model/time.ts';

const LONGEST_RETRY_FACTOR = 64;

type AtStep<Step> = Progress & { step: Step };

export function begin<Step extends string>(step: Step, message: string): AtStep<Step> {
  const now = isoTime(clock.now());
  return { step, message, startedAt: now, stepStartedAt: now };
}

/** The step's start time moves only when the step does. */
export function advance<P extends AtStep<string>>(
  progress: P,
  step: P['step'],
  message: string,
): P {
  const stepStartedAt = step === progress.step ? progress.stepStartedAt : isoTime(clock.now());
  return { ...progress, step, message, stepStartedAt };
}

export function retryDelayMs(failures: number, firstMs: number): number {
  return backoffMs(failures, firstMs, firstMs * LONGEST_RETRY_FACTOR);
}

export function countFailure<P extends Progress>(progress: P, firstDelayMs: number): P {
  const failures = (progress.failures ?? 0) + 1;
  const retryAt = isoTime(clock.now() + retryDelayMs(failures, firstDelayMs));
  return { ...progress, failures, retryAt };
}

export function isBackingOff(
  { retryAt }: Pick<Progress, 'retryAt'>,
  requeueAfter: RequeueAfter,
): boolean {
  const remainingMs = retryAt ? Date.parse(retryAt) - clock.now() : 0;
  if (remainingMs > 0) requeueAfter(remainingMs);
  return remainingMs > 0;
}
