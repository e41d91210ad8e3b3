import type { Finding } from '../model/finding.ts';
import { LIMITS } from '../model/limits.ts';
import { POLICY_TABLE } from '../model/reasons.ts';
import { isoTime } from '../model/time.ts';
import { isKnownXid } from '../model/xid-catalog.ts';
import type { GpuLogEvent, Sighting } from './driver-messages.ts';

const DROP_NOTE = ` (older harmless findings are dropped past the limit of ${LIMITS.harmlessFindings})`;

interface Entry {
  first: Finding;
  lastSeenAt: number;
  historic: boolean;
}

const keyOf = ({ reason, xid }: Pick<Sighting, 'reason' | 'xid'>) => `${reason}/${xid}`;
const isHarmless = ({ reason }: Finding) => POLICY_TABLE[reason].health === 'Healthy';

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
    if (event.xid !== undefined) this.#count(event.xid);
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
    const hasDropped = isHarmless(first) && this.#makeRoomForHarmless();
    if (hasDropped && !first.message.endsWith(DROP_NOTE)) first.message += DROP_NOTE;
    this.#entries.set(key, { first, lastSeenAt: now, historic });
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

  /** Each code is a series of the metrics. */
  #count(xid: number): void {
    const count = this.xidCounts.get(xid) ?? 0;
    const hasRoom = this.xidCounts.size < LIMITS.countedXidCodes;
    if (count > 0 || hasRoom || isKnownXid(xid)) this.xidCounts.set(xid, count + 1);
  }

  /** Returns whether one had to go. Faults need no limit, since only so many codes are faults. */
  #makeRoomForHarmless(): boolean {
    const harmless = [...this.#entries.values()].filter(({ first }) => isHarmless(first));
    if (harmless.length < LIMITS.harmlessFindings) return false;
    const stalest = harmless.reduce((a, b) => (b.lastSeenAt < a.lastSeenAt ? b : a));
    return this.#entries.delete(keyOf(stalest.first));
  }
}
