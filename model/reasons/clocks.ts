// Heat, power and clocks.
import { COOLING } from './common-steps.ts';
import { DEGRADED, type ReasonRows } from './row.ts';

export const CLOCK_REASONS = {
  ClockSlowdown: {
    ...DEGRADED,
    meaning: 'A hardware slowdown or the power brake keeps the clocks down.',
    nextStep: 'Check the power supplies and cables. On many GPUs at once, suspect the chassis.',
  },
  ThermalSlowdown: {
    ...DEGRADED,
    meaning: 'Heat keeps the clocks down.',
    nextStep: COOLING,
  },
  HighTemperature: {
    ...DEGRADED,
    meaning: 'The GPU is at or above its highest operating temperature.',
    nextStep: COOLING,
  },
} satisfies ReasonRows;
