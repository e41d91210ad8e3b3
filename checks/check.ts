import type { Observation } from '../model/finding.ts';
import type { GpuReadings, NodeReadings } from '../model/readings.ts';
import type { Reason } from '../model/reasons.ts';
import type { AgentSettings, Expectations } from '../model/settings/definitions.ts';
import { plainLine } from '../model/text.ts';

/** A single look, as at a saved file, has only the expectations. */
export type CheckLimits = Expectations &
  Partial<Pick<AgentSettings, 'errorWindow' | 'pcieErrorLimit' | 'driverUpgradeTimeout'>>;

export type Numbers = Record<string, number | undefined>;

/** A finding, before it gets its check's name. It gets its start time too, unless it brings one. */
export type Found = Omit<Observation, 'check'> & { since?: string };

export interface CheckContext {
  settings: CheckLimits;
  /** How much each of the check's `counters` has grown within `errorWindow`. */
  growth: Numbers;
  /** The highest that each of the check's `peaks` has been. */
  best: Numbers;
  /** What the check found last time. Absent in a single look. */
  previous?: Observation[];
}

/** A pure function from some readings to findings, and what it wants done around that. */
export interface Check<Readings, Need extends keyof Readings = keyof Readings> {
  /** The `check` label of its metrics. */
  name: string;
  /** The `check` of its findings, where several checks share one. Else that is its name. */
  group?: string;
  /** One line for the reference. */
  reads: string;
  /** These are read for it, and it sees no others. One source has to give them all. */
  needs: Need[];
  reasons: Reason[];
  /** Only if it lasts, for `degradedGrace`. A `link` also gets time to come up after a boot. */
  mustLast?: 'state' | 'link';
  /** While a fault has yet to last, the GPU is Unknown, and so is not put back in service. */
  isUnknownMeanwhile?: boolean;
  /** Only if it grew. */
  counters?: (readings: Pick<Readings, Need>) => Numbers;
  /** For `counters` that are judged over another time than `errorWindow`. */
  counterWindowMs?: number;
  /** Against its own past. */
  peaks?: (readings: Pick<Readings, Need>) => Numbers;
  /** Nothing if the readings show neither a fault nor its end. What was found before then stands. */
  evaluate: (readings: Pick<Readings, Need>, context: CheckContext) => Found[] | undefined;
}

export type GpuCheck = Check<GpuReadings>;
export type NodeCheck = Check<NodeReadings>;

// With these, a check that uses a reading which it has not asked for does not compile.
export function gpuCheck<Need extends keyof GpuReadings>(
  check: Check<GpuReadings, Need>,
): GpuCheck {
  return check;
}

export function nodeCheck<Need extends keyof NodeReadings>(
  check: Check<NodeReadings, Need>,
): NodeCheck {
  return check;
}

/** Both texts may come from outside. */
export function finding(reason: Reason, message: string, evidence?: string): Found {
  return { reason, message: plainLine(message), evidence: evidence && plainLine(evidence) };
}

export function groupOf({ name, group = name }: { name: string; group?: string }): string {
  return group;
}
