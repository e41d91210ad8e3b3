import type { SmiRow } from '../vendors/nvidia/smi/row.ts';
import { observe, type Observation } from '../model/finding.ts';
import type { Expectations } from '../model/settings/definitions.ts';

const wordFor = (isEnabled: boolean) => (isEnabled ? 'enabled' : 'disabled');

/** A GPU that has no MIG reads N/A, and is not judged. */
export function checkMigMode(row: SmiRow, { expectedMigMode }: Expectations): Observation[] {
  const current = row.flag('mig.mode.current');
  if (current === undefined) return [];
  const mismatch = (wish: string) => [
    observe('mig', 'MigModeMismatch', `MIG is ${wordFor(current)}, and ${wish}`),
  ];
  if (row.flag('mig.mode.pending') === !current)
    return mismatch(`waits for a reset to be ${wordFor(!current)}`);
  const isAsExpected = !expectedMigMode || expectedMigMode === wordFor(current);
  return isAsExpected ? [] : mismatch(`should be ${expectedMigMode}`);
}
