// Where the driver resets a GPU by itself, a reset that does not come or end leaves only a reboot.
import type { Finding } from '../../model/finding.ts';
import type { Reason } from '../../model/reasons.ts';
import { logFinding, type LogFinding } from './events.ts';

const AWAITS_RESET: Reason[] = ['UncorrectableError', 'DriverResetting'];

export function awaitsReset({ reason }: Pick<Finding, 'reason'>): boolean {
  return AWAITS_RESET.includes(reason);
}

export function overdueReset({ reason, evidence = '' }: Finding): LogFinding {
  const message =
    reason === 'DriverResetting'
      ? "The driver's reset of the GPU has not ended in time"
      : 'The driver has not reset the GPU in time after an uncorrectable error';
  return logFinding('DriverResetFailed', message, evidence);
}
