// Whether each GPU is there and answers.
import { REBOOT } from './common-steps.ts';
import { UNKNOWN, type ReasonRows } from './row.ts';

const RESEAT = `${REBOOT} If the problem remains, check the GPU's seating, riser and power cables.`;

export const VISIBILITY_REASONS = {
  FellOffBus: {
    health: 'Lost',
    remedy: 'Reboot',
    action: 'ForceEvict',
    meaning: 'The GPU no longer answers on the PCI bus.',
    nextStep: RESEAT,
  },
  GpuMissing: {
    health: 'Lost',
    remedy: 'Reboot',
    action: 'ForceEvict',
    meaning: 'The GPU should be on this node and is not.',
    nextStep: RESEAT,
  },
  WakeFailed: {
    health: 'Lost',
    remedy: 'Reboot',
    action: 'Taint',
    meaning: 'The GPU did not wake from sleep or from a reset.',
    nextStep: RESEAT,
  },
  NotVisible: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Taint',
    meaning: 'The GPU is on the bus and bound to the driver, but nvidia-smi does not list it.',
    nextStep: `Look for NVRM lines in the kernel log. ${REBOOT}`,
  },
  InitFailed: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Taint',
    meaning: 'The driver could not initialise the GPU.',
    nextStep: RESEAT,
  },
  GpuCountLow: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Observe',
    holdsInTraining: true,
    meaning: 'The node has fewer GPUs than are expected.',
    nextStep: RESEAT,
  },
  FabricCritical: {
    health: 'Faulty',
    remedy: 'Replace',
    action: 'Drain',
    meaning: 'The fabric manager reports the device as critical.',
    nextStep: "Read the fabric manager's own report on the device.",
  },
  Draining: {
    ...UNKNOWN,
    meaning: 'The GPU was hidden with `nvidia-smi drain`.',
    nextStep: 'To bring it back, run `nvidia-smi drain -m 0 -p ADDRESS`.',
  },
  NoGpu: {
    ...UNKNOWN,
    meaning: '`gpuwarden check` found no NVIDIA or AMD GPU on the host.',
    nextStep:
      'If there should be one, look for it with `lspci -d 10de:`, or for AMD with `lspci -d 1002:`.',
  },
} satisfies ReasonRows;
