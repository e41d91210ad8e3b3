// Active checks and custom checks.
import { NOTICE, UNKNOWN, type ReasonRows } from './row.ts';

export const TEST_REASONS = {
  ActiveCheckFailed: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'Taint',
    meaning: 'The GPU has failed an active check.',
    nextStep: 'Reset the idle GPU and run the check again. If it still fails, have it inspected.',
  },
  NodeTestFailed: {
    health: 'Faulty',
    remedy: 'None',
    action: 'Taint',
    meaning: 'The node has failed an active check of all its GPUs together. All its GPUs are held.',
    nextStep: "Read the check's output, inspect the links that it names, and run it again.",
  },
  DiagnosticError: {
    ...UNKNOWN,
    meaning:
      'A saved `dcgmi diag` could not run, or failed without showing a fault of the hardware.',
    nextStep: 'Fix the problem that the message describes, and run the diagnostic again.',
  },
  HardwareCheckFailed: {
    health: 'Faulty',
    remedy: 'None',
    action: 'Taint',
    meaning: 'A custom check found a hardware fault. Only a person can end the hold.',
    nextStep: 'Repair the fault that the check reports, then run `gpuwarden undrain UUID`.',
  },
  WorkloadCheckFailed: {
    health: 'Healthy',
    remedy: 'None',
    action: 'Taint',
    faultClass: 'Workload',
    meaning: 'A custom check found a problem that a workload caused.',
    nextStep: 'Fix the problem that the check reports. The hold ends when the check passes.',
  },
  CustomCheckError: {
    ...NOTICE,
    meaning: 'A custom check could not run, timed out or gave no verdict.',
    nextStep: "Run the check's command by hand, and fix it.",
  },
} satisfies ReasonRows;
