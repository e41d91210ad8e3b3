// The GPU's PCIe link.
import { REBOOT } from './common-steps.ts';
import { DEGRADED, type ReasonRows } from './row.ts';

const PCIE_PATH = 'When the node is next down, check the seating, riser and cable of the GPU.';

export const PCIE_REASONS = {
  PcieLinkNarrow: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'The PCIe link has fewer lanes than it had, or than are expected.',
    nextStep: `${PCIE_PATH} If it is wired that way, set expectedPcieWidth.`,
  },
  PcieLinkSlow: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'Under load, the PCIe link is slower than it was, or than is expected.',
    nextStep: `${PCIE_PATH} If it is wired that way, set expectedPcieGeneration.`,
  },
  PcieErrors: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: "The PCIe link's error counters are growing.",
    nextStep: PCIE_PATH,
  },
  PcieReplays: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'The PCIe link has to send many packets again, because its signal is poor.',
    nextStep: PCIE_PATH,
  },
  PcieFatalError: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Taint',
    meaning: 'The PCIe link had a fatal error, from which the driver cannot recover.',
    nextStep: `${REBOOT} If it happens again, check the seating, riser and cable of the GPU.`,
  },
  PcieRecoveryFailed: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Observe',
    holdsInTraining: true,
    meaning: 'The kernel could not recover from a non-fatal PCIe error. The GPU may still work.',
    nextStep: `Run \`nvidia-smi -q\`. If the GPU does not answer, reboot the node. ${PCIE_PATH}`,
  },
  BarUnassigned: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Taint',
    meaning: 'The firmware or the kernel gave the GPU no address space for one of its BARs.',
    nextStep:
      'Turn on Above 4G Decoding in the firmware, or give the virtual machine a larger 64-bit MMIO window, or boot with pci=realloc. Then reboot.',
  },
} satisfies ReasonRows;
