// The counters of `nvidia-smi nvlink -e` and `nvidia-smi nvlink -gt d`.
import type { LinkErrorKind, LinkErrors, LinkTraffic } from '../../../model/readings.ts';

const COUNTER = /^Link (\d{1,2}): *([A-Za-z][A-Za-z ]{0,40}): *(\d{1,20})(?: KiB)?$/;

/** What is not here is no error. Blackwell's FEC and raw counters reach billions on a good link. */
const ERROR_KINDS = new Map<string, LinkErrorKind>([
  // Up to Hopper.
  ['crc errors', 'crc'],
  ['crc flit errors', 'crc'],
  ['crc data errors', 'crc'],
  ['replay errors', 'replay'],
  ['recovery errors', 'recovery'],
  // From Blackwell.
  ['link recovery successful events', 'recovery'],
  ['link recovery failed events', 'recovery_failed'],
  ['malformed packet errors', 'packet'],
  ['buffer overrun errors', 'packet'],
  ['rx errors', 'packet'],
  ['rx remote errors', 'packet'],
  ['rx general errors', 'packet'],
  ['local link integrity errors', 'packet'],
  ['tx discards', 'packet'],
  ['effective errors', 'symbol'],
  ['symbol errors', 'symbol'],
]);

const DIRECTIONS = new Map<string, 'sentBytes' | 'receivedBytes'>([
  ['data tx', 'sentBytes'],
  ['data rx', 'receivedBytes'],
]);

export interface LinkCounters {
  nvlinkErrors?: LinkErrors;
  nvlinkTraffic?: LinkTraffic;
}

/** Adds one line to a GPU's counters. Returns whether it was one of them. */
export function addLinkCounter(gpu: LinkCounters, line: string): boolean {
  const [, link = '', name = '', digits = ''] = COUNTER.exec(line) ?? [];
  const count = Number(digits);
  const kind = ERROR_KINDS.get(name.toLowerCase());
  const direction = DIRECTIONS.get(name.toLowerCase());
  if (kind) {
    const ofLink = ((gpu.nvlinkErrors ??= {})[Number(link)] ??= {});
    ofLink[kind] = (ofLink[kind] ?? 0) + count;
  }
  if (direction)
    (gpu.nvlinkTraffic ??= { sentBytes: 0, receivedBytes: 0 })[direction] += count * 1024;
  return kind !== undefined || direction !== undefined;
}
