// Some reasons' rows name NVIDIA's tools. These are their words for the GPUs of any other vendor.
import type { Reason } from './reasons.ts';
import { REBOOT } from './reasons/common-steps.ts';

const READ_LOG = "Read the driver's lines in the kernel log.";

export const GENERAL_WORDING: Partial<Record<Reason, { meaning?: string; nextStep?: string }>> = {
  ProbeHung: {
    meaning: "A read of the driver's files has not returned.",
    nextStep: `${READ_LOG} A driver that stays stuck needs a reboot.`,
  },
  DriverHung: {
    meaning: "No read of the driver's files has returned for minutes.",
    nextStep: `${READ_LOG} ${REBOOT}`,
  },
  ProbeFailed: {
    meaning: 'The driver gives no readings of the GPU.',
    nextStep: `${READ_LOG} During a reset, this ends by itself.`,
  },
  ReadingIncomplete: { nextStep: "Run `gpuwarden check` on the host, and read the agent's log." },
  DriverNotBound: {
    meaning: 'The GPU is not bound to its driver: not loaded yet, or passed through.',
    nextStep: "Load the GPU's driver, unless the GPU is meant for a virtual machine.",
  },
  KernelLogUnreadable: {
    meaning: "The kernel log cannot be read, so the driver's errors and resets are not detected.",
  },
  UnrecognisedDriverError: {
    nextStep: 'Read the lines around it, and run `gpuwarden check` on the host.',
  },
  UnrecognisedInput: { nextStep: 'Save the whole output of dmesg, and check that.' },
  PrepareBlocked: { nextStep: "Read the pod's Events, then fix its claim or the DRA plugin." },
  PrepareFailed: {
    nextStep: 'Restart the DRA plugin. Its log has the error. If that does not help, reboot.',
  },
  ActiveCheckFailed: {
    nextStep: 'Reboot the node and run the check again. If it still fails, have the GPU inspected.',
  },
};
