import type { SmiRow } from '../../vendors/nvidia/smi/row.ts';
import type { Evidence } from '../../model/evidence.ts';
import { findingKey, healthOf, worstFirst, type Finding } from '../../model/finding.ts';
import { isBroken } from '../../model/health.ts';
import { LIMITS } from '../../model/limits.ts';
import { sameJson } from '../../model/same-json.ts';
import { plainLine } from '../../model/text.ts';
import { isoTime } from '../../model/time.ts';

const FIELDS = [
  'serial',
  'vbios_version',
  'driver_version',
  'kmd_version',
  'ecc.errors.corrected.volatile.total',
  'ecc.errors.uncorrected.volatile.total',
  'ecc.errors.corrected.aggregate.total',
  'ecc.errors.uncorrected.aggregate.total',
  'ecc.errors.uncorrected.aggregate.sram.thresholdExceeded',
  'remapped_rows.correctable',
  'remapped_rows.uncorrectable',
  'remapped_rows.pending',
  'remapped_rows.failure',
  'retired_pages.single_bit_ecc.count',
  'retired_pages.double_bit.count',
  'retired_pages.pending',
  'gpu_recovery_action',
];

/** Gathers the evidence on one GPU's latest incident, up to the moment at which it is changed. */
export class CaseFile {
  evidence: Evidence | undefined;
  /** Sealed: the GPU is still broken, but what it shows now is no longer the original state. */
  #state: 'closed' | 'open' | 'sealed';
  #isBroken: boolean;
  /** Kept past a loss, since a lost GPU cannot be asked for its serial. */
  #last: { row: SmiRow; readAt: string } | undefined;
  #takenFor = '';

  constructor(restored: Evidence | undefined, findings: Finding[]) {
    this.evidence = restored;
    this.#isBroken = restored !== undefined && isBroken(healthOf(findings));
    this.#state = this.#isBroken ? 'sealed' : 'closed';
  }

  noteRow(row: SmiRow, readAt: string): void {
    this.#last = { row, readAt };
  }

  /** Counters that merely grow are not followed, or each reading would be a write. */
  noteFindings(findings: Finding[], now: number): void {
    const wasBroken = this.#isBroken;
    this.#isBroken = isBroken(healthOf(findings));
    if (wasBroken && !this.#isBroken) this.#state = 'closed';
    if (!this.#isBroken) return;
    const hasLaterRow = (this.#last?.readAt ?? '') > (this.evidence?.since ?? '');
    const occasion = `${hasLaterRow} ${findings.map(findingKey).join()}`;
    if (this.#state === 'closed' || occasion !== this.#takenFor) this.take(findings, now);
    this.#takenFor = occasion;
  }

  /** Also for a fault that only the controller knows of, such as a failed active check. */
  take(findings: Finding[], now: number): void {
    if (this.#state === 'sealed') return;
    const readings = FIELDS.flatMap((field): [string, string][] => {
      const cell = this.#last?.row.text(field);
      return cell === undefined ? [] : [[field, plainLine(cell, 100)]];
    });
    const taken = {
      since: (this.#state === 'open' && this.evidence?.since) || isoTime(now),
      readAt: this.#last?.readAt,
      readings: Object.fromEntries(readings),
      kernelLines: kernelLinesOf(findings),
    };
    const isNews = !sameJson({ ...taken, readAt: '' }, { ...this.evidence, readAt: '' });
    if (isNews) this.evidence = taken;
    this.#state = 'open';
  }

  noteChange(): void {
    this.#state = this.#isBroken ? 'sealed' : 'closed';
  }
}

function kernelLinesOf(findings: Finding[]): string[] {
  const logged = findings.filter(({ check }) => check === 'kernel-log');
  const kept = new Set(worstFirst(logged).slice(0, LIMITS.evidenceLines));
  return logged
    .filter((finding) => kept.has(finding))
    .map(({ since, evidence, message }) => `${since} ${evidence ?? message}`);
}
