// The driver's installation and modes.
import { REBOOT } from './common-steps.ts';
import { DEGRADED, NOTICE, UNKNOWN, type ReasonRows } from './row.ts';

export const DRIVER_REASONS = {
  DriverHung: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Taint',
    meaning: 'No call of nvidia-smi has returned for minutes, so new work cannot start either.',
    nextStep: `Look for Xid 119 or 120 in the kernel log. ${REBOOT}`,
  },
  WrongKernelModule: {
    health: 'Faulty',
    remedy: 'None',
    action: 'Taint',
    meaning: "The driver's kernel modules are of the wrong type or version for this GPU.",
    nextStep:
      'Install a driver that supports this GPU: the open kernel modules for Blackwell and later, the proprietary ones before Turing. A reboot alone will not help.',
  },
  DriverMismatch: {
    health: 'Degraded',
    remedy: 'Reboot',
    action: 'Observe',
    holdsInTraining: true,
    meaning:
      "The driver's libraries and its kernel module have different versions. Running work continues.",
    nextStep:
      'Reboot when running work has finished, or install the libraries that match the loaded module.',
  },
  LibraryMismatch: {
    ...NOTICE,
    meaning: 'The driver refused a process whose libraries have a different version.',
    nextStep:
      'If nvidia-smi works on the host, look for a container that brings its own driver libraries.',
  },
  DriverNotBound: {
    ...UNKNOWN,
    meaning: 'The GPU is not bound to the NVIDIA driver: not loaded yet, or passed through.',
    nextStep: 'Load the NVIDIA driver, unless the GPU is meant for a virtual machine.',
  },
  DriverNotLoaded: {
    ...UNKNOWN,
    meaning: "The driver's kernel module found no GPU that it could use, and did not load.",
    nextStep:
      'Run `lspci -k -d 10de:`. If nouveau or vfio-pci has the GPUs and should not, unload it, and load the NVIDIA driver again.',
  },
  DriverUpgrade: {
    ...UNKNOWN,
    meaning:
      'The GPU Operator is upgrading the driver or changing MIG. gpuwarden does not use the driver until that ends.',
    nextStep: 'Wait for the upgrade to finish.',
  },
  DriverUpgradeOverrun: {
    ...UNKNOWN,
    meaning: "The GPU Operator's driver upgrade or MIG change has failed, or is taking too long.",
    nextStep: "Read the logs of the GPU Operator, and of the node's driver pod.",
  },
  MigModeMismatch: {
    ...DEGRADED,
    meaning: 'The MIG mode is not the one that was asked for.',
    nextStep: 'Set the mode with nvidia-smi -mig, then reset the idle GPU to apply it.',
  },
  VgpuUnlicensed: {
    health: 'Faulty',
    remedy: 'None',
    action: 'Observe',
    holdsInTraining: true,
    meaning: 'The vGPU has no licence, so the driver slows it down until work almost stops.',
    nextStep:
      'Read the log of nvidia-gridd, and check its token and its connection to the licence server.',
  },
} satisfies ReasonRows;
