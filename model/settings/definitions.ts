import { policySchema, PROFILES } from '../policy.ts';
import { AGENT_ONLY_SETTINGS, HOST_SETTINGS } from './agent-settings.ts';
import { EXPECTATION_SETTINGS, TREND_SETTINGS } from './check-settings.ts';
import { FABRIC_SETTINGS } from './fabric-settings.ts';
import { LEMON_SETTINGS } from './lemon-settings.ts';
import { NODE_HEALTH_SETTINGS } from './node-health-settings.ts';
import { nodeOverrides } from './node-overrides.ts';
import { STANDALONE_SETTINGS } from './standalone-settings.ts';
import {
  bindAddress,
  conditionTypes,
  duration,
  nodeSelector,
  objectName,
  oneOf,
  onOff,
  text,
  wholeNumber,
  type ValueType,
} from './value-types.ts';

export interface Setting<T = unknown> {
  type: ValueType<T>;
  help: string;
  /** Written as a user would write it. */
  fallback?: string;
  /** The variable that CoHDI's operator reads for the same thing. */
  alias?: string;
}

export type Definitions = Record<string, Setting>;

export type SettingsOf<D extends Definitions> = {
  [Key in keyof D]: D[Key] extends Setting<infer T>
    ? D[Key] extends { fallback: string }
      ? T
      : T | undefined
    : never;
};

export const SERVICE_SETTINGS = {
  kubeconfig: {
    type: text('path'),
    help: 'Kubeconfig to use in place of the one kubectl would find',
  },
  namespace: {
    type: objectName,
    help: "Where Leases and the fabric's credentials are: the pod's own namespace, else gpuwarden",
  },
  metricsBindAddress: { type: bindAddress, fallback: ':8080', help: 'Serves /metrics' },
  healthProbeBindAddress: {
    type: bindAddress,
    fallback: ':8081',
    help: "Serves /healthz, /readyz and the process's own /metrics",
  },
  logLevel: {
    type: oneOf('debug', 'info', 'warn', 'error'),
    fallback: 'info',
    help: 'The least severe level to log',
  },
  mode: {
    type: oneOf('enforce', 'observe'),
    fallback: 'enforce',
    help: 'observe reports what it would do, and changes no taint, pod, host or fabric',
  },
} satisfies Definitions;

const bootGrace = {
  type: duration(),
  fallback: '5m',
  help: 'How long after a boot, or a driver upgrade, GPUs, links and the NVLink fabric get to come up',
} satisfies Setting;

export const CONTROLLER_ONLY_SETTINGS = {
  leaderElect: { type: onOff, fallback: 'false', help: 'Act only while holding the leader Lease' },
  leaderLeaseDuration: {
    type: duration('2s'),
    fallback: '15s',
    help: 'How long a standby waits for a silent leader',
  },
  agentImage: { type: text('image'), help: 'The image of each AgentPool that names none' },
  agentNamespace: {
    type: objectName,
    help: "Where the AgentPools' DaemonSets go, if not in --namespace",
  },
  statusPage: {
    type: onOff,
    fallback: 'true',
    help: 'Serve the read-only status page on the metrics port',
  },
  profile: {
    type: oneOf(...PROFILES),
    fallback: 'default',
    help: 'training keeps new work off a whole node for any hold, and for any finding that slows or endangers a job',
  },
  recoveryTime: {
    type: duration(),
    fallback: '15m',
    help: 'How long a node of the training profile has to read well before it returns. It doubles with each relapse',
  },
  policy: {
    type: { schema: policySchema, placeholder: 'yaml' },
    fallback: '{}',
    help: 'Actions by reason, by Xid and by custom check, such as {xids: {109: Observe}}',
  },
  tainting: {
    type: nodeSelector,
    fallback: 'all',
    help: 'Nodes on which findings may start holds',
  },
  evicting: { type: nodeSelector, fallback: 'all', help: 'Nodes on which pods may be evicted' },
  resetting: { type: nodeSelector, fallback: 'all', help: 'Nodes on which GPUs may be reset' },
  cordoning: {
    type: nodeSelector,
    fallback: 'none',
    help: 'Nodes that a hold cordons even though device taints seem to work',
  },
  deviceResourceType: {
    type: oneOf('DRA', 'DEVICE_PLUGIN'),
    fallback: 'DRA',
    alias: 'DEVICE_RESOURCE_TYPE',
    help: 'What hands out GPUs on a node that shows no sign of either, such as one with no GPU yet',
  },
  maintenanceConditions: {
    type: conditionTypes,
    fallback: 'none',
    help: "Node conditions that drain the node's GPUs while they are True",
  },
  budgetGpus: {
    type: wholeNumber(0),
    fallback: '8',
    help: 'How many GPUs the findings of one class may hold, even in a small fleet',
  },
  budgetPercent: {
    type: wholeNumber(0, 100),
    fallback: '10',
    help: "The percentage of the fleet's GPUs, and of the training profile's nodes, that they may hold, if that is more than --budget-gpus or --budget-nodes",
  },
  budgetNodes: {
    type: wholeNumber(0),
    fallback: '1',
    help: 'How many whole nodes the training profile may hold, even in a small fleet',
  },
  evictionNodes: {
    type: wholeNumber(0),
    fallback: '5',
    help: 'On how many nodes findings may start evictions within one window',
  },
  evictionWindow: { type: duration('1s'), fallback: '10m', help: 'The length of that window' },
  evictByRule: {
    type: onOff,
    fallback: 'true',
    help: 'A ForceEvict writes a NoExecute rule. If false, rules stay NoSchedule and gpuwarden deletes the pods',
  },
  evictionBackstop: {
    type: duration(),
    fallback: '5s',
    help: 'How long Kubernetes gets to evict for a NoExecute rule before gpuwarden does',
  },
  maxFinishTime: {
    type: duration(),
    fallback: '24h',
    help: 'The longest that a pod may delay a drain by annotation',
  },
  repeatFaults: {
    type: wholeNumber(1, 20),
    fallback: '3',
    help: 'Hardware faults within one window after which only a person can release a GPU',
  },
  repeatWindow: { type: duration('1s', '30d'), fallback: '7d', help: 'The length of that window' },
  ...LEMON_SETTINGS,
  ...NODE_HEALTH_SETTINGS,
  leftoverGrace: {
    type: duration(),
    fallback: '1m',
    help: 'How long a workload may hold an unallocated GPU before it is tainted',
  },
  stuckPodLimit: {
    type: duration('1s', '30m'),
    fallback: '5m',
    help: 'How long the DRA driver may fail to prepare a GPU before that is held and its pod removed',
  },
  activeCheckIdleTime: {
    type: duration(),
    fallback: '1m',
    help: 'How long a GPU is left to waiting workloads before an active check takes it',
  },
  schedulerSettle: {
    type: duration(),
    fallback: '5s',
    help: 'How long the scheduler gets to honour a new rule or cordon before a reset or removal',
  },
  schedulerSettlePerRule: {
    type: duration(),
    fallback: '3ms',
    help: 'Time added to that wait for each existing rule',
  },
  retryDelay: {
    type: duration('50ms'),
    fallback: '5s',
    help: 'The first wait after a failed order or fabric call; it doubles up to 64 times that. A reset that the host blocks is given up after 60 times that',
  },
} satisfies Definitions;

