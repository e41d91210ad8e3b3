// What the driver's Xids say, where no other topic has a reason for it.
import { NOTHING, RESET } from './common-steps.ts';
import { DEGRADED, NOTICE, UNKNOWN, type ReasonRows } from './row.ts';

export const XID_REASONS = {
  ApplicationXid: {
    ...NOTICE,
    faultClass: 'Workload',
    meaning: 'An application crashed on the GPU. That alone is not a hardware fault.',
    nextStep: 'Look at the job that crashed. The GPU needs nothing.',
  },
  ContainedError: {
    ...NOTICE,
    meaning:
      'A hardware error ended one process, and was contained to it. Other work is not affected.',
    nextStep:
      'Start the job again; it was not at fault. If `nvidia-smi -q` shows a pending remap, reset the GPU once it is idle.',
  },
  XidNotice: {
    ...NOTICE,
    meaning: 'The driver logged an Xid that needs no action.',
    nextStep: NOTHING,
  },
  XidWarning: {
    ...NOTICE,
    meaning: 'The driver logged an Xid that is worth watching, or one that is not known.',
    nextStep: "If it keeps happening, look up the code in NVIDIA's Xid catalog.",
  },
  XidStorm: {
    ...DEGRADED,
    meaning: 'The driver keeps logging Xids, each of which is harmless by itself.',
    nextStep:
      'Look for a job that keeps crashing on this GPU. If other jobs cause the same Xids, drain the GPU and test it.',
  },
  FatalXid: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'ForceEvict',
    meaning: 'The driver logged an Xid after which the GPU is unusable.',
    nextStep: RESET,
  },
  EarlierFault: {
    ...NOTICE,
    meaning:
      "A saved log has a fault from before the driver was last loaded, and the GPU's readings are good now.",
    nextStep: 'No action is needed now. If the fault happens again, have the hardware inspected.',
  },
  UnnamedGpuFault: {
    health: 'Faulty',
    remedy: 'None',
    action: 'Observe',
    holdsInTraining: true,
    meaning: 'The driver says that a GPU is lost or needs a reset, and does not say which.',
    nextStep: 'Run `nvidia-smi -q` to find the GPU, and look for an Xid in older kernel logs.',
  },
  UnrecognisedDriverError: {
    ...UNKNOWN,
    meaning: '`gpuwarden check` found an error line of the driver that it does not know.',
    nextStep:
      "Read the lines around it, check the output of `nvidia-smi -q`, and search for it in NVIDIA's bug reports.",
  },
} satisfies ReasonRows;
