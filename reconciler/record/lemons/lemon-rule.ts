// Which nodes and GPUs keep failing: pure functions.
import type { Lemon } from '../../../model/lemons.ts';
import type { ControllerSettings } from '../../../model/settings/definitions.ts';
import { DAY, HOUR, isoTime } from '../../../model/time.ts';
import type { FaultHistory, PastFault } from './fault-history.ts';

/** A reset or a reboot can bring out the next finding of the same trouble. */
const SAME_OUTAGE_MS = HOUR;
/** An incident can open long after its first finding, as when no controller ran. */
const LATEST_NEWS_MS = DAY;
const FAULTS_SHOWN = 10;

export type LemonRule = Pick<ControllerSettings, 'lemonFaults' | 'lemonWindow' | 'lemonDuration'>;

export interface LemonFacts {
  history: FaultHistory;
  rule: LemonRule;
  now: number;
  isCleared: (incident: string) => boolean;
}

export interface Outage {
  start: number;
  end: number;
  faults: [PastFault, ...PastFault[]];
}

/** Oldest first. */
export function outagesOf(faults: PastFault[]): Outage[] {
  const outages: Outage[] = [];
  const inOrder = faults.toSorted(
    (a, b) => a.start - b.start || (a.incident < b.incident ? -1 : 1),
  );
  for (const fault of inOrder) {
    const last = outages.at(-1);
    // A pod shows that the hardware was at work, even if an earlier incident is still open.
    if (last && fault.start <= (fault.hasHitPods ? last.start : last.end) + SAME_OUTAGE_MS) {
      last.faults.push(fault);
      last.end = Math.max(last.end, fault.end);
    } else {
      outages.push({ start: fault.start, end: fault.end, faults: [fault] });
    }
  }
  return outages;
}

/** The node itself if it is one, and those among the GPUs that it has now. */
export function findLemons(node: string, uuids: string[], facts: LemonFacts): Lemon[] {
  const { history, now } = facts;
  const ofGpu = (uuid: string) => judge(history.ofGpu(uuid), facts);
  // What a lemon did here is its own record, and leaves with it.
  const faults = history
    .onNode(node)
    .filter(({ uuid }) => !uuid || uuids.includes(uuid) || !ofGpu(uuid));
  const lemon = (uuid: string | undefined, verdict: Verdict | undefined): Lemon[] =>
    verdict && verdict.until > now ? [{ node, uuid, ...shown(verdict) }] : [];

  const gpus = uuids.toSorted().flatMap((uuid) => lemon(uuid, ofGpu(uuid)));
  const own = judge(faults, facts);
  const ownFaults = own?.outages.flatMap((outage) => outage.faults) ?? [];
  const isOneGpu = gpus.some(({ uuid }) => ownFaults.every((fault) => fault.uuid === uuid));
  return isOneGpu ? gpus : [...lemon(undefined, own), ...gpus];
}

interface Verdict {
  /** Those of the last window that had enough. */
  outages: Outage[];
  until: number;
}

/** For the faults of one node or GPU. Nothing if they never made it a lemon. */
function judge(faults: PastFault[], { rule, isCleared }: LemonFacts): Verdict | undefined {
  const outages = outagesOf(faults.filter(({ incident }) => !isCleared(incident))).filter(
    (outage) => !hasSharedCause(outage),
  );
  const repeats = outages.filter(({ start }, place) => {
    const first = outages[place - rule.lemonFaults + 1];
    return first && start - first.start <= rule.lemonWindow;
  });
  const last = repeats.at(-1);
  if (!last) return undefined;
  return {
    outages: outages.filter(
      ({ start }) => start <= last.start && last.start - start <= rule.lemonWindow,
    ),
    until: Math.max(...repeats.map(({ end }) => end)) + rule.lemonDuration,
  };
}

/** A rack's power can also give each node a finding that the others lack. */
function hasSharedCause({ start, faults }: Outage): boolean {
  return faults.some((fault) => fault.isShared && fault.start <= start + SAME_OUTAGE_MS);
}

function shown({ outages, until }: Verdict): Pick<Lemon, 'until' | 'faults'> {
  return {
    until: until < Infinity ? isoTime(until) : undefined,
    faults: outages.slice(-FAULTS_SHOWN).map(({ faults: [{ incident, reason, start }] }) => ({
      incident,
      reason,
      at: isoTime(start),
    })),
  };
}

/** Drops the faults that are behind no lemon now, and are too old to make one. */
export function forgetOldFaults({ history, rule, now }: Omit<LemonFacts, 'isCleared'>): void {
  const needed = new Set<PastFault>();
  for (const faults of history.groups()) {
    const recent = outagesOf(faults).find(({ end }) => end + rule.lemonDuration > now);
    let from = Math.min(recent?.start ?? now, now - LATEST_NEWS_MS) - rule.lemonWindow;
    for (const fault of faults.toSorted((a, b) => b.end - a.end)) {
      if (fault.end + SAME_OUTAGE_MS < from) break;
      needed.add(fault);
      // Without the faults that it overlaps, its outage would seem to have begun later.
      from = Math.min(from, fault.start);
    }
  }
  for (const fault of history.all()) if (!needed.has(fault)) history.remove(fault.incident);
}
