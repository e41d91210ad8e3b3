import type { BugReport, Evidence } from '../../model/evidence.ts';
import { findingKey, healthOf, worstFirst, type Finding } from '../../model/finding.ts';
import { isBroken } from '../../model/health.ts';
import { LIMITS } from '../../model/limits.ts';
import { sameJson } from '../../model/same-json.ts';
import { isoTime } from '../../model/time.ts';

/** Gathers the evidence on one GPU's latest incident, up to the moment at which it is changed. */
export class EvidenceRecorder {
  evidence: Evidence | undefined;
  /** Frozen: the GPU is still broken, but what it shows now is no longer the original state. */
  #state: 'closed' | 'open' | 'frozen';
  #isBroken: boolean;
  /** Kept past a loss, since a lost GPU cannot be asked for its serial. */
  #last: { readings: Evidence['readings']; readAt: string } | undefined;
  #takenFor = '';

  constructor(restored: Evidence | undefined, findings: Finding[]) {
    this.evidence = restored;
    this.#isBroken = restored !== undefined && isBroken(healthOf(findings));
    this.#state = this.#isBroken ? 'frozen' : 'closed';
  }

  noteReadings(readings: Evidence['readings'], readAt: string): void {
    this.#last = { readings, readAt };
  }

  /** Counters that merely grow are not followed, or each reading would be a write. */
  noteFindings(findings: Finding[], now: number): void {
    const wasBroken = this.#isBroken;
    this.#isBroken = isBroken(healthOf(findings));
    if (wasBroken && !this.#isBroken) this.#state = 'closed';
    if (!this.#isBroken) return;
    const hasLaterReadings = (this.#last?.readAt ?? '') > (this.evidence?.since ?? '');
    const occasion = `${hasLaterReadings} ${findings.map(findingKey).join()}`;
    if (this.#state === 'closed' || occasion !== this.#takenFor) this.take(findings, now);
    this.#takenFor = occasion;
  }

  /** Also for a fault that only the controller knows of, such as a failed active check. */
  take(findings: Finding[], now: number): void {
    if (this.#state === 'frozen') return;
    const taken = {
      since: (this.#state === 'open' && this.evidence?.since) || isoTime(now),
      readAt: this.#last?.readAt,
      readings: this.#last?.readings ?? {},
      kernelLines: kernelLinesOf(findings),
      bugReport: this.#state === 'open' ? this.evidence?.bugReport : undefined,
    };
    const isNews = !sameJson({ ...taken, readAt: '' }, { ...this.evidence, readAt: '' });
    if (isNews) this.evidence = taken;
    this.#state = 'open';
  }

  noteBugReport(bugReport: BugReport): void {
    this.evidence &&= { ...this.evidence, bugReport };
    // No finding will say when this incident is over, and the next must not inherit its report.
    if (!this.#isBroken) this.#state = 'closed';
  }

  noteChange(): void {
    this.#state = this.#isBroken ? 'frozen' : 'closed';
  }
}

function kernelLinesOf(findings: Finding[]): string[] {
  const logged = findings.filter(({ check }) => check === 'kernel-log');
  const kept = new Set(worstFirst(logged).slice(0, LIMITS.evidenceLines));
  return logged
    .filter((finding) => kept.has(finding))
    .map(({ since, evidence, message }) => `${since} ${evidence ?? message}`);
}
