import type { DeviceFiles, HoldingProcess } from '../adapters/host/holder-scan.ts';
import type { Command } from '../adapters/host/programs.ts';
import type { KernelLogParser } from '../checks/log/events.ts';
import type { VendorNames } from '../checks/visibility.ts';
import type { Observation } from '../model/finding.ts';
import type { GpuTopic, LinkReadings, ToolAnswer, UpgradeStep } from '../model/readings.ts';
import type { Holder, ReportedGpu } from '../model/resources/gpu-node.ts';
import type { AgentSettings, HostSettings } from '../model/settings/definitions.ts';
import type { SavedFormats } from '../saved/saved-formats.ts';
import type { DriverSteps } from './driver-steps.ts';
import type { VendorProfile } from './vendor-profile.ts';

export type DriverSettings = HostSettings & Pick<AgentSettings, 'linkCheckInterval'>;

/** All that the agent and `gpuwarden check` know of a GPU vendor. */
export interface GpuVendor {
  profile: VendorProfile;
  names: VendorNames;
  /** As sysfs spells it. */
  pciVendorId: string;
  deviceFiles: DeviceFiles;
  /** Whether a process that has a GPU open is a workload, or one of the vendor's daemons. */
  classifyHolder: (process: HoldingProcess, pausableUnits: string[]) => Omit<Holder, 'since'>;
  /** Whether a device plugin's resource, with these device ids, is its GPUs. */
  namesGpus: (resource: string, ids: string[]) => boolean;
  /** Takes what `profile.operator.upgradeStep` gives. */
  describeUpgradeStep: (step: string) => UpgradeStep;
  newLogParser: () => KernelLogParser;
  /** Only the topics in `needs` are read. `restored` is an earlier agent's report, from this boot. */
  openDriver: (settings: DriverSettings, needs: GpuTopic[], restored: ReportedGpu[]) => GpuDriver;
  /** Loaded on demand, since an agent needs none of it. */
  loadSavedFormats: () => Promise<SavedFormats>;
  /** Looked up for each run. One that is not installed fails to start. */
  findBugReportTool: (settings: HostSettings) => Promise<BugReportTool>;
}

/** The program whose output the vendor asks for with a return. It opens the GPUs, and can hang. */
export interface BugReportTool {
  name: string;
  /** The folder that it runs in as its `/`. */
  root: string;
  /** Paths are those inside `root`. */
  command: (file: string) => Command;
  /** It adds one of these to the file's name. */
  suffixes: string[];
}

/** A GPU that the driver has bound. This proves identity, not health. */
export interface DriverGpu {
  pciAddress: string;
  uuid?: string;
  minor?: number;
  model?: string;
}

/** The vendor's driver and tools on this host. */
export interface GpuDriver {
  /** Of the tool while it runs or hangs. It has the GPUs open, and is no holder. */
  readonly processGroup: number | undefined;
  /** Empty when no driver is loaded. Can block on one that is stuck. */
  listGpus(): Promise<DriverGpu[]>;
  /** Answers for each expected address, and for any other that the tool lists. */
  read(expected: string[], options: ReadOptions): Promise<Map<string, ToolAnswer>>;
  /** By UUID. Nothing if the tool did not run to its end. */
  readLinks(gpuCount: number): Promise<Map<string, LinkReadings> | undefined>;
  /** What the daemon that sets up the switches has logged since it last started. */
  readSwitchManager(): Promise<Observation[]>;
  /** Learns which GPU each of a device plugin's ids belongs to, for `locate`. */
  learnDeviceIds(ids: string[]): Promise<void>;
  locate(deviceId: string): DeviceLocation;
  /** While a reason is set, the tool is not started. */
  suspend(reason: string | undefined): void;
  /** The GPU at this address has changed, or without an address the driver has. */
  forget(pciAddress?: string): void;
  steps(settings: AgentSettings): DriverSteps;
}

/** What a device plugin's id says of its GPU. */
export type DeviceLocation = Partial<Omit<DriverGpu, 'model'>>;

export interface ReadOptions {
  /** For each call that it takes to read the GPUs' rows. */
  timeoutMs: number;
  /** Also the values that are slow to read, however lately they have been. */
  isAllDue: boolean;
}
