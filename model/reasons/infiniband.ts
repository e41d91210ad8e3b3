// The node's InfiniBand ports.
import { DEGRADED, type ReasonRows } from './row.ts';

const PORT = "Check the port's cable, transceiver and switch port.";

export const INFINIBAND_REASONS = {
  InfinibandPortDown: {
    ...DEGRADED,
    meaning: 'An InfiniBand port that should be active is not.',
    nextStep: `${PORT} If it is unplugged on purpose, set expectedInfinibandPorts.`,
  },
  InfinibandPortSlow: {
    ...DEGRADED,
    meaning: 'An InfiniBand port runs at a lower rate than it did.',
    nextStep: PORT,
  },
  InfinibandPortFlapping: {
    ...DEGRADED,
    meaning: 'An InfiniBand port keeps losing its link.',
    nextStep: PORT,
  },
} satisfies ReasonRows;
