import type { RecoveryAction } from '../../model/readings.ts';

/** By number, which is fixed. The names differ between nvidia-smi, Xid 154 and driver releases. */
const ACTIONS: [names: RegExp, action: RecoveryAction][] = [
  [/^none$/, 'None'],
  [/^(reset|pf flr)$/, 'Reset'],
  [/^((node|os) )?reboot$/, 'Reboot'],
  [/^drain p2p$/, 'DrainP2P'],
  [/^drain and reset$/, 'DrainAndReset'],
  [/^recover imex domain$/, 'Other'],
  [/^bus reset$/, 'Reset'],
  [/^system reboot$/, 'Reboot'],
];

/** Takes the action's name or its number. */
export function recoveryActionOf(text: string): RecoveryAction {
  const name = text
    .toLowerCase()
    .replaceAll('_', ' ')
    .replace(/^(nvml gpu recovery action )?(gpu )?| required$/g, '');
  const known = /^(0x[0-9a-f]+|\d+)$/.test(name)
    ? ACTIONS[Number(name)]
    : ACTIONS.find(([names]) => names.test(name));
  return known?.[1] ?? 'Other';
}

/** False for an error message in its place. */
export function isRecoveryAction(cell: string): boolean {
  return /^\w[\w ]*$/.test(cell) && !/error|permissions|requires reset|is lost/i.test(cell);
}
