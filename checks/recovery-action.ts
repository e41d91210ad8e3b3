import type { SmiRow } from '../vendors/nvidia/smi/row.ts';
import { observe, type Observation } from '../model/finding.ts';
import type { Reason } from '../model/reasons.ts';

/** By number, which is fixed. The names differ between nvidia-smi, Xid 154 and driver releases. */
const ACTIONS: [names: RegExp, reason: Reason | undefined][] = [
  [/^none$/, undefined],
  [/^(reset|pf flr)$/, 'ResetRequired'],
  [/^((node|os) )?reboot$/, 'RebootRequired'],
  [/^drain p2p$/, 'DrainP2P'],
  [/^drain and reset$/, 'DrainAndReset'],
  [/^recover imex domain$/, 'UnknownRecoveryAction'],
  [/^bus reset$/, 'ResetRequired'],
  [/^system reboot$/, 'RebootRequired'],
];

/** Takes the action's name or its number. Nothing if the GPU needs no recovery. */
export function reasonForRecoveryAction(action: string): Reason | undefined {
  const name = action
    .toLowerCase()
    .replaceAll('_', ' ')
    .replace(/^(nvml gpu recovery action )?(gpu )?| required$/g, '');
  const known = /^(0x[0-9a-f]+|\d+)$/.test(name)
    ? ACTIONS[Number(name)]
    : ACTIONS.find(([names]) => names.test(name));
  return known ? known[1] : 'UnknownRecoveryAction';
}

export function isRecoveryAction(cell: string): boolean {
  return /^\w[\w ]*$/.test(cell) && !/error|permissions|requires reset|is lost/i.test(cell);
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
