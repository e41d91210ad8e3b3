// When a node or a GPU that keeps failing is a lemon.
import { duration, wholeNumber } from './value-types.ts';

// The defaults are the rule that bench/lemons chooses.
// Together, the two durations reach no further back than incidents are kept.
export const LEMON_SETTINGS = {
  lemonFaults: {
    type: wholeNumber(2, 20),
    fallback: '2',
    help: 'Hardware faults of any cause within one window that make a node or a GPU a lemon',
  },
  lemonWindow: { type: duration('1d', '60d'), fallback: '60d', help: 'The length of that window' },
  lemonDuration: {
    type: duration('1s', '30d'),
    fallback: '14d',
    help: 'How long it stays a lemon after the last of those faults has ended',
  },
} as const;
