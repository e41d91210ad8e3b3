import type { SmiRow } from '../vendors/nvidia/smi/row.ts';
import { observe, type Observation } from '../model/finding.ts';
import type { Reason } from '../model/reasons.ts';

export const MEMORY_FLAGS: [field: string, reason: Reason, message: string][] = [
  ['remapped_rows.pending', 'RemapPending', 'A row remapping is pending'],
  ['retired_pages.pending', 'RemapPending', 'A page retirement is pending'],
  ['ecc.channel_repair_pending', 'RemapPending', 'A memory channel repair is pending'],
  ['ecc.tpc_repair_pending', 'RemapPending', 'A TPC repair is pending'],
  ['ecc.unrepairable_memory', 'ServiceRequired', 'Part of the memory cannot be repaired'],
  ['remapped_rows.failure', 'RemapFailure', 'A row remapping has failed'],
  [
    'ecc.errors.uncorrected.aggregate.sram.thresholdExceeded',
    'SramThresholdExceeded',
    'Uncorrectable SRAM errors have passed the threshold',
  ],
];

// Lifetime counts never clear, so only those since the last reset say anything about now.
export const UNCORRECTED_COUNTS = ['total', 'dram', 'sram', 'sram.parity', 'sram.secded'].map(
  (place) => `ecc.errors.uncorrected.volatile.${place}`,
);

const CORRECTED_ERROR_LIMIT = 20_000_000;
/** The driver can retire 64. */
const RETIRED_PAGE_LIMIT = 60;

/** ECC, row remapping and page retirement. */
export function checkMemory(row: SmiRow): Observation[] {
  const observations = MEMORY_FLAGS.filter(([field]) => row.flag(field)).map(
    ([field, reason, message]) => observe('memory', reason, message, `${field}: Yes`),
  );
  // The count itself is a metric. Here it would cause a status write for every error.
  const counter = UNCORRECTED_COUNTS.find((field) => (row.number(field) ?? 0) > 0);
  if (counter) {
    const message = 'Memory has had uncorrectable errors since the last reset';
    observations.push(observe('memory', 'UncorrectableEcc', message, `${counter} is above 0`));
  }
  return [...observations, ...checkWear(row)];
}

function checkWear(row: SmiRow): Observation[] {
  const count = (field: string) => row.number(field) ?? 0;
  const worn = (message: string) => [observe('memory', 'MemoryWear', message)];
  const retired =
    count('retired_pages.single_bit_ecc.count') + count('retired_pages.double_bit.count');
  if (retired >= RETIRED_PAGE_LIMIT)
    return worn(`${RETIRED_PAGE_LIMIT} or more memory pages have been retired`);
  const corrected = ['total', 'dram'].map((place) =>
    count(`ecc.errors.corrected.volatile.${place}`),
  );
  if (Math.max(...corrected) < CORRECTED_ERROR_LIMIT) return [];
  return worn('Memory has had 20 million or more corrected errors since the last reset');
}
