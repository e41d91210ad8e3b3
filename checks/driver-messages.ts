import { observe, type Observation } from '../model/finding.ts';
import { canonicalUuid } from '../model/gpu-uuid.ts';
import { canonicalPciAddress } from '../model/pci-address.ts';
import type { Reason } from '../model/reasons.ts';
import { plainLine } from '../model/text.ts';
import { NVLINK_XIDS, reasonForXid } from '../model/xid-catalog.ts';
import { reasonForRecoveryAction } from './recovery-action.ts';

const RECOVERY_ACTION_XID = 154;
const MEMORY_CONTAINMENT_XID = 94;

// A workload chooses the process name inside a line, so every pattern is tied to one of its ends.
const XID = /^NVRM: Xid \((?:PCI:)?([0-9a-f:.]+)(?: GPU-C?I:\w+)*\): (\d{1,4}),(.*)$/i;
const IDENTITY = /^NVRM: GPU at (?:PCI:)?([0-9a-f:.]+): (GPU-\S+)/i;
const FELL_OFF_BUS = /^NVRM: GPU (?:at )?([0-9a-f:.]+?):? (?:GPU )?has fallen off the bus/i;
const INIT_FAILED = /^NVRM: GPU ([0-9a-f:.]+): RmInitAdapter failed/i;
const PROBE_SUBJECT = /^NVRM: The NVIDIA GPU ([0-9a-f:.]+)/i;
const PROBE_FAILED = /(^|\\x0a)NVRM: fallen off the bus and is not responding/;
const SXID = /^nvidia-nvswitch\d+: SXid \((?:PCI:)?([0-9a-f:.]+)\): (\d+), (Fatal|Non-fatal)\b/i;
const API_MISMATCH = 'NVRM: API mismatch';

/** What one line says. Its texts are made only on demand, since a storm repeats it a million times. */
export interface Sighting {
  reason: Reason;
  xid?: number;
  describe(): Observation;
}

export type GpuLogEvent =
  | { kind: 'identity'; pciAddress: string; uuid: string }
  | { kind: 'recovered'; pciAddress: string; xid: number }
  | { kind: 'fault'; pciAddress: string; xid?: number; sighting: Sighting };

export type LogEvent = GpuLogEvent | { kind: 'node'; sighting: Sighting };

/** Reads the NVIDIA driver's kernel messages, given without their time stamps. */
export class DriverMessages {
  /** One message spans three lines, of which only the first has the address. */
  #probeSubject: string | undefined;
  #lastAddress: { spelling: string; pciAddress?: string } = { spelling: '' };

  parse(text: string): LogEvent | undefined {
    if (text.startsWith('nvidia-nvswitch')) return parseSwitchError(text);
    if (!text.startsWith('NVRM: ')) return undefined;
    return this.#parseXid(text) ?? this.#parseOther(text);
  }

  #parseXid(text: string): LogEvent | undefined {
    const [, spelling = '', code, rest = ''] = XID.exec(text) ?? [];
    if (spelling !== this.#lastAddress.spelling)
      this.#lastAddress = { spelling, pciAddress: canonicalPciAddress(spelling) };
    const { pciAddress } = this.#lastAddress;
    if (!pciAddress) return undefined;
    const xid = Number(code);
    const detail = rest.trim();
    const reason = reasonOf(xid, detail);
    if (!reason) return { kind: 'recovered', pciAddress, xid };
    // The process that a line names is whoever called the driver, and often not the culprit.
    const message = () => `Xid ${xid}: ${detail.replace(/^pid=[^,]*, (name=[^,]*, )?/, '')}`;
    return { kind: 'fault', pciAddress, xid, sighting: logged(reason, message, text, xid) };
  }

  #parseOther(text: string): LogEvent | undefined {
    if (text.startsWith(API_MISMATCH)) {
      const message = "A process's driver libraries were of another version than the kernel module";
      return { kind: 'node', sighting: logged('LibraryMismatch', () => message, text) };
    }
    this.#probeSubject = PROBE_SUBJECT.exec(text)?.[1] ?? this.#probeSubject;
    const lost = PROBE_FAILED.test(text) ? this.#probeSubject : FELL_OFF_BUS.exec(text)?.[1];
    if (lost)
      return fault(
        lost,
        logged('FellOffBus', () => 'The GPU has fallen off the bus', text, 79),
      );
    const failed = INIT_FAILED.exec(text)?.[1];
    if (!failed) return parseIdentity(text);
    return fault(
      failed,
      logged('InitFailed', () => 'The driver could not initialise the GPU', text),
    );
  }
}

function logged(reason: Reason, message: () => string, line: string, xid?: number): Sighting {
  const describe = () => ({
    ...observe('kernel-log', reason, plainLine(message(), 200), line),
    xid,
  });
  return { reason, xid, describe };
}

function fault(address: string, sighting: Sighting): LogEvent | undefined {
  const pciAddress = canonicalPciAddress(address);
  return pciAddress ? { kind: 'fault', pciAddress, sighting } : undefined;
}

function parseIdentity(text: string): LogEvent | undefined {
  const [, address = '', name] = IDENTITY.exec(text) ?? [];
  const pciAddress = canonicalPciAddress(address);
  const uuid = canonicalUuid(name);
  return pciAddress && uuid ? { kind: 'identity', pciAddress, uuid } : undefined;
}

function reasonOf(xid: number, detail: string): Reason | undefined {
  if (xid === RECOVERY_ACTION_XID) {
    const action = / to 0x[0-9a-f]+ \(([^()]+)\)$/i.exec(detail)?.[1];
    return action ? reasonForRecoveryAction(action) : 'XidWarning';
  }
  if (NVLINK_XIDS.includes(xid)) {
    const severity = /^.*\b(Nonfatal|Fatal)\b/.exec(detail)?.[1];
    if (severity === 'Fatal') return 'FatalXid';
  }
  if (xid === MEMORY_CONTAINMENT_XID) {
    if (/ RST: Yes, D-RST: \w+$/.test(detail)) return 'FatalXid';
    if (/ RST: No, D-RST: Yes$/.test(detail)) return 'DrainAndReset';
  }
  return reasonForXid(xid);
}

// An event's further lines, `Severity …` and `Data {…}`, match nothing.
function parseSwitchError(text: string): LogEvent | undefined {
  const [, address, code = '', severity = ''] = SXID.exec(text) ?? [];
  return address ? switchError({ address, code, severity }, text) : undefined;
}

/** The same code can be either, so the line's own word decides. */
export function switchError(
  { address, code, severity }: { address: string; code: string; severity: string },
  line: string,
): LogEvent {
  const isFatal = /^fatal$/i.test(severity);
  const message = () =>
    `${isFatal ? 'Fatal' : 'Non-fatal'} SXid ${code} on NVSwitch ${canonicalPciAddress(address) ?? address}`;
  return {
    kind: 'node',
    sighting: logged(isFatal ? 'NvSwitchFatal' : 'NvSwitchNotice', message, line),
  };
}
