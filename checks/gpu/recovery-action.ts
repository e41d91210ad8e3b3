import { quote, type RecoveryAction } from '../../model/readings.ts';
import type { Reason } from '../../model/reasons.ts';
import { finding, gpuCheck } from '../check.ts';

export const REASON_FOR_RECOVERY: Record<RecoveryAction, Reason | undefined> = {
  None: undefined,
  Reset: 'ResetRequired',
  Reboot: 'RebootRequired',
  DrainP2P: 'DrainP2P',
  DrainAndReset: 'DrainAndReset',
  Other: 'UnknownRecoveryAction',
};

export const recoveryAction = gpuCheck({
  name: 'recovery-action',
  reads: 'The recovery that the driver itself asks for',
  needs: ['recovery'],
  reasons: [
    'ResetRequired',
    'RebootRequired',
    'DrainAndReset',
    'DrainP2P',
    'UnknownRecoveryAction',
  ],
  evaluate({ recovery: { action, resetRequired, drainAndResetRecommended } }, { previous }) {
    const reason = action && REASON_FOR_RECOVERY[action.value];
    const asked =
      reason && finding(reason, `The driver's recovery action is "${action.text}"`, quote(action));
    if (asked?.reason === 'ResetRequired') return [asked];
    if (asked?.reason === 'RebootRequired') {
      // The other GPUs may have been read just before the driver asked for their reboot too.
      const isNew = previous?.every((known) => known.reason !== 'RebootRequired');
      return [isNew ? { ...asked, provisional: true } : asked];
    }

    if (resetRequired?.value) {
      const message = 'The driver says that the GPU requires a reset';
      return [finding('ResetRequired', message, quote(resetRequired))];
    }
    if (drainAndResetRecommended?.value) {
      const message = 'The driver recommends a drain and a reset';
      return [finding('DrainAndReset', message, quote(drainAndResetRecommended))];
    }
    return asked ? [asked] : [];
  },
});
