// The node's InfiniBand and RoCE ports, and their adapters.
import { DEGRADED, type ReasonRows } from './row.ts';

const PORT = "Check the port's cable, transceiver and switch port.";
const PCIE_PATH = 'When the node is next down, check the seating and riser of the adapter.';

export const INFINIBAND_REASONS = {
  InfinibandPortDown: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'An InfiniBand port that should be active is not.',
    nextStep: `${PORT} If it is unplugged on purpose, set expectedInfinibandPorts.`,
  },
  InfinibandPortSlow: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'An InfiniBand port runs at a lower rate than it did.',
    nextStep: PORT,
  },
  InfinibandPortFlapping: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'An InfiniBand port keeps losing its link.',
    nextStep: PORT,
  },
  InfinibandPortNotUp: {
    ...DEGRADED,
    meaning: 'An InfiniBand port seems to have a cable, but has not been seen active.',
    nextStep:
      'In the state INIT, check the subnet manager with `sminfo`. Else check the cable. If the port is unused, set expectedInfinibandPorts.',
  },
  RocePortDown: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'A RoCE port that should be active is not.',
    nextStep: `${PORT} If it is unplugged on purpose, set expectedRocePorts.`,
  },
  RocePortSlow: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'A RoCE port runs at a lower rate than it did.',
    nextStep: PORT,
  },
  RocePortFlapping: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'A RoCE port keeps losing its link.',
    nextStep: PORT,
  },
  RoceGidMissing: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'An active RoCE port has no RoCE v2 GID that other nodes can reach.',
    nextStep:
      "Give the port's network interface its IP address again, and check with `show_gids`. If it needs none, set expectedRocePorts.",
  },
  NetworkPortErrors: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'An InfiniBand or RoCE port counts more and more errors on its cable.',
    nextStep: PORT,
  },
  NetworkAdapterLost: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Observe',
    holdsInTraining: true,
    meaning: 'An InfiniBand or RoCE adapter has left the PCI bus, or does not answer.',
    nextStep:
      'Drain the node and power it off and on. If the adapter stays away, reseat or replace it. If it is out on purpose, set expectedInfinibandPorts or expectedRocePorts.',
  },
  NetworkPcieNarrow: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: "An adapter's PCIe link has fewer lanes than it had, or than like adapters have.",
    nextStep: PCIE_PATH,
  },
  NetworkPcieSlow: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: "An adapter's PCIe link is slower than it was, or than those of like adapters.",
    nextStep: PCIE_PATH,
  },
  NetworkPcieErrors: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: "The error counters of an adapter's PCIe link are growing.",
    nextStep: PCIE_PATH,
  },
} satisfies ReasonRows;
