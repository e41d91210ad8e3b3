import type { PciGpu } from '../../adapters/host/pci-bus.ts';
import type { SmiAnswer } from '../../vendors/nvidia/smi/query.ts';
import type { SmiRow } from '../../vendors/nvidia/smi/row.ts';
import { clock } from '../../model/clock.ts';
import { dated, healthOf, type Finding, type Observation } from '../../model/finding.ts';
import { isBroken } from '../../model/health.ts';
import { isLoss } from '../../model/reasons.ts';
import type { Holder, ReportedGpu } from '../../model/resources/gpu-node.ts';
import { CHANNEL_REPAIR_XID } from '../../model/xid-catalog.ts';
import { withoutSymptoms } from '../../checks/causes.ts';
import { UPGRADE_UNDER_WAY } from '../../checks/driver-upgrade.ts';
import { isAwaitingFollowUp, LoggedFindings } from '../../checks/log/logged-findings.ts';
import { checkRow, disproves, FAILED_STARTS } from '../../checks/smi-reading.ts';
import { checkBus, checkDriver, visibilityFinding } from '../../checks/visibility.ts';
import { CaseFile } from './evidence-recorder.ts';
import { GpuTrends } from './gpu-trends.ts';
import type { HostState } from './host-state.ts';
import { detailsBehind } from '../../vendors/nvidia/smi/details.ts';

const isAlarm = (observation: Observation) => isBroken(healthOf([observation]));
const asksForReboot = ({ reason }: Observation) => reason === 'RebootRequired';
const toBeConfirmed = ({ message }: Observation) =>
  visibilityFinding('ReadingPending', `To be confirmed: ${message}`);

/**
 * One GPU at one PCI address, and all that has been read of it in this boot. Readings carry the
 * monotonic time at which they began.
 */
export class Slot {
  readonly pciAddress: string;
  readonly logged: LoggedFindings;
  readonly trends: GpuTrends;
  uuid: string | undefined;
  minor: number | undefined;
  model: string | undefined;
  presence: ReportedGpu['presence'];
  holders: Holder[] | undefined;
  bus: PciGpu | undefined;
  isBound: boolean | undefined;
  answer: SmiAnswer | undefined;
  /** What only `nvidia-smi -q` shows, kept until that is read again. */
  details: SmiRow | undefined;
  detailsReadAt: number | undefined;