function except<D extends Definitions>(definitions: D, ...keys: (keyof D)[]): Definitions {
  return Object.fromEntries(Object.entries(definitions).filter(([key]) => !keys.includes(key)));
}

/** These are read anew each time they are used, so they can follow a Node's labels. */
export const PER_NODE_SETTINGS: Definitions = {
  ...EXPECTATION_SETTINGS,
  ...TREND_SETTINGS,
  ...except(HOST_SETTINGS, 'hostRoot'),
  ...except(AGENT_ONLY_SETTINGS, 'node', 'dcgmMetrics', 'agentLeaseDuration'),
  mode: SERVICE_SETTINGS.mode,
  bootGrace,
  profile: CONTROLLER_ONLY_SETTINGS.profile,
  recoveryTime: CONTROLLER_ONLY_SETTINGS.recoveryTime,
  policy: CONTROLLER_ONLY_SETTINGS.policy,
  leftoverGrace: CONTROLLER_ONLY_SETTINGS.leftoverGrace,
};

export const NODE_SETTINGS = {
  bootGrace,
  nodeOverrides: {
    type: nodeOverrides(PER_NODE_SETTINGS),
    fallback: '[]',
    help: 'Other values for some nodes, by name or label',
  },
} satisfies Definitions;

export const CHECK_SETTINGS = {
  ...HOST_SETTINGS,
  ...EXPECTATION_SETTINGS,
  node: {
    type: objectName,
    help: 'The name by which nodeNames know this host, if not its host name',
  },
  nodeOverrides: NODE_SETTINGS.nodeOverrides,
} satisfies Definitions;
/** A standalone agent decides for itself. */
const { profile, recoveryTime, policy, repeatFaults, repeatWindow } = CONTROLLER_ONLY_SETTINGS;
export const AGENT_SETTINGS = {
  ...AGENT_ONLY_SETTINGS,
  ...STANDALONE_SETTINGS,
  ...{ profile, recoveryTime, policy, repeatFaults, repeatWindow },
  ...HOST_SETTINGS,
  ...EXPECTATION_SETTINGS,
  ...TREND_SETTINGS,
  ...NODE_SETTINGS,
  ...SERVICE_SETTINGS,
};
export const CONTROLLER_SETTINGS = {
  ...SERVICE_SETTINGS,
  ...CONTROLLER_ONLY_SETTINGS,
  ...NODE_SETTINGS,
  ...FABRIC_SETTINGS,
} satisfies Definitions;
export const ALL_SETTINGS = { ...AGENT_SETTINGS, ...CONTROLLER_SETTINGS };

export type ServiceSettings = SettingsOf<typeof SERVICE_SETTINGS>;
export type HostSettings = SettingsOf<typeof HOST_SETTINGS>;
export type Expectations = Partial<SettingsOf<typeof EXPECTATION_SETTINGS>>;
export type CheckSettings = SettingsOf<typeof CHECK_SETTINGS>;
export type AgentSettings = SettingsOf<typeof AGENT_SETTINGS>;
export type ControllerSettings = SettingsOf<typeof CONTROLLER_SETTINGS>;

export function flagName(key: string): string {
  return `--${key.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
}

export function variableName(key: string): string {
  return `GPUWARDEN_${key.replace(/[A-Z]/g, '_$&').toUpperCase()}`;
}
