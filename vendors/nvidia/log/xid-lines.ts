// An Xid line can say more than its code does.
import type { Reason } from '../../../model/reasons.ts';
import { DOUBLE_BIT_XID, NVLINK_XIDS, reasonForXid } from '../../../model/xid-catalog.ts';
import { REASON_FOR_RECOVERY } from '../../../checks/gpu/recovery-action.ts';
import { logFinding, type GpuLogEvent } from '../../../checks/log/events.ts';
import { recoveryActionOf } from '../recovery-actions.ts';

const CLEAN_UP_XID = 45;
const NVLINK_XID = 74;
const CONTAINED_XID = 94;
const LINK_EVENT_XID = 149;
const RECOVERY_ACTION_XID = 154;

// A workload chooses the process name in a line. The driver's words come after it, so the last match counts.
const RECOVERY_ACTION = /^.* to (0x[0-9a-f]+) \(/i;
const SEVERITY = /^.*\b(Nonfatal|Fatal)\b/;
const RESET_FLAGS = /^.*\bRST: (Yes|No), D-RST: (Yes|No)\b/;
const CAUSE = /^.* caused by previous Xid (\d{1,4})\b/;
const SEVEN_REGISTERS = /\bon link \d+ ?\(((?:0x[0-9a-f]{1,8}, ?){6}0x[0-9a-f]{1,8})\)/i;
const LINK_DOWN = /\bNETIR_LINK_(?:EVT|DOWN) +Fatal [^(]{0,40}\((0x[0-9a-f]{1,8})\b/i;

const bits = (...places: number[]) => places.reduce((mask, place) => mask | (1 << place), 0);
/** By register, from NVIDIA's Xid catalog. Those of the fifth only count corrected errors. */
const HARMLESS_NVLINK_BITS = [bits(0, 23, 30), 0, 0, 0, bits(20, 23, 26, 29), 0, 0];
/** Causes of a link going down, in bits 20 to 25, for which the catalog asks for no reset. */
const HARMLESS_LINK_DOWN_CAUSES = [0b100110, 0b101000];

/** `detail` is what follows the code. */
export function xidEvent(
  pciAddress: string,
  xid: number,
  detail: string,
  line: string,
): GpuLogEvent {
  const cause = xid === CLEAN_UP_XID ? Number(CAUSE.exec(detail)?.[1] ?? xid) : xid;
  if (cause !== xid && reasonForXid(cause) !== 'ApplicationXid') {
    const message = `Xid ${cause}, known from the Xid ${xid} that it caused`;
    const seen = logFinding(reasonForUnseenXid(cause), message, line, { xid: cause });
    return { kind: 'fault', pciAddress, xid, finding: seen, isIndirect: true };
  }
  const reason = reasonOf(xid, detail);
  if (!reason) return { kind: 'recovered', pciAddress, xid };
  // The process that a line names is whoever called the driver, and often not the culprit.
  const message = () => `Xid ${xid}: ${detail.replace(/^pid=[^,]*, (name=[^,]*, )?/, '')}`;
  return { kind: 'fault', pciAddress, xid, finding: logFinding(reason, message, line, { xid }) };
}

/** Where only the lost line could tell how bad it was, the GPU is reset, and no work is forced off. */
function reasonForUnseenXid(xid: number): Reason {
  const dependsOnLine = [DOUBLE_BIT_XID, NVLINK_XID, ...NVLINK_XIDS].includes(xid);
  return dependsOnLine ? 'DrainAndReset' : reasonForXid(xid);
}

function reasonOf(xid: number, detail: string): Reason | undefined {
  if (xid === RECOVERY_ACTION_XID) {
    const action = RECOVERY_ACTION.exec(detail)?.[1];
    return action ? REASON_FOR_RECOVERY[recoveryActionOf(action)] : 'XidWarning';
  }
  if (NVLINK_XIDS.includes(xid) && SEVERITY.exec(detail)?.[1] === 'Fatal')
    return xid === LINK_EVENT_XID && isHarmlessLinkDown(detail) ? 'XidWarning' : 'FatalXid';
  if (xid === NVLINK_XID && hasOnlyHarmlessBits(detail)) return 'XidNotice';
  if (xid === CONTAINED_XID) {
    const [, reset, drainAndReset] = RESET_FLAGS.exec(detail) ?? [];
    if (reset === 'Yes') return 'FatalXid';
    if (drainAndReset === 'Yes') return 'DrainAndReset';
  }
  return reasonForXid(xid);
}

function hasOnlyHarmlessBits(detail: string): boolean {
  const registers = SEVEN_REGISTERS.exec(detail)?.[1]?.split(',').map(Number) ?? [];
  const isHarmless = (value: number, place: number) =>
    (value & ~(HARMLESS_NVLINK_BITS[place] ?? 0)) === 0;
  return registers.some(Boolean) && registers.every(isHarmless);
}

function isHarmlessLinkDown(detail: string): boolean {
  const interruptInfo = Number(LINK_DOWN.exec(detail)?.[1] ?? 0);
  return HARMLESS_LINK_DOWN_CAUSES.includes((interruptInfo >> 20) & 0b111111);
}
