// What the exporter shows. Everything here is already in memory when a scrape arrives.
import type { Health } from './health.ts';
import type { Isolation } from './isolation.ts';
import type { Lemon } from './lemons.ts';
import type { OnDemandSnapshot } from './on-demand.ts';
import type { OpenFinding, Replacement } from './open-findings.ts';
import type { GpuReadings, NodeReadings } from './readings.ts';
import type { FaultClass, Reason } from './reasons.ts';
import type { ActiveCheck } from './resources/active-check.ts';
import type { ComposableResource } from './resources/composability.ts';
import type { GpuPause, GpuSilence } from './resources/controls.ts';
import type { Orphan, Reboot, ReportedGpu } from './resources/gpu-node.ts';
import type { CheckResult, GpuStatus } from './resources/gpu.ts';
import type { FabricTraffic, FleetTotals } from './totals.ts';
import type { Finding } from './finding.ts';
import type { Unreadable } from './unreadable.ts';

export interface GpuSnapshot extends ReportedGpu {
  uuid: string;
  vendor: string;
  readings: Partial<GpuReadings>;
  xidCounts: ReadonlyMap<number, number>;
  /** As namespace/name. Only an agent in a cluster is told. */
  pods?: string[];
}

export interface CheckStats {
  name: string;
  /** False if it has thrown, or its source hangs or fails. */
  isSuccess: boolean;
  durationSeconds?: number;
}

export interface CustomCheckRun {
  name: string;
  status: 'pass' | 'fail' | 'error';
  endedAt: number;
}

export interface HostSnapshot {
  gpus: GpuSnapshot[];
  /** GPUs on the bus whose UUID the driver has never given. */
  unnamed: ReportedGpu[];
  findings: Finding[];
  unreadableProcesses?: number;
  /** Every process has been searched for open GPUs since then. */
  holdersCompleteAt?: number;
  kernelRecordsLost: number;
  /** The driver's error lines that no rule understands, since the agent started. */
  unrecognisedDriverLines: number;
  node: Partial<NodeReadings>;
  /** A source that the host lacks, as a virtual machine has no fans, is not observed. */
  sources: { name: string; isObserved: boolean | undefined }[];
  customChecks: CustomCheckRun[];
  checks: CheckStats[];
}

export interface SlurmSnapshot {
  isUp: boolean;
  drainedBy?: 'gpuwarden' | 'other' | 'nobody';
}

export interface StandaloneSnapshot
  extends HostSnapshot, FindingsSnapshot, Pick<FleetSnapshot, 'heldOrDeferred'> {
  slurm: SlurmSnapshot | undefined;
}

export const NO_READINGS: HostSnapshot = {
  gpus: [],
  unnamed: [],
  findings: [],
  kernelRecordsLost: 0,
  unrecognisedDriverLines: 0,
  node: {},
  sources: [],
  customChecks: [],
  checks: [],
};

export interface StuckPodSummary {
  namespace: string;
  name: string;
  node: string;
  cause: 'Device' | 'Driver' | 'Claim';
  since: string;
}

export interface ActiveCheckSnapshot {
  check: ActiveCheck;
  /** Runs that this process has seen end. */
  runs: Record<CheckResult['result'] | 'gave_way', number>;
  /** The GPUs whose last result is no pass. */
  notPassed: { uuid: string; node: string; last: CheckResult }[];
}

export interface FleetProblems {
  /** Each Faulty or Lost GPU, with its worst finding. */
  faults: { uuid: string; node: string; health: Health; reason: Reason; since: string }[];
  nodeFindings: { node: string; reason: Reason; since: string }[];
  openFindings: OpenFinding[];
  replacements: Replacement[];
  blindSpots: { node: string; reason: Reason }[];
  unenforced: { uuid: string; node: string; cause: 'NoDeviceName' | 'NotWritten' | 'Ignored' }[];
  silenced: Record<'node' | 'uuid' | 'reason' | 'resource', string>[];
}

/** What a standalone agent can say as well as the controller. */
export type FindingsSnapshot = Pick<
  FleetProblems,
  'faults' | 'nodeFindings' | 'openFindings' | 'replacements'
>;

export interface FleetSnapshot extends FleetProblems {
  gpusByHealth: Record<Health, number>;
  gpusByFinding: Record<string, number>;
  totals: FleetTotals;
  /** Only GPUs with a hold or a deferred action. */
  heldOrDeferred: GpuStatus[];
  /** When each rule was written whose GPU has no stored hold. */
  rulesWithoutHold: string[];
  /** Only GPUs that NVIDIA's DRA plugin keeps pods away from. */
  markedByDriver: GpuStatus[];
  budgetLimit: number;
  budgetUsed: Record<FaultClass, number>;
  /** `nodes` are those with the training profile. */
  nodeBudget: { nodes: number; limit: number; used: number };
  silentAgents: string[];
  unreadable: Unreadable[];
  pauses: GpuPause[];
  silences: GpuSilence[];
  /** Only resources with an attach or detach under way. */
  operations: ComposableResource[];
  evictions: { Drain: number; ForceEvict: number; StuckPod: number };
  stuckPods: StuckPodSummary[];
  reboots: (Reboot & { node: string })[];
  activeChecks: ActiveCheckSnapshot[];
  taintsAvailable: boolean;
  gpusByIsolation: (Isolation & { count: number })[];
  cordons: { node: string; since: string; stranded: number }[];
  /** The Nodes that still have the start-up taint. */
  startingNodes: { node: string; since: string }[];
  fabric?: FabricSnapshot;
  onDemand?: OnDemandSnapshot;
  /** Absent until the stored incidents have been read. */
  lemons?: Lemon[];
}

export interface FabricSnapshot {
  /** Absent until the first probe has ended. */
  isUp: boolean | undefined;
  traffic: FabricTraffic;
  /** By model, for those that requests ask for. */
  freeGpus: Record<string, number>;
  isUpstreamActive: boolean;
  orphans: (Orphan & { node: string })[];
  /** Online resources whose device the fabric no longer has on their machine. */
  unlisted: ComposableResource[];
}

export interface CollectorStats {
  name: string;
  attempts: number;
  failures: number;
  lastDurationSeconds?: number;
  lastSuccessSeconds?: number;
}

export interface ProcessSnapshot {
  collectors: CollectorStats[];
  caches: { resource: string; fresh: boolean; ageSeconds?: number }[];
  queues: { name: string; depth: number; failures: number }[];
  leader?: boolean;
}
