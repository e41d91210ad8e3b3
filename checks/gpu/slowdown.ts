import type { SlowdownCause } from '../../model/readings.ts';
import type { Reason } from '../../model/reasons.ts';
import { finding, gpuCheck } from '../check.ts';

// Idling, application clocks and the power cap lower the clocks too, and are normal.
const MESSAGES: Record<SlowdownCause, string> = {
  hw_thermal_slowdown: 'Heat has cut the clocks by half or more',
  sw_thermal_slowdown: 'The driver lowers the clocks to keep the GPU cool',
  hw_power_brake_slowdown: 'The power brake has cut the clocks by half or more',
  hw_slowdown: 'A hardware slowdown has cut the clocks by half or more',
};

export const slowdown = gpuCheck({
  name: 'slowdown',
  reads: 'What keeps the clocks down',
  needs: ['slowdowns'],
  reasons: ['ClockSlowdown', 'ThermalSlowdown'],
  mustLast: 'state',
  evaluate({ slowdowns }) {
    const firstOf = (reason: Reason, causes: SlowdownCause[]) => {
      const cause = causes.find((cause) => slowdowns[cause]?.value);
      return cause ? [finding(reason, MESSAGES[cause], `${slowdowns[cause]?.field}: Active`)] : [];
    };
    // The hardware sets its general bit along with the thermal one.
    const general: SlowdownCause[] = slowdowns.hw_thermal_slowdown?.value ? [] : ['hw_slowdown'];
    return [
      ...firstOf('ThermalSlowdown', ['hw_thermal_slowdown', 'sw_thermal_slowdown']),
      ...firstOf('ClockSlowdown', ['hw_power_brake_slowdown', ...general]),
    ];
  },
});
