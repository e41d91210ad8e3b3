import { findingKey, type Finding, type Observation } from '../model/finding.ts';
import { POLICY_TABLE } from '../model/reasons.ts';
import { isoTime } from '../model/time.ts';
import type { GpuLogEvent } from './driver-messages.ts';

const MAX_HARMLESS_FINDINGS = 8;

/** What the kernel has logged about one GPU or node. Repeats merge, and silence clears nothing. */
export class LoggedFindings {
  /** Lines seen for each code. Clearing a finding leaves its count. */
  readonly xidCounts = new Map<number, number>();
  readonly #findings = new Map<string, Finding>();
  #clock = { now: NaN, text: '' };

  constructor(restored: Finding[] = []) {
    for (const finding of restored.filter(({ check }) => check === 'kernel-log')) {
      this.#findings.set(findingKey(finding), finding);
    }
  }

  all(): Finding[] {
    return [...this.#findings.values()];
  }

  apply(event: GpuLogEvent, now: number, historic: boolean): void {
    if (event.kind === 'identity') return;
    if (event.xid !== undefined)
      this.xidCounts.set(event.xid, (this.xidCounts.get(event.xid) ?? 0) + 1);
    if (event.kind === 'fault') this.add(event.observation, now, historic);
    if (event.kind === 'recovered') this.recover(event.xid);
  }

  /** The driver has said, with this Xid, that the GPU needs no recovery any more. */
  recover(recoveryXid: number): void {
    this.clear(({ reason, xid }) => POLICY_TABLE[reason].remedy === 'Reset' || xid === recoveryXid);
  }

  add(observation: Observation, now: number, historic: boolean): void {
    const key = findingKey(observation);
    const known = this.#findings.get(key);
    // In a storm, most lines come within the same millisecond as the last.
    if (this.#clock.now !== now) this.#clock = { now, text: isoTime(now) };
    const lastSeen = this.#clock.text;
    const first = known ?? { ...observation, since: lastSeen };
    this.#findings.set(key, { ...first, lastSeen, historic: historic || undefined });
    if (known) return;

    const harmless = this.all().filter(({ reason }) => POLICY_TABLE[reason].health === 'Healthy');
    const [oldest] = harmless;
    if (oldest && harmless.length > MAX_HARMLESS_FINDINGS)
      this.#findings.delete(findingKey(oldest));
  }

  /** Takes over the other's findings, without its counts. */
  absorb(other: LoggedFindings): void {
    for (const finding of other.all()) this.add(finding, Date.now(), false);
  }

  clear(isOver: (finding: Finding) => boolean): void {
    for (const [key, finding] of this.#findings) {
      if (isOver(finding)) this.#findings.delete(key);
    }
  }
}
