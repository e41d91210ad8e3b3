import { withoutSymptoms } from '../../checks/causes.ts';
import { disproves, FAILED_STARTS } from '../../checks/log/disproof.ts';
import { isAwaitingFollowUp, LoggedFindings } from '../../checks/log/logged-findings.ts';
import { failOverdueReset } from '../../checks/log/overdue-reset.ts';
import { isPastStorm } from '../../checks/log/xid-storm.ts';
import { checkBus, checkDriver } from '../../checks/visibility.ts';
import { clock } from '../../model/clock.ts';
import type { BugReport } from '../../model/evidence.ts';
import { dated, type Finding, type Observation } from '../../model/finding.ts';
import type {
  GpuReadings,
  GpuTopic,
  PciGpu,
  ToolAnswer,
  ToolReadings,
} from '../../model/readings.ts';
import { isLoss } from '../../model/reasons.ts';
import type { Holder, ReportedGpu } from '../../model/resources/gpu-node.ts';
import { EvidenceRecorder } from './evidence-recorder.ts';
import { GpuChecks } from './gpu-checks.ts';
import type { HostState } from './host-state.ts';
import { toBeConfirmed, VisibilityTracker } from './visibility-tracker.ts';

/**
 * One GPU at one PCI address, and all that has been read of it in this boot. Readings carry the
 * monotonic time at which they began.
 */
export class Slot {
  readonly pciAddress: string;
  readonly logged: LoggedFindings;
  readonly checks: GpuChecks;
  uuid: string | undefined;
  minor: number | undefined;
  model: string | undefined;
  serial: string | undefined;
  hive: string | undefined;
  partitions: number | undefined;
  presence: ReportedGpu['presence'];
  holders: Holder[] | undefined;
  /** The same for GPUs that the same workloads have open. Empty for none, and absent before the first scan. */
  job: string | undefined;
  bus: PciGpu | undefined;
  isBound: boolean | undefined;
  answer: ToolAnswer | undefined;

  readonly #host: HostState;
  readonly #evidence: EvidenceRecorder;
  readonly #visibility: VisibilityTracker;
  #findings: Finding[];
  #validFrom: number;

