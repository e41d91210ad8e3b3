import type { HolderScan, HoldingProcess } from '../adapters/host/holder-scan.ts';
import type { PciLayout } from '../adapters/host/pci-bus.ts';
import type { Command } from '../adapters/host/programs.ts';
import type { TimeSlices } from '../adapters/host/time-slices.ts';
import type { KernelLogParser } from '../checks/log/events.ts';
import type { VendorNames } from '../checks/visibility.ts';
import type { Finding, Observation } from '../model/finding.ts';
import type { GpuTopic, LinkReadings, ToolAnswer, UpgradeStep } from '../model/readings.ts';
import type { Holder, Order, ReportedGpu } from '../model/resources/gpu-node.ts';
import type { AgentSettings, HostSettings } from '../model/settings/definitions.ts';
import type { DriverSteps } from './driver-steps.ts';
import type { VendorProfile } from './vendor-profile.ts';

export type DriverSettings = HostSettings & Pick<AgentSettings, 'linkCheckInterval'>;

/** All that the agent, and `gpuwarden check` on a host, know of a GPU vendor. */
export interface GpuVendor {
  profile: VendorProfile;
  names: VendorNames;
  /** Absent for the vendor that a report without one stands for. */
  nameInReport?: string;
  /** The host's GPUs of other vendors, by address. */
  unwatched?: { vendor: string; gpus: string[] }[];
  /** As sysfs spells it. */
  pciVendorId: string;
  /** Where its GPUs are more than display controllers with a link of their own. */
  pciLayout?: PciLayout;
  /** Finds the processes that use a GPU, among all or among the given ones. */
  scanHolders: (hostRoot: string, pids?: number[], slice?: TimeSlices) => Promise<HolderScan>;
  /** Its driver lists those processes, so a scan leaves none out. */
  isHolderScanCheap?: boolean;
  /** Whether a process that has a GPU open is a workload, or one of the vendor's daemons. */
  classifyHolder: (process: HoldingProcess, pausableUnits: string[]) => Omit<Holder, 'since'>;
  /** Whether a device plugin's resource, with these device ids, is its GPUs. */
  namesGpus: (resource: string, ids: string[]) => boolean;
  /** Takes what `profile.operator.upgradeStep` gives. */
  describeUpgradeStep: (step: string) => UpgradeStep;
  newLogParser: () => KernelLogParser;
  /** Whether a good reading ends a logged finding, which no line has repeated for so long. */
  isOutlived?: (logged: Finding, quietForMs: number) => boolean;
  /** Only the topics in `needs` are read. `restored` is an earlier agent's report, from this boot. */
  openDriver: (settings: DriverSettings, needs: GpuTopic[], restored: ReportedGpu[]) => GpuDriver;
  /** The orders that are never carried out on its GPUs, each with the reason. */
  refusedOrders?: Partial<Record<Order['action'], string>>;
  /** Looked up for each run. One that is not installed fails to start. */
  findBugReportTool: (settings: HostSettings) => Promise<BugReportTool>;
}

/** Takes the vendor in the host's last report. */
export type FindVendor = (lastReported: string | undefined) => Promise<GpuVendor>;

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
  hive?: string;
  partitions?: number;
}

/** The vendor's driver and tools on this host. */
export interface GpuDriver {
  /** Of the tool while it runs or hangs. It has the GPUs open, and is no holder. */
  readonly processGroup: number | undefined;
  /** Empty when no driver is loaded. Can block on one that is stuck. */
  listGpus(): Promise<DriverGpu[]>;
  /** The next listing asks the driver, even if nothing seems to have changed. */
  forgetListing?(): void;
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
export type DeviceLocation = Partial<Pick<DriverGpu, 'pciAddress' | 'uuid' | 'minor'>>;

export interface ReadOptions {
  /** For each call that it takes to read the GPUs' rows. */
  timeoutMs: number;
  /** Also the values that are slow to read, however lately they have been. */
  isAllDue: boolean;
}
