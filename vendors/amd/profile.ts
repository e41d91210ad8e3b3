import { judgeExitCode } from '../../model/active-check-outcome.ts';
import type { VendorProfile } from '../vendor-profile.ts';
import { AMD_DEVICES, AMD_DRIVER } from './kubernetes/devices.ts';
import { AMD_PODS, isPluginResource } from './kubernetes/pods.ts';
import { blameFor } from './kubernetes/prepare-failure.ts';

export const AMD_PROFILE: VendorProfile = {
  name: 'AMD',
  linksName: 'xGMI links',
  draDriver: AMD_DRIVER,
  devices: AMD_DEVICES,
  isPluginResource,
  // A reset takes every GPU of the hive, busy or not.
  canReset: false,
  canAttach: false,
  makesModel: (model) => /(?<![a-z\d])(AMD|Instinct|Radeon|MI\d{2,3}[AXP]?)(?![a-z\d])/i.test(model),
  pods: AMD_PODS,
  // Its upgrades are not followed. While it has the driver unloaded, the GPUs are Unknown.
  operator: {
    name: "AMD's GPU Operator",
    upgradeStep: () => undefined,
    isInUpgrade: () => false,
    activityAt: () => 'upgrading the driver',
  },
  loggedFaults: {
    isOfMemory: () => false,
    isDoubleBitError: () => false,
    isOfLinks: () => false,
    isOfWholeHost: () => false,
  },
  deviceFile: (minor) => `/dev/dri/renderD${minor}`,
  isPausableDaemon: () => false,
  isMonitorInPod: () => false,
  isCommandLineTool: ({ command }) => command === 'amd-smi' || command === 'rocm-smi',
  blamePrepareFailure: blameFor,
  judgeRun: judgeExitCode,
};
