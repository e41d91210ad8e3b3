import type { Observation } from '../../model/finding.ts';
import type { ToolReadings } from '../../model/readings.ts';
import type { Reason } from '../../model/reasons.ts';
import { CHANNEL_REPAIR_XID } from '../../model/xid-catalog.ts';

/** A GPU that answers has got past these. */
export const FAILED_STARTS: Reason[] = ['InitFailed', 'BarUnassigned', 'WrongKernelModule'];

/** Whether readings show that what the kernel logged before them is over. */
export function disproves(
  { memory, recovery }: Partial<ToolReadings>,
  logged: Observation,
): boolean {
  if (isChannelRepair(logged)) return memory?.channelRepairPending?.value === false;
  if (logged.reason === 'RemapPending') return memory?.remapPending?.value === false;
  // The driver clears this one without logging that it has.
  if (logged.reason === 'DrainP2P') return recovery?.action?.value === 'None';
  return FAILED_STARTS.includes(logged.reason);
}

/** The value that disproves this is slow to read, and an old one must not end it. */
export function isChannelRepair({ xid }: Observation): boolean {
  return xid === CHANNEL_REPAIR_XID;
}
