import type { Reason } from './reasons.ts';

function range(first: number, last: number): number[] {
  return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
}

/** NVLink 5 errors: the line itself says whether one is fatal. */
export const NVLINK_XIDS = range(144, 150);

/** Fatal Xids that leave a trace in the ECC and remapping readings. */
export const MEMORY_XIDS = [48, 64, 95, 140];

/** Follows the immediate actions in NVIDIA's Xid catalog. Any other code is an `XidWarning`. */
export const XIDS_BY_REASON: Partial<Record<Reason, number[]>> = {
  ApplicationXid: [
    ...[8, 11, 13, 25, 31, 32, 39, 40, 41, 43, 45, 60, 68, 69, 70, 71, 72, 75, 76, 77, 80],
    ...[...range(82, 86), 88, 89, 94, ...range(96, 105), ...range(126, 135), 139],
  ],
  XidNotice: [
    ...[37, 38, 44, 66, 67, 93, 106, 107, 121, 137, 141, ...NVLINK_XIDS],
    ...[152, 153, 157, ...range(160, 165), 171, 172],
  ],
  RemapPending: [63],
  FatalXid: [46, 48, 62, 74, 95, 109, 110, 119, 120, 136, 140, 143, 155, 156, 158],
  RebootRequired: [151],
  RemapFailure: [64],
  ServiceRequired: [54, 142],
  FellOffBus: [79],
};

const REASON_BY_XID = new Map(
  Object.entries(XIDS_BY_REASON).flatMap(([reason, codes]) =>
    codes.map((code) => [code, reason as Reason] as const),
  ),
);

export function reasonForXid(code: number): Reason {
  return REASON_BY_XID.get(code) ?? 'XidWarning';
}
