import type { SmiRow } from '../adapters/host/smi-row.ts';
import type { Observation } from '../model/finding.ts';
import { plainLine } from '../model/text.ts';
import { checkMemory, MEMORY_FLAGS, UNCORRECTED_COUNTS } from './memory.ts';
import { checkRecoveryAction, isRecoveryAction } from './recovery-action.ts';

const FLAGS = [
  ...MEMORY_FLAGS.map(([field]) => field),
  'reset_status.reset_required',
  'reset_status.drain_and_reset_recommended',
];

export const HEALTH_FIELDS = ['gpu_recovery_action', ...FLAGS, ...UNCORRECTED_COUNTS];

/** Everything that one row of nvidia-smi says about a GPU that answers. */
export function checkRow(row: SmiRow): Observation[] {
  return [...checkRecoveryAction(row), ...checkMemory(row), ...checkCompleteness(row)];
}

// A side reading that failed, such as the fan's, proves nothing. One of these could hide a fault.
function checkCompleteness(row: SmiRow): Observation[] {
  const incomplete = (message: string): Observation[] => [
    { check: 'visibility', reason: 'ReadingIncomplete', message: plainLine(message) },
  ];
  if (!HEALTH_FIELDS.some((field) => row.has(field))) {
    return incomplete(
      'No column shows health; query gpu_recovery_action, ecc.errors.uncorrected.volatile.total, ' +
        'remapped_rows.pending and remapped_rows.failure',
    );
  }
  const unreadable = HEALTH_FIELDS.find((field) => !isReadable(row, field));
  return unreadable ? incomplete(`${unreadable} reads "${row.text(unreadable)}"`) : [];
}

function isReadable(row: SmiRow, field: string): boolean {
  const cell = row.text(field);
  if (cell === undefined) return true;
  if (field === 'gpu_recovery_action') return isRecoveryAction(cell);
  return (FLAGS.includes(field) ? row.flag(field) : row.number(field)) !== undefined;
}
