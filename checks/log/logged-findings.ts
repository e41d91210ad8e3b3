import type { Finding } from '../../model/finding.ts';
import { LIMITS } from '../../model/limits.ts';
import { POLICY_TABLE, type Reason } from '../../model/reasons.ts';
import { isoTime, MINUTE, msSince, SECOND } from '../../model/time.ts';
import { DOUBLE_BIT_XID, isKnownXid, REMAP_XIDS } from '../../model/xid-catalog.ts';
import type { GpuFault, GpuLogEvent, LogFinding } from './events.ts';
import { STORM_WINDOW_MS, XID_STORM, XidRate } from './xid-storm.ts';

/** How long the lines that follow a fault get to change what it means. */
export const FOLLOW_UP_MS = 2 * SECOND;
/** The lines of one error are not always in the same order. */
const SAME_BURST_MS = 500;
const DROP_NOTE = ` (older harmless findings are dropped past the limit of ${LIMITS.harmlessFindings})`;

interface PlaceInLog {
  /** The line's time in milliseconds, by the log's own clock. */
  loggedAt?: number;
  sequence?: number;
}

interface Entry {
  first: Finding;
  variant?: string;
  lastSeenAt: number;
  historic: boolean;
  sequence?: number;
  /** By the log's own clock, where its lines have a time. */
  firstLoggedAt?: number;
  lastLoggedAt?: number;
}

const keyOf = ({ reason, xid }: Pick<LogFinding, 'reason' | 'xid'>, variant = '') =>
  `${reason}/${xid}/${variant}`;
const LONE_DOUBLE_BIT = keyOf({ reason: 'FatalXid', xid: DOUBLE_BIT_XID });
const REMAPPED_DOUBLE_BIT = keyOf({ reason: 'DrainAndReset', xid: DOUBLE_BIT_XID });
const isHarmless = ({ reason }: Pick<Finding, 'reason'>) =>
  POLICY_TABLE[reason].health === 'Healthy';

/** Lines without a time count as close together. */
function follows(later: number | undefined, earlier: number | undefined, withinMs: number) {
  return later === undefined || earlier === undefined || Math.abs(later - earlier) <= withinMs;
}

function findingOf({ first, lastSeenAt, historic, sequence }: Entry): Finding {
  return { ...first, sequence, lastSeen: isoTime(lastSeenAt), historic: historic || undefined };
}

/** A remap may yet follow an Xid 48, and the other GPUs may yet ask for the same reboot. */
export function isAwaitingFollowUp(finding: Finding, now: number): boolean {
  const canChange = keyOf(finding) === LONE_DOUBLE_BIT || finding.reason === 'RebootRequired';
  return canChange && Math.abs(msSince(finding.since, now)) < FOLLOW_UP_MS;
}

/** What the kernel has logged about one GPU or node. Repeats merge, and silence clears no fault. */
export class LoggedFindings {
  /** Lines seen for each code. Clearing a finding leaves its count. */
  readonly xidCounts = new Map<number, number>();
  readonly #entries = new Map<string, Entry>();
  readonly #harmlessXids = new XidRate();
  #lastRemap: { loggedAt?: number } | undefined;
  #logTime = NaN;

