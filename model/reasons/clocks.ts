// Heat, power and clocks.
import { COOLING } from './common-steps.ts';
import { DEGRADED, type ReasonRows } from './row.ts';

export const CLOCK_REASONS = {
  ClockSlowdown: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'A hardware slowdown or the power brake lowers the clock speed.',
    nextStep:
      'Check the power supplies and cables. If many GPUs have this at once, check the chassis.',
  },
  ThermalSlowdown: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'Heat lowers the clock speed.',
    nextStep: COOLING,
  },
  Straggler: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: "The GPU is slower than its job's other GPUs, and the whole job may wait for it.",
    nextStep:
      "Fix the cause, if the message names one. If the GPU is slow under another job too, check its cooling and power, and run an active check. If not, the job's load is uneven.",
  },
  HighTemperature: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'The GPU is at or above its highest operating temperature.',
    nextStep: COOLING,
  },
} satisfies ReasonRows;
