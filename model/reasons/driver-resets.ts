// Faults that the driver answers with a reset of its own, as AMD's does.
import { COOLING, REBOOT } from './common-steps.ts';
import { NOTICE, UNKNOWN, type ReasonRows } from './row.ts';

const AWAIT_RESET = "Wait for the driver's own reset. If none has ended in five minutes, reboot.";

export const DRIVER_RESET_REASONS = {
  ApplicationFault: {
    ...NOTICE,
    faultClass: 'Workload',
    meaning: 'An application used an address that it had not mapped. That is no hardware fault.',
    nextStep: 'Look at the job that crashed. The GPU needs nothing.',
  },
  GpuHang: {
    ...UNKNOWN,
    meaning:
      'The GPU did not answer the driver in time. A job can cause that, and a reset ends it.',
    nextStep: 'Read the kernel log for the reset that follows, and for how it ends.',
  },
  DriverResetting: {
    ...UNKNOWN,
    meaning: 'The driver is resetting the GPU, together with the others of its hive.',
    nextStep: AWAIT_RESET,
  },
  ResetByDriver: {
    ...NOTICE,
    meaning: 'The driver has reset the GPU, or one of its queues. The work that ran there is lost.',
    nextStep: 'Start the job again. If other jobs cause resets too, drain the GPU and test it.',
  },
  UncorrectableError: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'Taint',
    meaning: 'The GPU has had an uncorrectable error, and the driver has not reset it since.',
    nextStep: AWAIT_RESET,
  },
  FatalGpuError: {
    health: 'Faulty',
    remedy: 'None',
    action: 'Observe',
    holdsInTraining: true,
    meaning: 'A GPU has had a fatal error, and the driver has not said which.',
    nextStep: AWAIT_RESET,
  },
  DriverResetDisabled: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'Taint',
    meaning: "The GPU needs a reset, and the driver's own is turned off.",
    nextStep: `${REBOOT} To let the driver reset GPUs, load it without gpu_recovery=0.`,
  },
  DriverResetFailed: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Taint',
    meaning: "The driver's own reset of the GPU has failed, or has not ended in five minutes.",
    nextStep: `${REBOOT} If it happens again, send the kernel log to the vendor.`,
  },
  CriticalTemperature: {
    health: 'Faulty',
    remedy: 'None',
    action: 'Taint',
    meaning: 'The GPU has passed its critical temperature, so the driver powers the node off.',
    nextStep: COOLING,
  },
} satisfies ReasonRows;
