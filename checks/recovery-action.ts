import type { SmiRow } from '../adapters/host/smi-row.ts';
import { observe, type Observation } from '../model/finding.ts';
import type { Reason } from '../model/reasons.ts';

// nvidia-smi and Xid 154 word the same actions differently.
const REASON_BY_ACTION: [RegExp, Reason][] = [
  [/^drain and reset$/i, 'DrainAndReset'],
  [/^((gpu )?reset( required)?|drain p2p)$/i, 'ResetRequired'],
  [/^(node )?reboot( required)?$/i, 'RebootRequired'],
];

export function reasonForRecoveryAction(action: string): Reason | undefined {
  if (/^none$/i.test(action)) return undefined;
  return REASON_BY_ACTION.find(([pattern]) => pattern.test(action))?.[1] ?? 'UnknownRecoveryAction';
}

export function isRecoveryAction(cell: string): boolean {
  return /^[a-z][a-z0-9 ]*$/i.test(cell) && !/error|permissions|requires reset|is lost/i.test(cell);
}

/** The driver's own verdict on a GPU, in its current and its older forms. */
export function checkRecoveryAction(row: SmiRow): Observation[] {
  const found = (reason: Reason, message: string, field: string) => [
    observe('recovery-action', reason, message, `${field}: ${row.text(field)}`),
  ];

  const action = row.text('gpu_recovery_action');
  const reason = action && isRecoveryAction(action) ? reasonForRecoveryAction(action) : undefined;
  const recommendation = reason
    ? found(reason, `The driver's recovery action is "${action}"`, 'gpu_recovery_action')
    : [];
  if (reason === 'ResetRequired' || reason === 'RebootRequired') return recommendation;

  const olderFlag = 'reset_status.reset_required';
  const resetField = row.flag(olderFlag) ? olderFlag : row.fieldSaying(/GPU requires reset/i);
  if (resetField)
    return found('ResetRequired', 'The driver says that the GPU requires a reset', resetField);

  const drainFlag = 'reset_status.drain_and_reset_recommended';
  if (row.flag(drainFlag))
    return found('DrainAndReset', 'The driver recommends a drain and a reset', drainFlag);
  return recommendation;
}
