import type { RunResult, Outcome } from '../model/active-check-outcome.ts';
import type { Finding } from '../model/finding.ts';
import type { ActiveCheckSpec } from '../model/resources/active-check.ts';
import type { Pod } from '../model/resources/core.ts';
import type { DescribedDevice } from '../model/resources/device-selection.ts';
import type { IdentifyDevice, ResourceClaim } from '../model/resources/dra.ts';
import type { Holder } from '../model/resources/gpu-node.ts';
import type { GpuStatus } from '../model/resources/gpu.ts';
import type { SliceHabits } from '../model/resources/published-devices.ts';

type Labels = Record<string, string> | undefined;

/** The first is the vendor of a node whose report names none. */
export type VendorProfiles = readonly [VendorProfile, ...VendorProfile[]];

export function profileNamed(vendors: VendorProfiles, name: string | undefined): VendorProfile {
  return vendors.find((vendor) => vendor.name === name) ?? vendors[0];
}

/** All that the controller knows of a GPU vendor: its names in Kubernetes, and its programs. */
export interface VendorProfile {
  /** As messages name it. */
  name: string;
  /** What it calls the links between GPUs. */
  linksName: string;
  /** The name of its DRA driver. */
  draDriver: string;
  devices: DraDevices;
  /** Whether an extended resource of a Node is one of its device plugin's. */
  isPluginResource: (name: string) => boolean;
  /** If not, no reset is ordered: a repair waits for the driver's own, and else needs a reboot. */
  canReset: boolean;
  /** Whether its GPUs are attached and detached on a fabric. */
  canAttach: boolean;
  /** Where they are not: whether a model's name is one of its GPUs'. */
  makesModel?: (model: string) => boolean;
  pods: VendorPods;
  operator: VendorOperator;
  loggedFaults: LoggedFaults;
  /** The file that a process opens to use the GPU with this minor. */
  deviceFile: (minor: number) => string;
  /** The agent makes these let go of a GPU. */
  isPausableDaemon: (holder: Holder) => boolean;
  /** The controller makes these let go, if a DaemonSet is there to bring them back. */
  isMonitorInPod: (holder: Holder) => boolean;
  /** Its command-line tool, which ends by itself. */
  isCommandLineTool: (holder: Holder) => boolean;
  /** Reads the kubelet's Event on a pod that cannot start. Nothing for another driver's devices. */
  blamePrepareFailure: (message: string, claims: ResourceClaim[]) => Blame | undefined;
  /** Reads the result of an active check from its exit code and output. */
  judgeRun: (runResult: RunResult, spec: ActiveCheckSpec) => Outcome;
}

/** How its DRA driver names and describes devices. */
export interface DraDevices extends SliceHabits {
  /** The DeviceClass of whole GPUs. */
  className: string;
  identify: IdentifyDevice;
  /** The CEL expression that selects one whole GPU among those of its node. */
  selectorFor: (gpu: Pick<GpuStatus, 'uuid' | 'pciAddress'>) => string;
  /** The name under which the GPU with this minor is published, if the minor decides it. */
  nameFor?: (minor: number) => string;
  /** The minor in the name of a GPU or of a partition, if it has one. */
  minorIn: (name: string) => number | undefined;
  /** What such a name becomes when its GPU gets another minor. */
  withMinor: (name: string, minor: number) => string;
  isPartition: (name: string) => boolean;
  /** What its DeviceClass and common selectors read of a whole GPU. Only with `canAttach`. */
  placeholderAttributes?: DescribedDevice['attributes'];
  /** What the name alone says of a device that has left its slice. */
  attributesFromName: (name: string) => DescribedDevice['attributes'];
}

/** How to find its pods on a node, and how to keep them away during a reset. */
export interface VendorPods {
  /** A label selector that takes in all pods of the DRA plugin, and maybe others, if they share a label. */
  draPluginSelector?: string;
  isDraPlugin: (pod: Pod) => boolean;
  isDevicePlugin: (pod: Pod) => boolean;
  /** The label selector of the pods that load its kernel driver. */
  driverSelector: string;
  /** Node labels. A pod that selects one runs only while its value is "true". */
  deployLabels: string[];
  offSwitches: OffSwitch[];
  /** Names the monitors that claim all GPUs of a node, if these Node labels control any. */
  monitorsOfWholeNode: (labels: string[]) => string | undefined;
}

/** A Node label that turns off a pod which a cloud provider runs. */
export interface OffSwitch {
  label: string;
  off: string;
  /** The Node annotation that keeps the label's earlier value. It starts with PAUSED_PREFIX. */
  annotation: string;
  controls: (pod: Pod, nodeLabels: Record<string, string>) => boolean;
}

/** What a Node's labels say that the vendor's operator is doing to the driver. */
export interface VendorOperator {
  /** As messages name it. */
  name: string;
  /** Set while the driver has to be left alone. */
  upgradeStep: (labels: Labels) => string | undefined;
  /** Whether it has begun on the node, even if it only waits for work to end. */
  isInUpgrade: (labels: Labels) => boolean;
  /** What it is doing at a step, such as "upgrading the driver". */
  activityAt: (step: string) => string;
}

/** What the policy has to know of a finding that comes from the vendor's lines in the kernel log. */
export interface LoggedFaults {
  /** A reading of the GPU's memory can confirm it. */
  isOfMemory: (finding: Finding) => boolean;
  isDoubleBitError: (finding: Finding) => boolean;
  /** Its hold ends only once the links between the GPUs are up. */
  isOfLinks: (finding: Finding) => boolean;
  /** It asks for a reboot, and no single GPU is the cause. */
  isOfWholeHost: (finding: Finding) => boolean;
}

/** Whose fault it is that a pod's devices cannot be prepared. */
export interface Blame {
  cause: 'Device' | 'Driver' | 'Claim';
  error: string;
  /** Set if the error leaves room for a fault in one of this claim's GPUs. */
  claim?: ResourceClaim;
  /** The error says that the device is broken, and not merely that it gave no answer. */
  isCertain?: boolean;
  /** The device names and UUIDs that the driver itself gave, in lower case. */
  devices: string[];
}
