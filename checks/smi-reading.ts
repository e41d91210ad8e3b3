import type { SmiRow } from '../vendors/nvidia/smi/row.ts';
import { observe, type Observation } from '../model/finding.ts';
import type { Reason } from '../model/reasons.ts';
import type { Expectations } from '../model/settings/definitions.ts';
import { CHANNEL_REPAIR_XID } from '../model/xid-catalog.ts';
import { checkInforom } from './inforom.ts';
import { checkLicence } from './licence.ts';
import { checkMemory, MEMORY_FLAGS, UNCORRECTED_COUNTS } from './memory.ts';
import { checkMigMode } from './mig.ts';
import { checkNvLinkFabric } from './nvlink.ts';
import { checkRecoveryAction, isRecoveryAction } from './recovery-action.ts';
import { checkSlowdown, checkTemperature } from './slowdown.ts';

const FLAGS = [
  ...MEMORY_FLAGS.map(([field]) => field),
  'reset_status.reset_required',
  'reset_status.drain_and_reset_recommended',
];
const SENSORS = ['fan.speed', 'temperature.gpu', 'pstate', 'power.draw', 'utilization.gpu'];
const FAILED_READ = /^\[?(ERR!|Unknown Error)\]?$/i;
const SUSPECT_SENSORS = 3;

/** A GPU that answers has got past these. */
export const FAILED_STARTS: Reason[] = ['InitFailed', 'BarUnassigned', 'WrongKernelModule'];

export const HEALTH_FIELDS = ['gpu_recovery_action', ...FLAGS, ...UNCORRECTED_COUNTS];

export const NO_HEALTH_FIELD = observe(
  'visibility',
  'ReadingIncomplete',
  'No value shows health; query gpu_recovery_action, ecc.errors.uncorrected.volatile.total, ' +
    'remapped_rows.pending and remapped_rows.failure',
);

export function showsHealth(row: SmiRow): boolean {
  return HEALTH_FIELDS.some((field) => row.has(field));
}

/** What one row of nvidia-smi proves about a GPU that answers. */
export function checkRow(row: SmiRow): Observation[] {
  return [
    ...checkRecoveryAction(row),
    ...checkMemory(row),
    ...checkInforom(row),
    ...checkReadability(row),
  ];
}

/** What it shows that can pass by itself, and so counts on a live host only if it lasts. */
export function checkPassingStates(row: SmiRow, expectations: Expectations): Observation[] {
  return [
    ...checkSlowdown(row),
    ...checkTemperature(row, expectations),
    ...checkNvLinkFabric(row),
    ...checkMigMode(row, expectations),
    ...checkLicence(row),
  ];
}

/** Whether a row shows that what the kernel logged before it is over. */
export function disproves(row: SmiRow, { reason, xid }: Observation): boolean {
  if (xid === CHANNEL_REPAIR_XID) return row.flag('ecc.channel_repair_pending') === false;
  if (reason === 'RemapPending') return row.flag('remapped_rows.pending') === false;
  // The driver clears this one without logging that it has.
  if (reason === 'DrainP2P') return /^none$/i.test(row.text('gpu_recovery_action') ?? '');
  return FAILED_STARTS.includes(reason);
}

// One sensor that failed proves nothing. Several, or one value that shows health, could hide a fault.
function checkReadability(row: SmiRow): Observation[] {
  const incomplete = (message: string) => [observe('visibility', 'ReadingIncomplete', message)];
  const unreadable = HEALTH_FIELDS.find((field) => !isReadable(row, field));
  if (unreadable) return incomplete(`${unreadable} reads "${row.text(unreadable)}"`);

  const failed = SENSORS.filter((field) => FAILED_READ.test(row.text(field) ?? ''));
  if (failed.length >= SUSPECT_SENSORS) return incomplete(`${failed.join(', ')} cannot be read`);
  // The table does not say why a read failed, so the reader is told where to look.
  const unexplained = failed.filter((field) => row.text(field) === 'ERR!');
  const message = `${unexplained.join(' and ')} cannot be read, for an unknown cause`;
  return unexplained.length > 0 ? [observe('visibility', 'SensorUnreadable', message)] : [];
}

function isReadable(row: SmiRow, field: string): boolean {
  const cell = row.text(field);
  if (cell === undefined) return true;
  if (field === 'gpu_recovery_action') return isRecoveryAction(cell);
  return (FLAGS.includes(field) ? row.flag(field) : row.number(field)) !== undefined;
}
