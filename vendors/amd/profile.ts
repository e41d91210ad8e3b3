import { error } from '../../model/active-check-outcome.ts';
import type { VendorProfile } from '../vendor-profile.ts';

export const AMD_PROFILE: VendorProfile = {
  name: 'AMD',
  linksName: 'xGMI links',
  draDriver: 'gpu.amd.com',
  devices: {
    className: 'gpu.amd.com',
    identify: () => ({ gpuUuid: undefined, isPassthrough: false }),
    selectorFor: () => 'false',
    nameFor: (minor) => `gpu-${minor}`,
    minorIn: () => undefined,
    withMinor: (name) => name,
    isPartition: () => false,
    attributesFromName: () => ({}),
  },
  isPluginResource: (name) => /^amd\.com\/(gpu|[a-z]px_nps\d+)$/.test(name),
  pods: {
    draPluginSelector: 'app.kubernetes.io/name=k8s-gpu-dra-driver',
    isDraPlugin: () => false,
    isDevicePlugin: () => false,
    driverSelector: 'kmm.node.kubernetes.io/module.name',
    deployLabels: [],
    offSwitches: [],
    monitorsOfWholeNode: () => undefined,
  },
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
  blamePrepareFailure: () => undefined,
  judgeRun: ({ exitCode }) => error(`exit code ${exitCode}`),
};
