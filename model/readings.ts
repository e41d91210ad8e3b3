// What a source said of a GPU or its node, in base units and in no vendor's spelling. A live host
// and a saved file both become these. A value that could not be read is absent.
import type { RdmaReading } from './rdma.ts';
import type { MemoryAndDiskReadings } from './memory-and-disks.ts';
import type { PartSensor } from './fans-and-power.ts';

/** A value, with the source's own words for it. A finding quotes those as its evidence. */
export interface Quoted<T> {
  value: T;
  field: string;
  text: string;
}

export function quote({ field, text }: Quoted<unknown>): string {
  return `${field}: ${text}`;
}

export interface MemoryReading {
  remapPending?: Quoted<boolean>;
  remapFailed?: Quoted<boolean>;
  retirementPending?: Quoted<boolean>;
  channelRepairPending?: Quoted<boolean>;
  tpcRepairPending?: Quoted<boolean>;
  unrepairable?: Quoted<boolean>;
  sramThresholdExceeded?: Quoted<boolean>;
  /** ECC errors since the last reset. Lifetime counts never clear, so they say nothing about now. */
  uncorrected?: Quoted<number>;
  corrected?: number;
  retiredPages?: number;
  remappedRows?: { correctable?: number; uncorrectable?: number };
}

/** Counts that run from the driver's load and outlast a reset, so only their growth says anything. */
export interface ErrorCountsReading {
  uncorrected?: number;
  corrected?: number;
  /** Bad data that was marked before any job read it. */
  deferred?: number;
  /** On the links between GPUs. They are not among `corrected`. */
  correctedOnLinks?: number;
  /** `uncorrected` has grown since it was first read, and no reset has followed. */
  hasNewUncorrected: boolean;
}

export interface BadPagesReading {
  retired: number;
  pending: number;
  failed: number;
}

export type RecoveryAction = 'None' | 'Reset' | 'Reboot' | 'DrainP2P' | 'DrainAndReset' | 'Other';

/** What the driver itself asks for, in its current and its older forms. */
export interface RecoveryReading {
  action?: Quoted<RecoveryAction>;
  resetRequired?: Quoted<boolean>;
  drainAndResetRecommended?: Quoted<boolean>;
}

export type SlowdownCause =
  'hw_slowdown' | 'sw_thermal_slowdown' | 'hw_thermal_slowdown' | 'hw_power_brake_slowdown';

export interface TemperatureReading {
  coreCelsius?: number;
  coreLimitCelsius?: number;
  memoryCelsius?: number;
  memoryLimitCelsius?: number;
  /** Degrees left below the highest operating temperature. */
  headroomCelsius?: number;
}

export interface UsageReading {
  powerWatts?: number;
  powerLimitWatts?: number;
  utilizationRatio?: number;
  /** Share of the time in which memory was read or written. */
  memoryUtilizationRatio?: number;
  encoderUtilizationRatio?: number;
  decoderUtilizationRatio?: number;
  memoryUsedBytes?: number;
  memoryFreeBytes?: number;
  memoryReservedBytes?: number;
  memoryTotalBytes?: number;
  /** In a power state in which its PCIe link runs at full speed. */
  isAwake: boolean;
}

export interface ClocksReading {
  smHertz?: number;
  memoryHertz?: number;
  /** These two lower the clocks too, and are no fault. */
  isPowerCapped?: boolean;
  isLimitedBySetting?: boolean;
}

/** How the GPU stands in the fabric of NVSwitches. Without such a fabric, all of it is absent. */
export interface SwitchFabricReading {
  state?: Quoted<'NotStarted' | 'InProgress' | 'Completed'>;
  joinFailed?: Quoted<boolean>;
  isUnhealthy?: Quoted<boolean>;
  isLimited: boolean;
  isUnreadable: boolean;
  /** A GPU then joins only when a partition with it is activated. */
  isPartitioned?: boolean;
}

export interface LinkStatus {
  active: Set<number>;
  /** Empty when all are down, if the source then names none. */
  inactive: Set<number>;
}

export interface LinksReading {
  /** Absent where there are no links, or MIG hides them. */
  status?: LinkStatus;
  /** Its model and its neighbours give every link a peer. */
  shouldAllBeUp: boolean;
  /** It is on a baseboard whose other GPUs have links up. */
  hasLinkedPeer: boolean;
  /** How many links it has, where its model or its neighbours show that. */
  fitted?: number;
}

export function countLinks({ status, fitted = 0 }: LinksReading) {
  if (!status) return undefined;
  const { active, inactive } = status;
  return { active: active.size, inactive: inactive.size || (active.size > 0 ? 0 : fitted) };
}

/** `crc` and `replay` cost only time. The rest have cost a packet, or the link for a while. */
export type LinkErrorKind = 'crc' | 'replay' | 'recovery' | 'recovery_failed' | 'packet' | 'symbol';

