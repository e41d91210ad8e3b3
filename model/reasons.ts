import type { Action, Health, Remedy } from './health.ts';

/** Whose fault a finding is. Each class has a budget of its own. */
export const FAULT_CLASSES = ['Hardware', 'Workload'] as const;
export type FaultClass = (typeof FAULT_CLASSES)[number];

export interface PolicyRow {
  health: Health;
  remedy: Remedy;
  action: Action;
  faultClass: FaultClass;
  meaning: string;
}

function row(health: Health, remedy: Remedy, action: Action, meaning: string): PolicyRow {
  return { health, remedy, action, faultClass: 'Hardware', meaning };
}

const note = (meaning: string) => row('Healthy', 'None', 'Observe', meaning);
const unknown = (meaning: string) => row('Unknown', 'None', 'Observe', meaning);

/** The default policy: every reason a finding can have, and what follows from it. */
export const POLICY_TABLE = {
  ApplicationXid: {
    ...note('An application crashed on the GPU. The hardware is fine.'),
    faultClass: 'Workload',
  },
  XidNotice: note('The driver logged an Xid that needs no action.'),
  XidWarning: note('The driver logged an Xid that is worth watching, or one that is not known.'),
  LeftoverProcess: {
    ...row('Healthy', 'None', 'Taint', 'A workload process holds a GPU that no claim has.'),
    faultClass: 'Workload',
  },
  UnknownRecoveryAction: row(
    'Degraded',
    'None',
    'Observe',
    'The driver recommends a recovery that is neither a reset nor a reboot.',
  ),

  RemapPending: row(
    'Faulty',
    'Reset',
    'Taint',
    'A bad memory row or page is waiting for a reset to be taken out of use.',
  ),
  DrainAndReset: row(
    'Faulty',
    'Reset',
    'Taint',
    'The driver wants a reset once running work has finished.',
  ),
  UncorrectableEcc: row(
    'Faulty',
    'Reset',
    'Taint',
    'Memory has had an uncorrectable error since the last reset.',
  ),
  FatalXid: row(
    'Faulty',
    'Reset',
    'ForceEvict',
    'The driver logged an Xid after which the GPU is unusable.',
  ),
  ResetRequired: row(
    'Faulty',
    'Reset',
    'ForceEvict',
    'The driver says that the GPU is unusable until it is reset.',
  ),
  RebootRequired: row(
    'Faulty',
    'Reboot',
    'ForceEvict',
    'The driver says that the GPU is unusable until the node is rebooted.',
  ),
  InitFailed: row('Faulty', 'Reboot', 'Taint', 'The driver could not initialise the GPU.'),
  NotVisible: row(
    'Faulty',
    'Reboot',
    'Taint',
    'The GPU is on the bus and bound to the driver, but nvidia-smi does not list it.',
  ),
  RemapFailure: row('Faulty', 'Replace', 'Drain', 'A bad memory row could not be remapped.'),
  SramThresholdExceeded: row(
    'Faulty',
    'Replace',
    'Drain',
    'SRAM errors have passed the threshold for a return to the vendor.',
  ),
  ServiceRequired: row(
    'Faulty',
    'Replace',
    'Drain',
    'The driver reports a fault that needs a technician.',
  ),
  FabricCritical: row(
    'Faulty',
    'Replace',
    'Drain',
    'The fabric manager reports the device as critical.',
  ),
  FellOffBus: row('Lost', 'Reboot', 'ForceEvict', 'The GPU no longer answers on the PCI bus.'),
  GpuMissing: row('Lost', 'Reboot', 'ForceEvict', 'The GPU should be on this node and is not.'),

  NodeRebootRequired: row(
    'Faulty',
    'Reboot',
    'Drain',
    'The driver asks for a reboot. Holds every GPU of the node.',
  ),
  NvSwitchFatal: row(
    'Faulty',
    'Reboot',
    'Drain',
    'An NVSwitch logged a fatal SXid. Holds every GPU of the node.',
  ),
  KernelLogUnreadable: note('The kernel log cannot be read, so Xids go unseen.'),
  ProcessesUnreadable: note('Some processes could not be searched for open GPUs.'),
  NotRestored: note(
    'A daemon or setting that was paused for a reset or removal could not be brought back.',
  ),
  SysfsUnreadable: note('The PCI bus cannot be listed, so a missing GPU goes unseen.'),

  AgentSilent: unknown("The node's agent has no report, or has stopped renewing its Lease."),
  ReadingPending: unknown('A reading has yet to be taken or confirmed.'),
  ReadingIncomplete: unknown('The values that show health are missing or unreadable.'),
  ProbeHung: unknown("nvidia-smi, or a read of the driver's files, has not returned."),
  ProbeFailed: unknown('nvidia-smi is missing, or failed without blaming this GPU.'),
  DriverNotBound: unknown(
    'The GPU is not bound to the NVIDIA driver: not loaded yet, or passed through.',
  ),
  Draining: unknown('The GPU was hidden with `nvidia-smi drain`.'),
  NoGpu: unknown('`gpuwarden check` found no NVIDIA GPU on the host.'),
  UnrecognisedInput: unknown('`gpuwarden check` could not make sense of a file.'),
} satisfies Record<string, PolicyRow>;

export type Reason = keyof typeof POLICY_TABLE;
export const REASONS = Object.keys(POLICY_TABLE) as [Reason, ...Reason[]];

/** Reasons for holds that no single finding causes. */
export const HOLD_ONLY_REASONS = {
  Attaching: 'The GPU has just been attached and is not checked and published yet.',
  Detaching: 'The GPU is being returned to the fabric.',
  Maintenance: 'A person set `spec.maintenance` on the Gpu.',
  SwappedOut:
    'The GPU was swapped for a loss or a failed reset, and counts as bad until `--swap-quarantine` has passed.',
  RepeatOffender: 'The GPU has had too many hardware faults, and waits for a person.',
};

export type HoldReason = Reason | keyof typeof HOLD_ONLY_REASONS;
export const HOLD_REASONS = [...REASONS, ...Object.keys(HOLD_ONLY_REASONS)] as [
  HoldReason,
  ...HoldReason[],
];

export function isLoss(reason: HoldReason): boolean {
  return reason in POLICY_TABLE && POLICY_TABLE[reason as Reason].health === 'Lost';
}
