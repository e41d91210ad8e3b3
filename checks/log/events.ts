// What one line of a log can mean.
import type { Check } from '../../model/check-catalog.ts';
import { observe, type Observation } from '../../model/finding.ts';
import { canonicalPciAddress } from '../../model/pci-address.ts';
import type { Reason } from '../../model/reasons.ts';
import { plainLine } from '../../model/text.ts';

/** What one line says. Its texts are made only on demand, since a storm repeats it a million times. */
export interface Sighting {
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
  sighting: Sighting;
  /** The line only refers to the sighting's Xid, whose own line says more if it is there. */
  isIndirect?: boolean;
  /** Logged before the driver says that it has loaded, and yet part of that load. */
  isAtProbe?: boolean;
}

export type GpuLogEvent =
  | { kind: 'identity'; pciAddress: string; uuid: string }
  | { kind: 'recovered'; pciAddress: string; xid: number }
  | GpuFault;

export type NodeLogEvent =
  | { kind: 'node'; sighting: Sighting; endsLoad?: boolean }
  | { kind: 'ended'; reason: Reason }
  | { kind: 'driver-loaded' };

export type LogEvent = GpuLogEvent | NodeLogEvent;

export function sighting(
  reason: Reason,
  message: string | (() => string),
  line: string,
  { xid, check = 'kernel-log' }: { xid?: number; check?: Check } = {},
): Sighting {
  const describe = () => {
    const text = typeof message === 'string' ? message : message();
    return { ...observe(check, reason, plainLine(text, 200), line), xid };
  };
  return { reason, xid, describe };
}

export function onGpu(address: string | undefined, seen: Sighting): GpuFault | undefined {
  const pciAddress = canonicalPciAddress(address ?? '');
  return pciAddress ? { kind: 'fault', pciAddress, sighting: seen } : undefined;
}

export function onNode(seen: Sighting): NodeLogEvent {
  return { kind: 'node', sighting: seen };
}
