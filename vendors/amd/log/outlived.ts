import { DRIVER_RESET_MS } from '../../../checks/log/overdue-reset.ts';
import type { Finding } from '../../../model/finding.ts';
import type { Reason } from '../../../model/reasons.ts';

/**
 * No line has to end these. The driver repeats a throttle each minute while it lasts. A fault is
 * never among them: the sensors can answer while no job can run.
 */
const PASSING: Reason[] = ['GpuHang', 'DriverResetting', 'ThermalSlowdown', 'PcieErrors'];

export function isOutlived({ reason }: Finding, quietForMs: number): boolean {
  return PASSING.includes(reason) && quietForMs >= DRIVER_RESET_MS;
}
