import type { Reason } from './reasons.ts';

function range(first: number, last: number): number[] {
  return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
}

/** NVLink 5 errors: the line itself says whether one is fatal. */
export const NVLINK_XIDS = range(144, 150);

/** After these, a repair has worked only if the links are back. */
export const LINK_FAULT_XIDS = [74, ...NVLINK_XIDS, 155];

export const DOUBLE_BIT_XID = 48;
export const POWER_CABLE_XID = 54;
export const CHANNEL_REPAIR_XID = 160;
/** The driver has tried to take the bad row or page out of use. */
export const REMAP_XIDS = [63, 64];

/** Fatal Xids that leave a trace in the ECC and remapping readings. */
export const MEMORY_XIDS = [48, 64, 95, 140];

/** Follows the immediate actions in NVIDIA's Xid catalog. Any other code is an `XidWarning`. */
export const XIDS_BY_REASON: Partial<Record<Reason, number[]>> = {
  ApplicationXid: [
    ...[8, 11, 13, 25, 31, 32, 39, 40, 41, 43, 45, 60, 68, 69, 70, 71, 72, 75, 76, 77, 80],
    ...[...range(82, 86), 88, 89, ...range(96, 105), ...range(126, 135), 139],
  ],
  ContainedError: [94],
  XidNotice: [
    ...[37, 38, 44, 66, 67, 93, 106, 107, 121, 137, 141, ...NVLINK_XIDS],
    ...[152, 153, 157, ...range(161, 165), 171, 172],
  ],
  RemapPending: [63, CHANNEL_REPAIR_XID],
  // NVIDIA's own plugins take 109 for an application's, and the catalog has no action for the others.
  DrainAndReset: [109, 167, 169, 173],
  FatalXid: [46, 48, 62, 74, 95, 110, 119, 120, 136, 140, 143, 155, 156, 158, 175],
  RebootRequired: [151],
  RemapFailure: [64],
  ServiceRequired: [POWER_CABLE_XID],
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

/** For the codes that people meet most, since the driver's own text is often only registers. */
export const XID_MEANINGS: Record<number, string> = {
  13: 'an exception in a compute or graphics engine',
  31: 'an access to memory that the application does not have',
  43: 'a channel stopped after an application fault',
  45: 'clean-up after a killed process or another Xid',
  48: 'a double-bit memory error',
  54: 'a power cable that is not connected',
  62: 'a halt of an internal micro-controller',
  63: 'a memory row marked for remapping',
  64: 'a failure to remap a memory row',
  74: 'an NVLink error',
  92: 'a high rate of single-bit memory errors',
  94: 'a hardware memory error that ended one process, and was contained to it',
  95: 'a memory error that could not be contained',
  109: 'a context switch that timed out',
  119: "a call to the GPU's firmware (GSP) that timed out",
  120: "an error in the GPU's firmware (GSP)",
  140: 'a memory error that could not be recovered',
  142: 'a channel error in the fourth video encoder',
  149: 'an error on an NVLink 5 link',
  154: 'a change in the recovery that the driver asks for',
  160: 'a memory channel marked for repair',
  167: 'a fatal PCIe timeout',
  168: 'a GPU that runs with less memory than it has',
  169: "a halt of the GPU's security processor",
  173: 'a fatal failure of the link between GPU and CPU (C2C)',
  175: "an error in the GPU's memory subsystem",
  176: 'a report of PCIe errors',
};

export function isKnownXid(code: number): boolean {
  return REASON_BY_XID.has(code) || code in XID_MEANINGS;
}