/** Since the last reset, by link. */
export type LinkErrors = Record<number, Partial<Record<LinkErrorKind, number>>>;

/** Of all of a GPU's links, since the last reset. */
export interface LinkTraffic {
  sentBytes: number;
  receivedBytes: number;
  /** Both directions, between the last two readings. */
  bytesPerSecond?: number;
}

/** The values that the source tried to read and could not. */
export interface ReadErrors {
  /** The first of those that show the GPU's health. */
  ofHealth?: { field: string; text: string };
  /** Each with whether the source says why it failed. */
  ofSensors: { field: string; hasCause: boolean }[];
}

/** What the vendor's tool says of one GPU, by topic. */
export interface ToolReadings {
  memory: MemoryReading;
  errorCounts: ErrorCountsReading;
  badPages: BadPagesReading;
  /** How many other GPUs it is joined to. */
  hive: { peers: number };
  recovery: RecoveryReading;
  inforom: { isCorrupt: boolean };
  licence: { isLicensed?: Quoted<boolean> };
  slowdowns: Record<SlowdownCause, Quoted<boolean> | undefined>;
  temperature: TemperatureReading;
  usage: UsageReading;
  clocks: ClocksReading;
  /** Since the driver was loaded, by cause. */
  slowdownSeconds: Record<string, number | undefined>;
  mig: { isEnabled?: boolean; isEnabledAfterReset?: boolean };
  /** 0 lanes is a dead link. sysfs gives this too, and is believed first. */
  pcieWidth: { lanes?: number };
  pcieSpeed: { generation?: number };
  /** Since the last reset. */
  pcieReplays: { count?: number };
  switchFabric: SwitchFabricReading;
  readErrors: ReadErrors;
  /** `index` is the GPU's place in the tool's list, and need not be its minor. */
  driver: { version?: string; isPersistent: boolean; index?: number };
  /** What a vendor asks for when a GPU is sent back, under the tool's own names. */
  serviceRecord: Record<string, string>;
}

export interface GpuReadings extends ToolReadings {
  /** From sysfs: AER counts since the boot. Often absent in virtual machines. */
  pcieErrors: { correctable?: number; uncorrectable?: number };
  nvlinks: LinksReading;
  nvlinkErrors: LinkErrors;
  /** Of the node's other GPUs that are of its model and run its job, read with it. */
  jobPeers: Partial<ToolReadings>[];
  nvlinkTraffic: LinkTraffic;
}

/** All that a GPU's listings of its links give. */
export type LinkReadings = Pick<GpuReadings, 'nvlinks'> &
  Partial<Pick<GpuReadings, 'nvlinkErrors' | 'nvlinkTraffic'>>;

export type GpuTopic = keyof GpuReadings;

/** One GPU, as the vendor's tool lists it. */
export interface ReadGpu {
  uuid?: string;
  pciAddress?: string;
  model?: string;
  serial?: string;
  /** The field in which the tool says that the GPU is lost, in place of a value. */
  lostIn?: string;
  /** False if only its name, or only sensors, were asked for. */
  showsHealth: boolean;
  readings: Partial<ToolReadings>;
}

/** What the vendor's tool says of one PCI address. */
export type ToolAnswer =
  | { kind: 'read'; gpu: ReadGpu }
  | {
      kind: 'lost' | 'omitted' | 'hung' | 'failed';
      message: string;
      isVersionMismatch?: boolean;
      hasStayedHung?: boolean;
    }
  | { kind: 'draining' };

export interface PciDevice {
  pciAddress: string;
  /** False when its configuration space reads as all ones. */
  answers: boolean;
}

export interface PciGpu extends PciDevice {
  driver?: string;
  /** 0 for a dead link, and where a hypervisor hides the link. */
  linkWidth?: number;
  errors?: GpuReadings['pcieErrors'];
}

/** Where a vendor's operator is in a change of the driver, as a label on the Node shows. */
export interface UpgradeStep {
  name: string;
  /** A sentence on who is doing what. */
  activity: string;
  /** The kind of change, as a noun. */
  change: string;
  label: string;
  hasFailed: boolean;
}

export interface NodeReadings extends MemoryAndDiskReadings {
  /** Lost GPUs are among the known. While it is not `isFinal`, more may yet show. */
  gpuCount: { known: number; isFinal: boolean };
  driverUpgrade: { underWay?: { step: UpgradeStep; since: string }; now: number };
  /** `mismatch` is the tool's message that its libraries do not match the kernel module. */
  driverVersions: { mismatch?: string; isAnyGpuRead: boolean };
  switches: PciDevice[];
  /** These two leave out empty bays, and sensors that have no reading. */
  bmcSensors: PartSensor[];
  hwmonSensors: PartSensor[];
  rdma: RdmaReading;
}
