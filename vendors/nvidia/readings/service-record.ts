import { plainLine } from '../../../model/text.ts';
import { SmiRow } from '../smi/row.ts';
import type { Topic } from './topic.ts';

const FIELDS = [
  'serial',
  'vbios_version',
  'driver_version',
  'kmd_version',
  'ecc.errors.corrected.volatile.total',
  'ecc.errors.uncorrected.volatile.total',
  'ecc.errors.corrected.aggregate.total',
  'ecc.errors.uncorrected.aggregate.total',
  'ecc.errors.uncorrected.aggregate.sram.thresholdExceeded',
  'remapped_rows.correctable',
  'remapped_rows.uncorrectable',
  'remapped_rows.pending',
  'remapped_rows.failure',
  'retired_pages.single_bit_ecc.count',
  'retired_pages.double_bit.count',
  'retired_pages.pending',
  'gpu_recovery_action',
];

export function serialIn(record: Record<string, string>): string | undefined {
  return new SmiRow(Object.keys(record), Object.values(record)).serial;
}

export const serviceRecord: Topic<Record<string, string>> = {
  query: FIELDS,
  read: (row) =>
    Object.fromEntries(
      FIELDS.flatMap((field) => {
        const cell = row.text(field);
        return cell === undefined ? [] : [[field, plainLine(cell, 100)]];
      }),
    ),
};
