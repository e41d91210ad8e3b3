import { findingKey, observe, type Finding } from '../../../model/finding.ts';
import { LIMITS } from '../../../model/limits.ts';
import type { Reason } from '../../../model/reasons.ts';
import { plainLine } from '../../../model/text.ts';
import { DAY, HOUR, isoTime, msSince } from '../../../model/time.ts';
import { isWithin, SERVER_LOG, type ServerEvent, type ServerFault } from './events.ts';

/** These end when no line has come for so long. A fault never ends by silence. */
const QUIET_MS: Partial<Record<Reason, number>> = {
  CorrectedMemoryErrors: DAY,
  HardwareError: DAY,
  DiskErrors: DAY,
  DiskResetting: HOUR,
  NetworkAdapterUnhealthy: DAY,
  TransceiverHot: DAY,
};
const OTHER_PARTS = 'others';

export interface ServerLine {
  text: string;
  /** In milliseconds, by the log's own clock. */
  loggedAt?: number;
  now: number;
  historic?: boolean;
}

/** What one boot's log says of the server: a finding for each reason and part. */
export class ServerFindings {
  readonly #entries = new Map<string, { finding: Finding; loggedAt?: number }>();
  /** The last day's lines of what has a rate, and no more of them than reach its limit. */
  readonly #recent = new Map<string, { at: number; count: number }[]>();

  constructor(restored: Finding[] = []) {
    for (const finding of restored.filter(({ check }) => check === SERVER_LOG))
      this.#entries.set(findingKey(finding), { finding });
  }

  all(now: number): Finding[] {
    this.clear(
      ({ reason, since, lastSeen = since }) =>
        msSince(lastSeen, now) > (QUIET_MS[reason] ?? Infinity),
    );
    return [...this.#entries.values()].map(({ finding }) => finding);
  }

  /** Returns whether a finding has begun or ended. */
  apply(event: ServerEvent, line: ServerLine): boolean {
    const before = this.#entries.size;
    if (event.kind === 'ended')
      this.clear(
        ({ reason, part }) => event.reasons.includes(reason) && isWithin(part, event.part),
      );
    else if (this.count(event, line.loggedAt)) this.#add(event, line);
    return this.#entries.size !== before;
  }

  /** Returns whether the line is a fault, given those before it. */
  count({ reason, part, rate }: ServerFault, at = 0): boolean {
    if (!rate) return true;
    if (rate.count === 0) return false;
    const key = `${reason}/${part}`;
    const recent = (this.#recent.get(key) ?? []).filter((line) => Math.abs(at - line.at) <= DAY);
    recent.push({ at, count: rate.count });
    this.#recent.delete(key);
    this.#recent.set(key, recent.slice(-rate.limit));
    const [stalest = ''] = this.#recent.keys();
    if (this.#recent.size > LIMITS.serverParts) this.#recent.delete(stalest);
    return recent.reduce((sum, { count }) => sum + count, 0) >= rate.limit;
  }

  /** The log's own clock has reached this time. */
  advanceTo(time: number): void {
    for (const [key, { finding, loggedAt = time }] of this.#entries) {
      if (time - loggedAt > (QUIET_MS[finding.reason] ?? Infinity)) this.#entries.delete(key);
    }
  }

  clear(isOver: (finding: Finding) => boolean): void {
    for (const [key, { finding }] of this.#entries) if (isOver(finding)) this.#entries.delete(key);
  }

  /** Keeps what it has of the same reason and part. */
  adopt(finding: Finding): void {
    const { key, ...kept } = this.#place(finding);
    if (!this.#entries.has(key)) this.#entries.set(key, { finding: { ...finding, ...kept } });
  }

  #add(event: ServerFault, { text, loggedAt, now, historic }: ServerLine): void {
    const { key, part, message } = this.#place(event);
    const first = this.#entries.get(key)?.finding ?? {
      ...observe(SERVER_LOG, event.reason, message, text),
      ...{ part, since: isoTime(now) },
    };
    const finding = { ...first, lastSeen: isoTime(now), historic: historic || undefined };
    this.#entries.set(key, { finding, loggedAt });
  }

  /** Past the limit, all further parts share one finding. */
  #place({ reason, message, part: named }: Pick<Finding, 'reason' | 'message' | 'part'>) {
    const keyOf = (part?: string) => findingKey({ check: SERVER_LOG, reason, message, part });
    const part = named && plainLine(named, 120);
    const alike = () =>
      [...this.#entries.values()].filter(({ finding }) => finding.reason === reason).length;
    if (this.#entries.has(keyOf(part)) || alike() < LIMITS.partsPerReason)
      return { key: keyOf(part), part, message };
    const more = `${message}. Parts past the limit of ${LIMITS.partsPerReason} are not listed`;
    return { key: keyOf(OTHER_PARTS), part: OTHER_PARTS, message: more };
  }
}
