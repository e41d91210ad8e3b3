import type { Finding } from '../model/finding.ts';
import { POLICY_TABLE } from '../model/reasons.ts';
import { isoTime } from '../model/time.ts';
import type { GpuLogEvent, Sighting } from './driver-messages.ts';

const MAX_HARMLESS_FINDINGS = 8;

interface Entry {
  first: Finding;
  lastSeenAt: number;
  historic: boolean;
}

const keyOf = ({ reason, xid }: Pick<Sighting, 'reason' | 'xid'>) => `${reason}/${xid}`;

function findingOf({ first, lastSeenAt, historic }: Entry): Finding {
  return { ...first, lastSeen: isoTime(lastSeenAt), historic: historic || undefined };
}

/** What the kernel has logged about one GPU or node. Repeats merge, and silence clears nothing. */
export class LoggedFindings {
  /** Lines seen for each code. Clearing a finding leaves its count. */
  readonly xidCounts = new Map<number, number>();
  readonly #entries = new Map<string, Entry>();

  constructor(restored: Finding[] = []) {
    for (const first of restored.filter(({ check }) => check === 'kernel-log')) {
      const lastSeenAt = Date.parse(first.lastSeen ?? first.since);
      this.#entries.set(keyOf(first), { first, lastSeenAt, historic: first.historic ?? false });
    }
  }

  all(): Finding[] {
    return [...this.#entries.values()].map(findingOf);
  }

  apply(event: GpuLogEvent, now: number, historic: boolean): void {
    if (event.kind === 'identity') return;
    if (event.xid !== undefined)
      this.xidCounts.set(event.xid, (this.xidCounts.get(event.xid) ?? 0) + 1);
    if (event.kind === 'fault') this.add(event.sighting, now, historic);
    if (event.kind === 'recovered') this.recover(event.xid);
  }

  /** The driver has said, with this Xid, that the GPU needs no recovery any more. */
  recover(recoveryXid: number): void {
    this.clear(({ reason, xid }) => POLICY_TABLE[reason].remedy === 'Reset' || xid === recoveryXid);
  }

  add(sighting: Sighting, now: number, historic: boolean): void {
    const key = keyOf(sighting);
    const known = this.#entries.get(key);
    if (known) {
      known.lastSeenAt = now;
      known.historic = historic;
      return;
    }
    const first = { ...sighting.describe(), since: isoTime(now) };
    this.#entries.set(key, { first, lastSeenAt: now, historic });

    const harmless = [...this.#entries.values()]
      .map((entry) => entry.first)
      .filter(({ reason }) => POLICY_TABLE[reason].health === 'Healthy');
    const [oldest] = harmless;
    if (oldest && harmless.length > MAX_HARMLESS_FINDINGS) this.#entries.delete(keyOf(oldest));
  }

  /** Takes over the other's findings, without its counts. */
  absorb(other: LoggedFindings): void {
    for (const { first, lastSeenAt, historic } of other.#entries.values())
      this.add({ ...first, describe: () => first }, lastSeenAt, historic);
  }

  clear(isOver: (finding: Finding) => boolean): void {
    for (const [key, entry] of this.#entries) {
      if (isOver(findingOf(entry))) this.#entries.delete(key);
    }
  }
}
