// Where the driver resets a GPU by itself, a reset that does not end leaves only a reboot.
import { MINUTE } from '../../model/time.ts';
import { logFinding } from './events.ts';
import type { LoggedFindings } from './logged-findings.ts';

export const DRIVER_RESET_MS = 5 * MINUTE;

export function failOverdueReset(logged: LoggedFindings, now: number): void {
  const reset = logged.find('DriverResetting');
  if (!reset || logged.quietForMs(reset, now) < DRIVER_RESET_MS) return;
  const message = "The driver's reset of the GPU has not ended in five minutes";
  logged.clear(({ reason }) => reason === reset.reason);
  logged.add(logFinding('DriverResetFailed', message, reset.evidence ?? ''), now, false);
}