  constructor(restored: Finding[] = []) {
    for (const finding of restored.filter(({ check }) => check === 'kernel-log')) {
      const first = { ...finding, provisional: undefined };
      const lastSeenAt = Date.parse(first.lastSeen ?? first.since);
      // When it was logged is not stored, so only what still awaited its follow-up is close to new lines.
      const loggedAt = finding.provisional ? undefined : -Infinity;
      this.#entries.set(keyOf(first), {
        ...{ first, lastSeenAt, historic: first.historic ?? false, sequence: first.sequence },
        ...{ firstLoggedAt: loggedAt, lastLoggedAt: loggedAt },
      });
    }
  }

  all(): Finding[] {
    return [...this.#entries.values()].map(findingOf);
  }

  /** For a reason that comes with no Xid. */
  find(reason: Reason): Finding | undefined {
    const entry = this.#entries.get(keyOf({ reason }));
    return entry && findingOf(entry);
  }

  apply(event: GpuLogEvent, now: number, historic: boolean, place: PlaceInLog = {}): void {
    const { loggedAt } = place;
    if (event.kind === 'identity') return;
    if (event.kind === 'over') return this.clear(({ reason }) => event.reasons.includes(reason));
    if (event.xid !== undefined) this.#count(event.xid);
    if (event.kind === 'recovered') return this.recover(event.xid);
    this.add(this.#inContext(event, loggedAt), now, historic, place);
    if (REMAP_XIDS.includes(event.xid ?? 0)) this.#noteRemap(loggedAt);
    if (event.xid === undefined || loggedAt === undefined || !isHarmless(event.finding)) return;
    // Without a sequence, since the controller must not keep it once the storm is over.
    if (this.#harmlessXids.add(loggedAt)) this.add(XID_STORM, now, historic, { loggedAt });
  }

  /** The log's own clock has reached this time, which can end a storm. */
  advanceTo(time: number): void {
    this.#logTime = time;
    const key = keyOf(XID_STORM);
    const last = this.#entries.get(key)?.lastLoggedAt ?? NaN;
    if (Number.isFinite(last) && time - last > STORM_WINDOW_MS) this.#entries.delete(key);
  }

  /** Since the finding's last line. That may have been old already when it was read. */
  quietForMs(finding: Finding, now: number): number {
    const byLog = this.#logTime - (this.#entries.get(keyOf(finding))?.lastLoggedAt ?? NaN);
    const sinceRead = msSince(finding.lastSeen ?? finding.since, now);
    return Number.isFinite(byLog) ? Math.max(byLog, sinceRead) : sinceRead;
  }

  /** The driver has said, with this Xid, that the GPU needs no recovery any more. */
  recover(recoveryXid: number): void {
    this.clear(({ reason, xid }) => POLICY_TABLE[reason].remedy === 'Reset' || xid === recoveryXid);
  }

  add(finding: LogFinding, now: number, historic: boolean, place: PlaceInLog = {}): void {
    const { loggedAt, sequence } = place;
    const { variant } = finding;
    const key = keyOf(finding, variant);
    const known = this.#entries.get(key);
    if (known) {
      known.lastSeenAt = now;
      known.historic = historic;
      known.lastLoggedAt = loggedAt;
      known.sequence = sequence;
      return;
    }
    if (variant !== undefined && this.#hasQuotedEnough()) return;
    const first = { ...finding.describe(), reason: finding.reason, since: isoTime(now) };
    const hasDropped = isHarmless(first) && this.#makeRoomForHarmless();
    if (hasDropped && !first.message.endsWith(DROP_NOTE)) first.message += DROP_NOTE;
    this.#entries.set(key, {
      ...{ first, variant, lastSeenAt: now, historic, sequence },
      ...{ firstLoggedAt: loggedAt, lastLoggedAt: loggedAt },
    });
  }

  /** Takes over the other's findings, without its counts. */
  absorb(other: LoggedFindings): void {
    for (const { first, variant, lastSeenAt, historic } of other.#entries.values())
      this.add({ ...first, variant, describe: () => first }, lastSeenAt, historic);
  }

  clear(isOver: (finding: Finding) => boolean): void {
    for (const [key, entry] of this.#entries) {
      if (isOver(findingOf(entry))) this.#entries.delete(key);
    }
  }

  /** What a line means after those before it. */
  #inContext({ finding, isIndirect }: GpuFault, loggedAt: number | undefined): LogFinding {
    if (isIndirect) {
      // A harmless line from long ago says nothing of this error.
      const cause = [...this.#entries.values()].findLast(
        ({ first, lastLoggedAt }) =>
          first.xid === finding.xid &&
          (!isHarmless(first) || follows(loggedAt, lastLoggedAt, MINUTE)),
      );
      return cause ? { ...finding, reason: cause.first.reason } : finding;
    }
    if (finding.xid !== DOUBLE_BIT_XID) return finding;
    // The driver logs the 48 again for each channel that it ends.
    const remapped = this.#entries.get(REMAPPED_DOUBLE_BIT);
    const isRemapped =
      (this.#lastRemap && follows(loggedAt, this.#lastRemap.loggedAt, SAME_BURST_MS)) ||
      (remapped && follows(loggedAt, remapped.lastLoggedAt, FOLLOW_UP_MS));
    return isRemapped ? { ...finding, reason: 'DrainAndReset' } : finding;
  }

  /** NVIDIA asks for a reset at once only after a lone Xid 48. With a remap, work may finish. */
  #noteRemap(loggedAt: number | undefined): void {
    this.#lastRemap = { loggedAt };
    const lone = this.#entries.get(LONE_DOUBLE_BIT);
    if (!lone || !follows(loggedAt, lone.firstLoggedAt, FOLLOW_UP_MS)) return;
    this.#entries.delete(LONE_DOUBLE_BIT);
    const first = { ...lone.first, reason: 'DrainAndReset' as const };
    this.#entries.set(REMAPPED_DOUBLE_BIT, { ...lone, first, lastLoggedAt: loggedAt });
  }

  /** Each code is a series of the metrics. */
  #count(xid: number): void {
    const count = this.xidCounts.get(xid) ?? 0;
    const hasRoom = this.xidCounts.size < LIMITS.countedXidCodes;
    if (count > 0 || hasRoom || isKnownXid(xid)) this.xidCounts.set(xid, count + 1);
  }

  #hasQuotedEnough(): boolean {
    const quoted = [...this.#entries.values()].filter(({ variant }) => variant !== undefined);
    return quoted.length >= LIMITS.quotedDriverErrors;
  }

  /** Returns whether one had to go. Faults need no limit, since only so many codes are faults. */
  #makeRoomForHarmless(): boolean {
    const harmless = [...this.#entries.values()].filter(({ first }) => isHarmless(first));
    if (harmless.length < LIMITS.harmlessFindings) return false;
    const stalest = harmless.reduce((a, b) => (b.lastSeenAt < a.lastSeenAt ? b : a));
    return this.#entries.delete(keyOf(stalest.first));
  }
}
