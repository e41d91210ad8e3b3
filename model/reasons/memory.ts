// The GPU's memory and its infoROM.
import { RESET_WHEN_IDLE, RETURN } from './common-steps.ts';
import { DEGRADED, type ReasonRows } from './row.ts';

export const MEMORY_REASONS = {
  MemoryWear: {
    ...DEGRADED,
    meaning: 'Memory has had a huge number of corrected errors or retired pages.',
    nextStep: 'Plan a replacement. The GPU still computes correctly.',
  },
  RemapPending: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'Taint',
    meaning: 'A memory row or page is bad. It is taken out of use at the next reset.',
    nextStep: RESET_WHEN_IDLE,
  },
  UncorrectableEcc: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'Taint',
    meaning: 'Memory has had an uncorrectable error since the last reset.',
    nextStep: RESET_WHEN_IDLE,
  },
  RemapFailure: {
    health: 'Faulty',
    remedy: 'Replace',
    action: 'Drain',
    meaning: 'A bad memory row could not be remapped.',
    nextStep: RETURN,
  },
  SramThresholdExceeded: {
    health: 'Faulty',
    remedy: 'Replace',
    action: 'Drain',
    meaning: 'SRAM errors have passed the threshold for a return to the vendor.',
    nextStep: RETURN,
  },
  InforomCorrupt: {
    health: 'Faulty',
    remedy: 'Replace',
    action: 'Taint',
    meaning: "The GPU's infoROM is corrupt.",
    nextStep: RETURN,
  },
} satisfies ReasonRows;
