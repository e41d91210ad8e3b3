// What one line of the kernel's log can say about the server, whoever made its GPUs.
import type { Reason } from '../../../model/reasons.ts';

export const SERVER_LOG = 'server-log';

export interface ServerFault {
  kind: 'fault';
  reason: Reason;
  /** The DIMM, device or PCI address, if the line names one. */
  part?: string;
  message: string;
  /** It is a fault only once a day's lines add up to the limit. */
  rate?: { count: number; limit: number };
  /** A device that may be a pod's or on the network, which only a live host can show. */
  device?: { block: string } | { pciAddress: string };
}

export interface ServerRecovery {
  kind: 'ended';
  reasons: Reason[];
  part: string;
}

export type ServerEvent = ServerFault | ServerRecovery;

export function fault(reason: Reason, part: string | undefined, message: string): ServerFault {
  return { kind: 'fault', reason, part, message };
}

export function ended(part: string, ...reasons: Reason[]): ServerRecovery {
  return { kind: 'ended', reasons, part };
}

/** An NVMe controller has its namespaces, and they have their partitions. */
export function isWithin(part: string | undefined, whole: string): boolean {
  if (!part?.startsWith(whole)) return false;
  return part === whole || (whole.startsWith('nvme') && /^[npc]\d/.test(part.slice(whole.length)));
}
