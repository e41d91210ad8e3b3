// What one line of a log can mean.
import { observe, type Observation } from '../../model/finding.ts';
import { canonicalPciAddress } from '../../model/pci-address.ts';
import type { Reason } from '../../model/reasons.ts';
import { plainLine } from '../../model/text.ts';

/** What one line says. Its texts are made only on demand, since a storm repeats it a million times. */
export interface LogFinding {
  reason: Reason;
  xid?: number;
  /** Tells apart lines of one reason that are each worth quoting. */
  variant?: string;
  describe(): Observation;
}

export interface GpuFault {
  kind: 'fault';
  pciAddress: string;
  /** The line's own code, if it is an Xid line. */
  xid?: number;
  finding: LogFinding;
  /** The line only refers to the finding's Xid, whose own line says more if it is there. */
  isIndirect?: boolean;
  /** Logged before the driver says that it has loaded, and yet part of that load. */
  isAtProbe?: boolean;
  /** One GPU logs it, and it holds for all of its hive. */
  isOfHive?: boolean;
}

export type GpuLogEvent =
  | { kind: 'identity'; pciAddress: string; uuid: string }
  | { kind: 'recovered'; pciAddress: string; xid: number }
  /** With `isReset`, the driver has started the GPU afresh, and it has to be read again. */
  | { kind: 'over'; pciAddress: string; reasons: Reason[]; isReset?: boolean }
  | GpuFault;

export type NodeLogEvent =
  | { kind: 'node'; finding: LogFinding; endsLoad?: boolean }
  | { kind: 'ended'; reason: Reason }
  | { kind: 'driver-loaded' };

export type LogEvent = GpuLogEvent | NodeLogEvent;

/** Reads the kernel's messages about one vendor's devices. It remembers what spans lines. */
export interface KernelLogParser {
  /** Takes one line, without its time stamp. */
  parse(text: string): LogEvent | LogEvent[] | undefined;
  /** Takes a record of `/dev/kmsg`, in which a line break is escaped. */
  parseRecord(text: string): LogEvent[];
}

/** A line of the daemon that sets up a node's switches. */
export interface SwitchManagerLine {
  text: string;
  /** Only its own file has one. */
  level?: string;
  isStart: boolean;
}

export function logFinding(
  reason: Reason,
  message: string | (() => string),
  line: string,
  { xid, check = 'kernel-log' }: { xid?: number; check?: string } = {},
): LogFinding {
  const describe = () => {
    const text = typeof message === 'string' ? message : message();
    return { ...observe(check, reason, plainLine(text, 200), line), xid };
  };
  return { reason, xid, describe };
}

export function onGpu(address: string | undefined, seen: LogFinding): GpuFault | undefined {
  const pciAddress = canonicalPciAddress(address ?? '');
  return pciAddress ? { kind: 'fault', pciAddress, finding: seen } : undefined;
}

export function onNode(seen: LogFinding): NodeLogEvent {
  return { kind: 'node', finding: seen };
}
