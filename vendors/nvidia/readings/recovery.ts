import type { RecoveryReading } from '../../../model/readings.ts';
import { isRecoveryAction, recoveryActionOf } from '../recovery-actions.ts';
import type { Topic } from './topic.ts';

export const ACTION_FIELD = 'gpu_recovery_action';
const RESET_FLAG = 'reset_status.reset_required';
const DRAIN_FLAG = 'reset_status.drain_and_reset_recommended';
export const RECOVERY_FLAGS = [RESET_FLAG, DRAIN_FLAG];

export const recovery: Topic<RecoveryReading> = {
  query: [ACTION_FIELD, ...RECOVERY_FLAGS],
  read(row) {
    const action = row.text(ACTION_FIELD) ?? '';
    // The driver can also say so in place of any value.
    const resetField = row.flag(RESET_FLAG) ? RESET_FLAG : row.fieldSaying(/GPU requires reset/i);
    return {
      action: isRecoveryAction(action)
        ? row.quoted(ACTION_FIELD, recoveryActionOf(action))
        : undefined,
      resetRequired: resetField
        ? row.quoted(resetField, true)
        : row.quoted(RESET_FLAG, row.flag(RESET_FLAG)),
      drainAndResetRecommended: row.quoted(DRAIN_FLAG, row.flag(DRAIN_FLAG)),
    };
  },
};
