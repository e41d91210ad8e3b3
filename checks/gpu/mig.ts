import { finding, gpuCheck } from '../check.ts';

const wordFor = (isEnabled: boolean) => (isEnabled ? 'enabled' : 'disabled');

export const mig = gpuCheck({
  name: 'mig',
  reads: 'The current and the pending MIG mode, of a GPU that has one',
  needs: ['mig'],
  reasons: ['MigModeMismatch'],
  mustLast: 'state',
  evaluate({ mig: { isEnabled, isEnabledAfterReset } }, { settings: { expectedMigMode } }) {
    if (isEnabled === undefined) return [];
    const mismatch = (wish: string) => [
      finding('MigModeMismatch', `MIG is ${wordFor(isEnabled)}, and ${wish}`),
    ];
    if (isEnabledAfterReset === !isEnabled)
      return mismatch(`waits for a reset to be ${wordFor(!isEnabled)}`);
    const isAsExpected = !expectedMigMode || expectedMigMode === wordFor(isEnabled);
    return isAsExpected ? [] : mismatch(`should be ${expectedMigMode}`);
  },
});