  constructor(
    host: HostState,
    known: Omit<ReportedGpu, 'findings'> & Partial<ReportedGpu>,
    validFrom: number,
  ) {
    this.#host = host;
    this.pciAddress = known.pciAddress;
    this.uuid = known.uuid;
    this.minor = known.minor;
    this.model = known.model;
    this.serial = known.serial;
    this.hive = known.hive;
    this.partitions = known.partitions;
    this.presence = known.presence;
    this.holders = known.holders;
    this.#findings = known.findings ?? [];
    this.#evidence = new EvidenceRecorder(known.evidence, this.#findings);
    this.#visibility = new VisibilityTracker(host, this.#findings);
    this.logged = new LoggedFindings(this.#findings);
    this.checks = new GpuChecks(host, this.#findings, () =>
      host.pastLinksOf(this.uuid, this.pciAddress),
    );
    this.#validFrom = validFrom;
  }

  /** From the tool's last answer, if it could read the GPU. */
  get readings(): Partial<ToolReadings> | undefined {
    return this.answer?.kind === 'read' ? this.answer.gpu.readings : undefined;
  }

  /** Something looks wrong, and a second reading has to confirm it. */
  get isSuspect(): boolean {
    const isProvisional = this.checks.runner.observations.some(({ provisional }) => provisional);
    return isProvisional || this.#visibility.needsSecondReading(this.#findings);
  }

  /** A reading that began before the GPU last changed is about something else. */
  accepts(readAt: number): boolean {
    return readAt >= this.#validFrom;
  }

  keepEvidence(): void {
    this.#evidence.take(this.report(clock.now()).findings, clock.now());
  }

  /** Of its latest incident. */
  get bugReport(): BugReport | undefined {
    return this.#evidence.evidence?.bugReport;
  }

  noteBugReport(report: BugReport): void {
    this.#evidence.noteBugReport(report);
  }

  /** A reset or a removal looks like a loss, so readings do not count until `endChange`. */
  beginChange(): void {
    this.#validFrom = Infinity;
    this.#evidence.noteChange();
  }

  endChange(): void {
    this.#validFrom = performance.now();
    this.#visibility.restart();
    this.answer = undefined;
    this.#host.driver.forget(this.pciAddress);
    this.checks.restart();
  }

  /** What one driver said is no evidence about the next. */
  forgetDriver(): void {
    this.answer = undefined;
    this.isBound = undefined;
    this.checks.restart();
  }

  recordBus(bus: PciGpu | undefined, readAt: number): void {
    this.bus = bus;
    this.#visibility.busReadAt = readAt;
    this.checks.recordBus(bus, readAt);
    if (bus && this.presence === 'Missing') this.answer = undefined;
    if (bus) this.presence = 'OnBus';
    else if (this.presence === 'OnBus') this.presence = 'Missing';
  }

  recordAnswer(
    answer: ToolAnswer,
    jobPeers: GpuReadings['jobPeers'] | undefined,
    readAt: number,
    startedAtTime: string,
  ): void {
    this.answer = answer;
    this.#visibility.answeredAt = readAt;
    if (answer.kind !== 'read' || checkBus(this) || checkDriver(this, this.#host.vendor.names)) {
      const isOfTool = (topic: GpuTopic) => !this.checks.isFromSysfs(topic);
      const hasFailed = answer.kind === 'hung' || answer.kind === 'failed';
      this.checks.runner.noteSource(isOfTool, { hasFailed });
      return this.checks.runner.interrupt(isOfTool);
    }

    const { model, serial, readings } = answer.gpu;
    this.model = model ?? this.model;
    this.serial = serial ?? this.serial;
    this.#evidence.noteReadings(readings.serviceRecord ?? {}, startedAtTime);
    this.checks.recordTool({ jobPeers, ...readings }, readAt);
    this.logged.clear((finding) => {
      if ((finding.lastSeen ?? finding.since) > startedAtTime) return false;
      const { isOutlived } = this.#host.vendor;
      if (isOutlived?.(finding, this.logged.quietForMs(finding, clock.now()))) return true;
      return disproves(readings, finding) || (isLoss(finding.reason) && this.#visibility.wasLost);
    });
    this.#visibility.wasLost = false;
  }

  report(now: number): ReportedGpu {
    const isRemoved = this.presence === 'Removed';
    if (!isRemoved) this.#updateFindings(now);
    // No spread: for `{ ...a, b }` Node 20 makes a new hidden class each time, in the old heap.
    return {
      pciAddress: this.pciAddress,
      uuid: this.uuid,
      minor: this.minor,
      model: this.model,
      serial: this.serial,
      hive: this.hive,
      partitions: this.partitions,
      presence: this.presence,
      findings: isRemoved ? [] : this.#findings,
      holders: isRemoved ? [] : this.holders,
      bestLinks: isRemoved ? undefined : this.checks.bestLinks,
      nvlinksNotUp: isRemoved ? undefined : this.checks.nvlinksNotUp,
      evidence: this.#evidence.evidence,
    };
  }

  #updateFindings(now: number): void {
    const { unconfirmedFault: fault, observations } = this.checks.runner;
    // A GPU that reads well is in no reset, whatever line has gone missing.
    if (this.answer && !this.readings) failOverdueReset(this.logged, now);
    const visibility = this.#observeVisibility() ?? (fault && toBeConfirmed(fault));
    const live = [...(visibility ? [visibility] : []), ...observations];
    this.logged.clear((finding) => isPastStorm(finding, now));
    const logged = this.logged
      .all()
      .filter((finding) => !this.#visibility.mayYetComeUp(finding, this.#findings))
      .filter((finding) => !this.#isOfFormerDriver(finding))
      .map((finding) =>
        isAwaitingFollowUp(finding, now) ? { ...finding, provisional: true } : finding,
      );
    this.#findings = withoutSymptoms([...logged, ...dated(live, this.#findings, now)]);
    this.#evidence.noteFindings(this.#findings, now);
  }

  /** During the driver's own reset a GPU can read as lost, and is not. */
  #observeVisibility(): Observation | undefined {
    if (
      !this.logged.find('DriverResetting') ||
      this.presence !== 'OnBus' ||
      this.#visibility.wasLost
    )
      return this.#visibility.observe(this, this.#findings);
    this.#visibility.restart();
    return undefined;
  }

  /** A GPU that has since been handed to a virtual machine need not suit the host's driver. */
  #isOfFormerDriver({ reason }: Observation): boolean {
    return FAILED_STARTS.includes(reason) && this.bus?.driver === 'vfio-pci';
  }
}
