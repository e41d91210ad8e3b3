import { customChecks } from './custom-checks.ts';
import { duration, oneOf, wholeNumber } from './value-types.ts';

/** What a healthy node looks like. */
export const EXPECTATION_SETTINGS = {
  expectedGpus: { type: wholeNumber(0, 1024), help: 'GPUs that the node should have' },
  expectedPcieWidth: {
    type: wholeNumber(0, 32),
    help: 'PCIe lanes that each GPU should have, instead of comparing it with its own history',
  },
  expectedPcieGeneration: {
    type: wholeNumber(0, 8),
    help: 'The PCIe generation that each GPU should reach under load, instead of comparing it with its own history',
  },
  expectedNvlinks: {
    type: wholeNumber(0, 256),
    help: 'Active NVLinks that each GPU should have, instead of comparing it with its own history and similar GPUs',
  },
  expectedInfinibandPorts: {
    type: wholeNumber(0, 256),
    help: 'Active InfiniBand ports that the node should have, in place of those seen active',
  },
  expectedRocePorts: {
    type: wholeNumber(0, 256),
    help: 'Active Ethernet ports with an RDMA device that the node should have, in place of those seen in use',
  },
  expectedMigMode: {
    type: oneOf('enabled', 'disabled'),
    help: 'The MIG mode that each GPU should be in',
  },
  maxTemperature: {
    type: wholeNumber(1, 150),
    help: "The core temperature in °C from which a GPU is too hot, in addition to the GPU's own limit",
  },
  customChecks: {
    type: customChecks,
    fallback: '[]',
    help: 'Your own commands that check a node or a GPU',
  },
} as const;

/** How an agent tells a brief state from a persistent one. */
export const TREND_SETTINGS = {
  degradedGrace: {
    type: duration(),
    fallback: '30s',
    help: 'How long a slowdown, or a poor state of a link, a fan, a power supply or the NVLink fabric, must last to count',
  },
  errorWindow: {
    type: duration('1s', '1d'),
    fallback: '10m',
    help: 'The time over which the growth of GPU, PCIe, InfiniBand and RoCE error counters is judged',
  },
  pcieErrorLimit: {
    type: wholeNumber(1),
    fallback: '100',
    help: 'Correctable PCIe errors within that time that degrade a GPU or a network adapter',
  },
  linkCheckInterval: {
    type: duration('50ms'),
    fallback: '30s',
    help: 'Time between readings of NVLinks, InfiniBand and RoCE ports, hwmon, and what only nvidia-smi -q shows. The BMC is read a quarter as often',
  },
  driverUpgradeTimeout: {
    type: duration('1s'),
    fallback: '1h',
    help: "How long the GPU Operator's driver upgrade or MIG change may take on a node before it is reported",
  },
} as const;