  readonly #host: HostState;
  readonly #caseFile: CaseFile;
  #findings: Finding[];
  /** From the last row, and kept while no new one can be had. */
  #verdicts: Observation[];
  #validFrom: number;
  #busReadAt = 0;
  #answeredAt = 0;
  #suspectedAt: number | undefined;
  #wasAway: boolean;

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
    this.presence = known.presence;
    this.holders = known.holders;
    this.#findings = known.findings ?? [];
    this.#caseFile = new CaseFile(known.evidence, this.#findings);
    this.logged = new LoggedFindings(this.#findings);
    this.trends = new GpuTrends(host, this.#findings, () =>
      host.pastLinksOf(this.uuid, this.pciAddress),
    );
    this.#verdicts = this.#findings.filter(({ check }) =>
      ['memory', 'recovery-action', 'inforom'].includes(check),
    );
    this.#wasAway = this.#findings.some(
      (finding) => finding.check === 'visibility' && isLoss(finding.reason),
    );
    this.details = detailsBehind(this.#findings);
    this.#validFrom = validFrom;
  }

  get row(): SmiRow | undefined {
    return this.answer?.kind === 'row' ? this.answer.row : undefined;
  }

  /** Something looks wrong, and a second reading has to confirm it. */
  get isSuspect(): boolean {
    const isProvisional = this.#verdicts.some(({ provisional }) => provisional);
    return isProvisional || (this.#suspectedAt !== undefined && !this.#isAlarmed());
  }

  /** An old reading must not end a repair that the driver has only just announced. */
  needsDetails(readAt: number): boolean {
    const ageMs = readAt - (this.detailsReadAt ?? -Infinity);
    const isAnnounced = this.logged.all().some(({ xid }) => xid === CHANNEL_REPAIR_XID);
    return isAnnounced || ageMs >= this.#host.settings.linkCheckInterval;
  }

  /** A reading that began before the GPU last changed is about something else. */
  accepts(readAt: number): boolean {
    return readAt >= this.#validFrom;
  }

  keepEvidence(): void {
    this.#caseFile.take(this.report(clock.now()).findings, clock.now());
  }

  /** A reset or a removal looks like a loss, so readings do not count until `endChange`. */
  beginChange(): void {
    this.#validFrom = Infinity;
    this.#caseFile.noteChange();
  }

  endChange(): void {
    this.#validFrom = performance.now();
    this.#suspectedAt = undefined;
    this.answer = undefined;
    this.detailsReadAt = undefined;
    this.trends.restart();
  }

  /** What one driver said is no evidence about the next. */
  forgetDriver(): void {
    this.answer = undefined;
    this.isBound = undefined;
    this.detailsReadAt = undefined;
    this.trends.restart();
  }

  recordBus(bus: PciGpu | undefined, readAt: number): void {
    this.bus = bus;
    this.#busReadAt = readAt;
    this.trends.recordBus(bus, readAt);
    if (bus && this.presence === 'Missing') this.answer = undefined;
    if (bus) this.presence = 'OnBus';
    else if (this.presence === 'OnBus') this.presence = 'Missing';
  }

  recordAnswer(answer: SmiAnswer, readAt: number, startedAtTime: string): void {
    this.answer = answer;
    this.#answeredAt = readAt;
    if (answer.kind !== 'row' || checkBus(this) || checkDriver(this))
      return this.trends.interrupt();

    if (this.details) answer.row.absorb(this.details);
    // nvidia-smi may have read the other GPUs just before the driver asked for their reboot too.
    const wasAsking = this.#verdicts.some(asksForReboot);
    this.#verdicts = checkRow(answer.row).map((verdict) =>
      asksForReboot(verdict) && !wasAsking ? { ...verdict, provisional: true } : verdict,
    );
    this.#caseFile.noteRow(answer.row, startedAtTime);
    this.trends.recordRow(answer.row, readAt);
    this.model = answer.row.model ?? this.model;
    this.logged.clear((finding) => {
      if ((finding.lastSeen ?? finding.since) > startedAtTime) return false;
      return disproves(answer.row, finding) || (isLoss(finding.reason) && this.#wasAway);
    });
    this.#wasAway = false;
  }

  report(now: number): ReportedGpu {
    const { pciAddress, uuid, minor, model, presence, holders } = this;
    const place = { pciAddress, uuid, minor, model, presence };
    if (presence === 'Removed')
      return { ...place, findings: [], holders: [], evidence: this.#caseFile.evidence };

    const { doubt, observations: trends, bestLinks, nvlinksNotUp } = this.trends;
    const visibility = this.#confirmedVisibility() ?? (doubt && toBeConfirmed(doubt));
    const live = [...(visibility ? [visibility] : []), ...this.#verdicts, ...trends];
    const logged = this.logged
      .all()
      .filter((finding) => !this.#mayYetComeUp(finding) && !this.#isOfFormerDriver(finding))
      .map((finding) =>
        isAwaitingFollowUp(finding, now) ? { ...finding, provisional: true } : finding,
      );
    this.#findings = withoutSymptoms([...logged, ...dated(live, this.#findings, now)]);
    this.#caseFile.noteFindings(this.#findings, now);
    const { evidence } = this.#caseFile;
    return { ...place, findings: this.#findings, holders, bestLinks, nvlinksNotUp, evidence };
  }

  /** A driver that is starting can fail to bring a healthy GPU up at the first try. */
  #mayYetComeUp({ reason }: Observation): boolean {
    const isReported = this.#findings.some((finding) => finding.reason === reason);
    return ['InitFailed', 'NotVisible'].includes(reason) && this.#host.isSettling && !isReported;
  }

  /** A GPU that has since been handed to a virtual machine need not suit the host's driver. */
  #isOfFormerDriver({ reason }: Observation): boolean {
    return FAILED_STARTS.includes(reason) && this.bus?.driver === 'vfio-pci';
  }

  #isAlarmed(): boolean {
    return this.#findings.some((finding) => finding.check === 'visibility' && isAlarm(finding));
  }

  #confirmedVisibility(): Observation | undefined {
    const onBus = checkBus(this);
    const observation = onBus ?? (this.#host.upgrade ? UPGRADE_UNDER_WAY : checkDriver(this));
    if (!observation || !isAlarm(observation)) {
      this.#suspectedAt = undefined;
      return observation;
    }
    if (this.#mayYetComeUp(observation)) {
      this.#suspectedAt = undefined;
      return toBeConfirmed(observation);
    }
    const readAt = onBus ? this.#busReadAt : this.#answeredAt;
    this.#suspectedAt ??= readAt;
    if (!this.#isAlarmed() && readAt - this.#suspectedAt < this.#host.settings.lossGrace)
      return toBeConfirmed(observation);
    this.#wasAway ||= isLoss(observation.reason);
    return observation;
  }
}
