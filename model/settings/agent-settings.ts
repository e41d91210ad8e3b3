import {
  commandLine,
  duration,
  objectName,
  onOff,
  plainFolder,
  text,
  unitNames,
} from './value-types.ts';

export const HOST_SETTINGS = {
  hostRoot: { type: text('dir'), fallback: '/', help: "Where the host's sys, proc and dev are" },
  nvidiaSmi: { type: text('path'), help: 'The nvidia-smi to run, in place of finding one' },
  driverRoot: {
    type: text('dir'),
    fallback: '/run/nvidia/driver',
    help: "Where on the host a containerised driver, or a driver folder like GKE's, has its files",
  },
  probeTimeout: {
    type: duration('100ms'),
    fallback: '20s',
    help: 'How long a reading may take before it counts as hung',
  },
  acceptInjectedXids: {
    type: onOff,
    fallback: 'false',
    help: 'Accept Xid lines that user space wrote to the kernel log, for drills',
  },
};

export const AGENT_ONLY_SETTINGS = {
  node: {
    type: objectName,
    help: 'The Node that this agent runs on (required, unless standalone)',
  },
  checkInterval: {
    type: duration('50ms'),
    fallback: '10s',
    help: 'Time between readings of sysfs, procfs and nvidia-smi',
  },
  holderScanInterval: {
    type: duration('50ms'),
    fallback: '30s',
    help: 'Time between searches of processes for open GPUs',
  },
  lossGrace: {
    type: duration(),
    fallback: '5s',
    help: 'How long a GPU must be missing before it counts as lost or not visible',
  },
  orderTimeout: {
    type: duration('100ms'),
    fallback: '2m',
    help: 'How long one host command of a reset, removal or reboot may take',
  },
  pausableUnits: {
    type: unitNames,
    fallback:
      'nvidia-persistenced,nvidia-dcgm,dcgm,dcgm-exporter,nvidia-dcgm-exporter,nvidia-powerd,nvsm,nvsm-core,gpud',
    help: 'systemd services that are stopped while they hold a GPU that is reset or removed',
  },
  letGoTimeout: {
    type: duration(),
    fallback: '45s',
    help: 'How long daemons and monitoring pods get to close a GPU once they are stopped',
  },
  rebootCommand: {
    type: commandLine,
    help: 'With this, a node that needs a reboot is drained and then runs it, such as [touch, /var/run/reboot-required]',
  },
  bugReportDir: {
    type: plainFolder,
    help: 'With this, nvidia-bug-report.sh runs before a reset, and its file goes into this folder on the host',
  },
  podResourcesSocket: {
    type: text('path'),
    fallback: '/var/lib/kubelet/pod-resources/kubelet.sock',
    help: "Where on the host the kubelet says which pod has which of a device plugin's GPUs",
  },
  dcgmMetrics: {
    type: onOff,
    fallback: 'false',
    help: "Also export dcgm-exporter's default metrics, under its names",
  },
  agentLeaseDuration: {
    type: duration('1s'),
    fallback: '40s',
    help: 'How long after its last renewal the agent counts as silent',
  },
};
