// The recovery that the driver asks for.
import { REBOOT, RESET, RESET_WHEN_IDLE, RETURN } from './common-steps.ts';
import { DEGRADED, type ReasonRows } from './row.ts';

export const RECOVERY_REASONS = {
  DrainAndReset: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'Taint',
    meaning: 'The driver asks for a reset after running work has finished.',
    nextStep: RESET_WHEN_IDLE,
  },
  DrainP2P: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'Taint',
    meaning:
      'The driver asks for no new work until traffic between GPUs has stopped. A reset may be needed after that.',
    nextStep:
      'Let running work finish, then read the recovery action again. Reset the GPU only if it is still Drain P2P.',
  },
  ResetRequired: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'ForceEvict',
    meaning: 'The driver says that the GPU is unusable until it is reset.',
    nextStep: RESET,
  },
  RebootRequired: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'ForceEvict',
    meaning: 'The driver says that the GPU is unusable until the node is rebooted.',
    nextStep: REBOOT,
  },
  NodeRebootRequired: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Drain',
    meaning: 'The driver asks for a reboot. All GPUs of the node are held.',
    nextStep: REBOOT,
  },
  UnknownRecoveryAction: {
    ...DEGRADED,
    meaning: 'The driver recommends a recovery that is neither a reset nor a reboot.',
    nextStep: "Look up the action in NVIDIA's documentation of nvidia-smi.",
  },
  ServiceRequired: {
    health: 'Faulty',
    remedy: 'Replace',
    action: 'Drain',
    meaning: 'The driver reports a fault that needs a technician.',
    nextStep: RETURN,
  },
} satisfies ReasonRows;
