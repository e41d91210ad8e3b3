import { finding, gpuCheck } from '../check.ts';

const SUSPECT_SENSORS = 3;

export const readability = gpuCheck({
  name: 'readability',
  group: 'visibility',
  reads: 'Which values could not be read',
  needs: ['readErrors'],
  reasons: ['ReadingIncomplete', 'SensorUnreadable'],
  // One sensor that failed proves nothing. Several, or one value that shows health, could hide a fault.
  evaluate({ readErrors: { ofHealth, ofSensors } }) {
    if (ofHealth)
      return [finding('ReadingIncomplete', `${ofHealth.field} reads "${ofHealth.text}"`)];
    if (ofSensors.length >= SUSPECT_SENSORS) {
      const fields = ofSensors.map(({ field }) => field);
      return [finding('ReadingIncomplete', `${fields.join(', ')} cannot be read`)];
    }
    const unexplained = ofSensors.filter(({ hasCause }) => !hasCause).map(({ field }) => field);
    const message = `${unexplained.join(' and ')} cannot be read, for an unknown cause`;
    return unexplained.length > 0 ? [finding('SensorUnreadable', message)] : [];
  },
});
