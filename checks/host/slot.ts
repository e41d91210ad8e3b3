import type { PciGpu } from '../../adapters/host/pci-bus.ts';
import type { SmiAnswer } from '../../adapters/host/smi-query.ts';
import type { SmiRow } from '../../adapters/host/smi-row.ts';
import { dated, healthOf, type Finding, type Observation } from '../../model/finding.ts';
import { isBroken } from '../../model/health.ts';
import { isLoss } from '../../model/reasons.ts';
import type { Holder, ReportedGpu } from '../../model/resources/gpu-node.ts';
import { LoggedFindings } from '../logged-findings.ts';
import { checkRow } from '../smi-reading.ts';
import { checkBus, checkDriver, visibilityFinding } from '../visibility.ts';

const isAlarm = (observation: Observation) => isBroken(healthOf([observation]));

/**
 * One GPU at one PCI address, and all that has been read of it in this boot. Readings carry the
 * monotonic time at which they began.
 */
export class Slot {
  readonly pciAddress: string;
  readonly logged: LoggedFindings;
  uuid: string | undefined;
  minor: number | undefined;
  model: string | undefined;
  presence: ReportedGpu['presence'];
  holders: Holder[] | undefined;
  bus: PciGpu | undefined;
  isBound: boolean | undefined;
  answer: SmiAnswer | undefined;

  #findings: Finding[];
  /** From the last row, and kept while no new one can be had. */
  #verdicts: Observation[];
  #validFrom: number;
  #busReadAt = 0;
  #answeredAt = 0;
  #suspectedAt: number | undefined;
  #wasAway: boolean;

  constructor(known: Omit<ReportedGpu, 'findings'> & Partial<ReportedGpu>, validFrom: number) {
    this.pciAddress = known.pciAddress;
    this.uuid = known.uuid;
    this.minor = known.minor;
    this.model = known.model;
    this.presence = known.presence;
    this.holders = known.holders;
    this.#findings = known.findings ?? [];
    this.logged = new LoggedFindings(this.#findings);
    this.#verdicts = this.#findings.filter(
      ({ check }) => check === 'memory' || check === 'recovery-action',
    );
    this.#wasAway = this.#findings.some(
      (finding) => finding.check === 'visibility' && isLoss(finding.reason),
    );
    this.#validFrom = validFrom;
  }

  get row(): SmiRow | undefined {
    return this.answer?.kind === 'row' ? this.answer.row : undefined;
  }

  /** Something looks wrong, and a second reading has to confirm it. */
  get isSuspect(): boolean {
    return this.#suspectedAt !== undefined && !this.#isAlarmed();
  }

  /** A reading that began before the GPU last changed is about something else. */
  accepts(readAt: number): boolean {
    return readAt >= this.#validFrom;
  }

  /** A reset or a removal looks like a loss, so readings do not count until `endChange`. */
  beginChange(): void {
    this.#validFrom = Infinity;
  }

  endChange(): void {
    this.#validFrom = performance.now();
    this.#suspectedAt = undefined;
    this.answer = undefined;
  }

  recordBus(bus: PciGpu | undefined, readAt: number): void {
    this.bus = bus;
    this.#busReadAt = readAt;
    if (bus && this.presence === 'Missing') this.answer = undefined;
    if (bus) this.presence = 'OnBus';
    else if (this.presence === 'OnBus') this.presence = 'Missing';
  }

  recordAnswer(answer: SmiAnswer, readAt: number, startedAtTime: string): void {
    this.answer = answer;
    this.#answeredAt = readAt;
    if (answer.kind !== 'row' || checkBus(this) || checkDriver(this)) return;

    this.#verdicts = checkRow(answer.row);
    this.model = answer.row.model ?? this.model;
    this.logged.clear((finding) => {
      if ((finding.lastSeen ?? finding.since) > startedAtTime) return false;
      if (finding.reason === 'RemapPending')
        return answer.row.flag('remapped_rows.pending') === false;
      return finding.reason === 'InitFailed' || (isLoss(finding.reason) && this.#wasAway);
    });
    this.#wasAway = false;
  }

  report(now: number, graceMs: number): ReportedGpu {
    const { pciAddress, uuid, minor, model, presence, holders } = this;
    if (presence === 'Removed')
      return { pciAddress, uuid, minor, model, presence, findings: [], holders: [] };

    const visibility = this.#confirmedVisibility(graceMs);
    const live = dated(
      [...(visibility ? [visibility] : []), ...this.#verdicts],
      this.#findings,
      now,
    );
    this.#findings = [...this.logged.all(), ...live];
    return { pciAddress, uuid, minor, model, presence, findings: this.#findings, holders };
  }

  #isAlarmed(): boolean {
    return this.#findings.some((finding) => finding.check === 'visibility' && isAlarm(finding));
  }

  #confirmedVisibility(graceMs: number): Observation | undefined {
    const onBus = checkBus(this);
    const observation = onBus ?? checkDriver(this);
    if (!observation || !isAlarm(observation)) {
      this.#suspectedAt = undefined;
      return observation;
    }
    const readAt = onBus ? this.#busReadAt : this.#answeredAt;
    this.#suspectedAt ??= readAt;
    if (!this.#isAlarmed() && readAt - this.#suspectedAt < graceMs) {
      return visibilityFinding('ReadingPending', `To be confirmed: ${observation.message}`);
    }
    this.#wasAway ||= isLoss(observation.reason);
    return observation;
  }
}
