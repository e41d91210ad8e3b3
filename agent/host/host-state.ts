import { GPU_TOPICS_CHECKED } from '../../checks/all-checks.ts';
import type { CheckRunnerOptions } from '../../checks/check-runner.ts';
import { clock } from '../../model/clock.ts';
import type { GpuTopic } from '../../model/readings.ts';
import type { BestLinks, NodeReport } from '../../model/resources/gpu-node.ts';
import type { AgentSettings, CheckSettings } from '../../model/settings/definitions.ts';
import { isoTime } from '../../model/time.ts';
import type { GpuDriver, GpuVendor } from '../../vendors/gpu-vendor.ts';

/** What the metrics, the evidence and the orders use, whether or not a check does. */
export const TOPICS_USED: GpuTopic[] = [
  'usage',
  'slowdownSeconds',
  'nvlinkTraffic',
  'serviceRecord',
  'driver',
];

export type HostCheckSettings = CheckSettings &
  Pick<
    AgentSettings,
    | 'lossGrace'
    | 'degradedGrace'
    | 'bootGrace'
    | 'errorWindow'
    | 'linkCheckInterval'
    | 'pcieErrorLimit'
    | 'driverUpgradeTimeout'
    | 'pausableUnits'
  >;

export interface HostStart {
  /** The last stored report, from whichever boot. */
  stored?: NodeReport;
  /** The same, if it is from this boot. */
  restored?: NodeReport;
  isFirstSight: boolean;
  uptimeMs?: number;
}

/** What is true of the host as a whole, and bears on how each of its readings is judged. */
export class HostState {
  /** Values can change while the agent runs, so none is copied out. */
  readonly settings: HostCheckSettings;
  readonly vendor: GpuVendor;
  readonly driver: GpuDriver;
  onCheckError: CheckRunnerOptions['onError'] = () => undefined;
  upgrade: { step: string; since: string } | undefined;
  readonly #stored: NodeReport | undefined;
  #driverStartedAt: number;

  constructor(vendor: GpuVendor, settings: HostCheckSettings, start: HostStart) {
    const { stored, restored, uptimeMs = Infinity } = start;
    const needs = [...GPU_TOPICS_CHECKED, ...TOPICS_USED];
    this.settings = settings;
    this.vendor = vendor;
    this.driver = vendor.openDriver(settings, needs, restored?.gpus ?? []);
    this.#stored = stored;
    this.#driverStartedAt = performance.now() - uptimeMs;
    // An upgrade can include a reboot. The Node's label gives the step, or ends it.
    const since = stored?.findings.find(({ reason }) => reason === 'DriverUpgrade')?.since;
    this.upgrade = since === undefined ? undefined : { step: '', since };
  }

  /** GPUs, links and the NVLink fabric may still be coming up. */
  get isSettling(): boolean {
    const runningForMs = performance.now() - this.#driverStartedAt;
    return this.upgrade !== undefined || runningForMs < this.settings.bootGrace;
  }

  /** How long a link has to look bad. */
  get linkGraceMs(): number {
    return this.isSettling ? Infinity : this.settings.degradedGrace;
  }

  get runnerOptions(): Pick<CheckRunnerOptions, 'settings' | 'graceMs' | 'onError'> {
    return {
      settings: this.settings,
      graceMs: (of) => (of === 'link' ? this.linkGraceMs : this.settings.degradedGrace),
      onError: (check, error) => this.onCheckError(check, error),
    };
  }

  /** Returns whether an upgrade has just begun or ended. */
  setUpgradeStep(step: string | undefined): boolean {
    const before = this.upgrade;
    this.upgrade = step ? { step, since: before?.since ?? isoTime(clock.now()) } : undefined;
    // From the cordon the Operator goes on to wait for jobs, with the driver as it was.
    const mayBeNewDriver = before && !step && before.step !== 'cordon-required';
    if (mayBeNewDriver) this.#driverStartedAt = performance.now();
    return Boolean(before) !== Boolean(step);
  }

  /** A link is often narrower only after a reboot, so this looks past the boot. */
  pastLinksOf(uuid: string | undefined, pciAddress: string): BestLinks {
    const gpu = this.#stored?.gpus.find((gpu) => gpu.pciAddress === pciAddress);
    return (uuid && gpu?.uuid === uuid && gpu.bestLinks) || {};
  }
}
