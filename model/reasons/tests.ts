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
    meaning: 'The node has failed an active check of all its GPUs together. Holds each of them.',
    nextStep: "Read the check's output, inspect the links that it names, and run it again.",
  },
  DiagnosticError: {
    ...UNKNOWN,
    meaning:
      'A saved `dcgmi diag` could not run, or failed without showing a fault of the hardware.',
    nextStep: 'Mend what the message names, and run the diagnostic again.',
  },
  HardwareCheckFailed: {
    health: 'Faulty',
    remedy: 'None',
    action: 'Taint',
    meaning: 'A custom check found a hardware fault. The hold waits for a person.',
    nextStep: 'Repair what the check names, then release the GPU.',
  },
  WorkloadCheckFailed: {
    health: 'Healthy',
    remedy: 'None',
    action: 'Taint',
    faultClass: 'Workload',
    meaning: 'A custom check found something that a workload caused.',
    nextStep: 'Clear up what the check names. It ends once the check passes.',
  },
  CustomCheckError: {
    ...NOTICE,
    meaning: 'A custom check could not run, timed out or gave no verdict.',
    nextStep: "Run the check's command by hand, and mend it.",
  },
} satisfies ReasonRows;
