// NVLinks, NVSwitches and their manager.
import { COOLING, NOTHING, REBOOT } from './common-steps.ts';
import { DEGRADED, NOTICE, type ReasonRows } from './row.ts';

export const NVLINK_REASONS = {
  NvLinkDown: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'An NVLink that should be up is not.',
    nextStep: `${REBOOT} If the link stays down, have the baseboard or bridge inspected.`,
  },
  NvLinkErrors: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: "An NVLink's error counters are growing.",
    nextStep:
      'Run `nvidia-smi nvlink -e` on both ends of the link. If the errors go on after a reset, have the baseboard or bridge inspected.',
  },
  NvLinkEarlierErrors: {
    ...NOTICE,
    meaning: 'An NVLink has had errors, and one reading cannot show when.',
    nextStep:
      'Save `nvidia-smi nvlink -e` twice under load, some minutes apart. Give both files to gpuwarden check, the older first.',
  },
  AllNvLinksDown: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Taint',
    meaning:
      'The GPU has no NVLink up, while others on its baseboard have. It cannot join a collective.',
    nextStep: `${REBOOT} If the links stay down, have the baseboard inspected.`,
  },
  NvLinkFabricDegraded: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'The NVLink fabric gives the GPU less than its full bandwidth.',
    nextStep: "Read the NVSwitch manager's log, and check the switch trays.",
  },
  NvLinkFabricDown: {
    health: 'Faulty',
    remedy: 'None',
    action: 'Taint',
    meaning: 'The GPU has not joined its NVLink fabric, so CUDA cannot start on it.',
    nextStep:
      'Just after a boot, wait a few minutes. Otherwise restart nvidia-fabricmanager, and read its log. With FABRIC_MODE=1 or 2, In Progress is normal for an idle GPU.',
  },
  NvSwitchFatal: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Drain',
    meaning: 'An NVSwitch logged a fatal SXid, or has shut down. All GPUs of the node are held.',
    nextStep: `${REBOOT} If it happens again, have the baseboard inspected.`,
  },
  NvSwitchLost: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Taint',
    meaning: 'An NVSwitch no longer answers on the PCI bus. All GPUs of the node are held.',
    nextStep: `${REBOOT} If the NVSwitch is still missing, have the baseboard inspected.`,
  },
  NvSwitchControllerFailed: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Observe',
    holdsInTraining: true,
    meaning: "An NVSwitch's management controller (SOE) has halted or failed.",
    nextStep: `${REBOOT} If it happens again, have the baseboard inspected.`,
  },
  NvSwitchManagerFailed: {
    health: 'Faulty',
    remedy: 'None',
    action: 'Observe',
    holdsInTraining: true,
    meaning:
      "The NVSwitch manager (NVIDIA's Fabric Manager) did not start, so CUDA cannot start either.",
    nextStep:
      "Fix the problem that the message describes, and start nvidia-fabricmanager. Its version must match the driver's, and lspci must show every NVSwitch.",
  },
  NvLinkMulticastFailed: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Observe',
    holdsInTraining: true,
    meaning: 'The NVSwitch manager cannot set up multicast, so NCCL fails where it uses NVLS.',
    nextStep: `${REBOOT} This follows a restart of nvidia-fabricmanager without a reset of the GPUs.`,
  },
  NvLinkDiscoveryFailed: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Observe',
    holdsInTraining: true,
    meaning: "The driver could not find the other ends of a GPU's NVLinks.",
    nextStep: `Run \`nvidia-smi nvlink -s\` to find the GPU. ${REBOOT}`,
  },
  NvSwitchHot: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'An NVSwitch has slowed its links down to keep cool.',
    nextStep: COOLING,
  },
  NvSwitchNotice: {
    ...NOTICE,
    meaning: 'An NVSwitch logged an error that is not fatal.',
    nextStep: NOTHING,
  },
} satisfies ReasonRows;
