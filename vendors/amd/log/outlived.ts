import type { Finding } from '../../../model/finding.ts';
import type { Reason } from '../../../model/reasons.ts';

/** No line has to end these. The driver repeats a throttle each minute while it lasts. */
const PASSING: Reason[] = ['GpuHang', 'DriverResetting', 'ThermalSlowdown', 'PcieErrors'];
const OLD_NEWS: Reason[] = ['UncorrectableError', 'FellOffBus', 'WakeFailed', 'CriticalTemperature'];

/** A failed reset is no old news: the sensors can answer after one, while no job can run. */
export function isOutlived({ reason, historic, evidence }: Finding, isSilent: boolean): boolean {
  if (PASSING.includes(reason)) return isSilent || historic === true;
  const wasNeverTried = reason === 'DriverResetFailed' && /recovery disabled/.test(evidence ?? '');
  return historic === true && (OLD_NEWS.includes(reason) || wasNeverTried);
}
