import type { SmiRow } from '../adapters/host/smi-row.ts';
import type { Observation } from '../model/finding.ts';
import type { Reason } from '../model/reasons.ts';

export const MEMORY_FLAGS: [field: string, reason: Reason, message: string][] = [
  ['remapped_rows.pending', 'RemapPending', 'A row remapping is pending'],
  ['retired_pages.pending', 'RemapPending', 'A page retirement is pending'],
  ['remapped_rows.failure', 'RemapFailure', 'A row remapping has failed'],
  [
    'ecc.errors.uncorrected.aggregate.sram.thresholdExceeded',
    'SramThresholdExceeded',
    'Uncorrectable SRAM errors have passed the threshold',
  ],
];

// Lifetime counts never clear, so only those since the last reset say anything about now.
export const UNCORRECTED_COUNTS = ['total', 'dram', 'sram'].map(
  (place) => `ecc.errors.uncorrected.volatile.${place}`,
);

/** ECC, row remapping and page retirement. */
export function checkMemory(row: SmiRow): Observation[] {
  const observations = MEMORY_FLAGS.filter(([field]) => row.flag(field)).map(
    ([field, reason, message]): Observation => ({
      check: 'memory',
      reason,
      message,
      evidence: `${field}: Yes`,
    }),
  );
  // The count itself is a metric. Here it would cause a status write for every error.
  const counter = UNCORRECTED_COUNTS.find((field) => (row.number(field) ?? 0) > 0);
  if (counter) {
    observations.push({
      check: 'memory',
      reason: 'UncorrectableEcc',
      message: 'Memory has had uncorrectable errors since the last reset',
      evidence: `${counter} is above 0`,
    });
  }
  return observations;
}
