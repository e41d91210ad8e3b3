import type { ReadErrors } from '../../../model/readings.ts';
import { isRecoveryAction } from '../recovery-actions.ts';
import type { SmiRow } from '../smi/row.ts';
import { MEMORY_FLAGS, UNCORRECTED_COUNTS } from './memory.ts';
import { ACTION_FIELD, RECOVERY_FLAGS } from './recovery.ts';
import type { Topic } from './topic.ts';

const FLAGS = [...Object.values(MEMORY_FLAGS), ...RECOVERY_FLAGS];
export const HEALTH_FIELDS = [ACTION_FIELD, ...FLAGS, ...UNCORRECTED_COUNTS];

const SENSORS = ['fan.speed', 'temperature.gpu', 'pstate', 'power.draw', 'utilization.gpu'];
const FAILED_READ = /^\[?(ERR!|Unknown Error)\]?$/i;

export const readErrors: Topic<ReadErrors> = {
  query: SENSORS,
  read(row) {
    const unreadable = HEALTH_FIELDS.find((field) => !isReadable(row, field));
    const failed = SENSORS.filter((field) => FAILED_READ.test(row.text(field) ?? ''));
    return {
      ofHealth: unreadable ? { field: unreadable, text: row.text(unreadable) ?? '' } : undefined,
      // The table prints ERR! whatever the cause.
      ofSensors: failed.map((field) => ({ field, hasCause: row.text(field) !== 'ERR!' })),
    };
  },
};

function isReadable(row: SmiRow, field: string): boolean {
  const cell = row.text(field);
  if (cell === undefined) return true;
  if (field === ACTION_FIELD) return isRecoveryAction(cell);
  return (FLAGS.includes(field) ? row.flag(field) : row.number(field)) !== undefined;
}
