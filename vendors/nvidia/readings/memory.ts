import type { MemoryReading } from '../../../model/readings.ts';
import type { Topic } from './topic.ts';

export const MEMORY_FLAGS = {
  remapPending: 'remapped_rows.pending',
  retirementPending: 'retired_pages.pending',
  channelRepairPending: 'ecc.channel_repair_pending',
  tpcRepairPending: 'ecc.tpc_repair_pending',
  unrepairable: 'ecc.unrepairable_memory',
  remapFailed: 'remapped_rows.failure',
  sramThresholdExceeded: 'ecc.errors.uncorrected.aggregate.sram.thresholdExceeded',
};

/** A report has no total on newer GPUs, only its parts. */
export const UNCORRECTED_COUNTS = ['total', 'dram', 'sram', 'sram.parity', 'sram.secded'].map(
  (place) => `ecc.errors.uncorrected.volatile.${place}`,
);
const CORRECTED_COUNTS = ['total', 'dram'].map((place) => `ecc.errors.corrected.volatile.${place}`);
const RETIRED_PAGES = ['retired_pages.single_bit_ecc.count', 'retired_pages.double_bit.count'];

export const REMAP_FIELDS = [
  'remapped_rows.correctable',
  'remapped_rows.uncorrectable',
  MEMORY_FLAGS.remapPending,
  MEMORY_FLAGS.remapFailed,
];

export const memory: Topic<MemoryReading> = {
  query: [
    'ecc.errors.corrected.volatile.total',
    'ecc.errors.uncorrected.volatile.total',
    MEMORY_FLAGS.sramThresholdExceeded,
    MEMORY_FLAGS.retirementPending,
    ...RETIRED_PAGES,
    ...REMAP_FIELDS,
  ],
  report: [
    MEMORY_FLAGS.channelRepairPending,
    MEMORY_FLAGS.tpcRepairPending,
    MEMORY_FLAGS.unrepairable,
  ],
  section: 'ECC',
  read(row) {
    const flag = (field: string) => row.quoted(field, row.flag(field));
    const numbers = (fields: string[]) => fields.flatMap((field) => row.number(field) ?? []);
    const uncorrected = UNCORRECTED_COUNTS.flatMap(
      (field) => row.quoted(field, row.number(field)) ?? [],
    );
    const corrected = numbers(CORRECTED_COUNTS);
    return {
      remapPending: flag(MEMORY_FLAGS.remapPending),
      retirementPending: flag(MEMORY_FLAGS.retirementPending),
      channelRepairPending: flag(MEMORY_FLAGS.channelRepairPending),
      tpcRepairPending: flag(MEMORY_FLAGS.tpcRepairPending),
      unrepairable: flag(MEMORY_FLAGS.unrepairable),
      remapFailed: flag(MEMORY_FLAGS.remapFailed),
      sramThresholdExceeded: flag(MEMORY_FLAGS.sramThresholdExceeded),
      uncorrected: uncorrected.find(({ value }) => value > 0) ?? uncorrected[0],
      corrected: corrected.length > 0 ? Math.max(...corrected) : undefined,
      retiredPages: numbers(RETIRED_PAGES).reduce((sum, pages) => sum + pages, 0),
      remappedRows: {
        correctable: row.number('remapped_rows.correctable'),
        uncorrectable: row.number('remapped_rows.uncorrectable'),
      },
    };
  },
};
