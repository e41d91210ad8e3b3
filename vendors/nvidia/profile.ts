import { isUvmFatalError } from '../../checks/node-reboot.ts';
import { driverUpgradeStep, isInUpgrade, upgradeActivity } from './kubernetes/gpu-operator.ts';
import { isPluginResource } from '../../model/resources/core.ts';
import { DOUBLE_BIT_XID, LINK_FAULT_XIDS, MEMORY_XIDS } from '../../model/xid-catalog.ts';
import type { VendorProfile } from '../vendor-profile.ts';
import { judgeRun } from './active-checks/judge-run.ts';
import { isMonitorInPod, isPausableDaemon } from './holders.ts';
import { NVIDIA_DEVICES, NVIDIA_DRIVER } from './kubernetes/devices.ts';
import { NVIDIA_PODS } from './kubernetes/pods.ts';
import { blameFor } from './kubernetes/prepare-failure.ts';

export const NVIDIA_PROFILE: VendorProfile = {
  name: 'NVIDIA',
  linksName: 'NVLinks',
  draDriver: NVIDIA_DRIVER,
  devices: NVIDIA_DEVICES,
  isPluginResource,
  canReset: true,
  canAttach: true,
  pods: NVIDIA_PODS,
  operator: {
    name: 'the GPU Operator',
    upgradeStep: driverUpgradeStep,
    isInUpgrade,
    activityAt: upgradeActivity,
  },
  loggedFaults: {
    isOfMemory: ({ xid }) => xid !== undefined && MEMORY_XIDS.includes(xid),
    isDoubleBitError: ({ xid }) => xid === DOUBLE_BIT_XID,
    isOfLinks: ({ xid }) => xid !== undefined && LINK_FAULT_XIDS.includes(xid),
    isOfWholeHost: isUvmFatalError,
  },
  deviceFile: (minor) => `/dev/nvidia${minor}`,
  isPausableDaemon,
  isMonitorInPod,
  isCommandLineTool: ({ command }) => command === 'nvidia-smi',
  blamePrepareFailure: blameFor,
  judgeRun,
};
