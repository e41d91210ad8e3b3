import { healthOf, type Observation } from '../model/finding.ts';
import { isBroken } from '../model/health.ts';
import type { CheckStats } from '../model/snapshots.ts';
import { groupOf, type Check, type CheckLimits, type Numbers } from './check.ts';
import { evaluate, failureOf, hasNeeds } from './evaluate.ts';
import { CounterGrowth } from './history/counter-growth.ts';
import { GracePeriod } from './history/grace-period.ts';
import { Peaks } from './history/peaks.ts';

export interface CheckRunnerOptions {
  /** Values can change while the agent runs, so none is copied out. */
  settings: CheckLimits;
  /** An earlier agent's findings, which stand until a reading shows otherwise. */
  restored: Observation[];
  graceMs: (of: 'state' | 'link') => number;
  /** The peaks that are known from elsewhere. */
  pastPeaks: () => Numbers;
  /** Hardware that is starting counts errors that mean nothing. */
  isStarting: () => boolean;
  /** Called once when a check begins to fail. */
  onError: (check: string, error: unknown) => void;
}

interface CheckState<Readings> {
  check: Check<Readings>;
  grace: GracePeriod;
  growth: CounterGrowth;
  peaks: Peaks;
  failure?: Observation;
  hasSourceFailed?: boolean;
  durationSeconds?: number;
}

interface Summary {
  observations: Observation[];
  pending: Observation[];
  unconfirmedFault?: Observation;
  peaks: Numbers;
}

/** Runs a list of checks on one GPU or node as its readings come, and keeps what each needs of the past. */
export class CheckRunner<Readings> {
  readonly #options: CheckRunnerOptions;
  readonly #states: CheckState<Readings>[];
  #summary: Summary | undefined;

  constructor(checks: Check<Readings>[], options: CheckRunnerOptions) {
    this.#options = options;
    this.#states = checks.map((check) => {
      const restored = options.restored.filter(
        (finding) => finding.check === groupOf(check) && check.reasons.includes(finding.reason),
      );
      const grace = new GracePeriod(restored);
      return { check, grace, growth: new CounterGrowth(), peaks: new Peaks() };
    });
  }

  get observations(): Observation[] {
    return this.#sumUp().observations;
  }

  /** Seen, but not for long enough yet. */
  get pending(): Observation[] {
    return this.#sumUp().pending;
  }

  /** A fault that has yet to last, of a check that wants its subject Unknown meanwhile. */
  get unconfirmedFault(): Observation | undefined {
    return this.#sumUp().unconfirmedFault;
  }

  get peaks(): Numbers {
    return this.#sumUp().peaks;
  }

  /** Only of the checks that have run, or should have. */
  get stats(): CheckStats[] {
    return this.#states
      .filter(
        ({ durationSeconds, hasSourceFailed }) => durationSeconds !== undefined || hasSourceFailed,
      )
      .map(({ check, failure, hasSourceFailed, durationSeconds }) => ({
        name: check.name,
        isSuccess: !failure && !hasSourceFailed,
        durationSeconds,
      }));
  }

  /** Runs each check whose needs are among these. Returns all that they found, lasting or not. */
  record(readings: Partial<Readings>, readAt: number): Observation[] {
    const found: Observation[] = [];
    for (const state of this.#states)
      if (hasNeeds(state.check, readings)) found.push(...this.#runAlone(state, readings, readAt));
    this.#summary = undefined;
    return found;
  }

  /** For a gap in these readings, across which nothing has been seen to last. */
  interrupt(isAffected: (topic: keyof Readings) => boolean): void {
    for (const { grace } of this.#needing(isAffected)) grace.interrupt();
    this.#summary = undefined;
  }

  /** A source that hangs has failed. One that answers, but has no such reading, has not. */
  noteSource(
    isAffected: (topic: keyof Readings) => boolean,
    { hasFailed }: { hasFailed: boolean },
  ): void {
    for (const state of this.#needing(isAffected)) state.hasSourceFailed = hasFailed;
  }

  /** For a reset or a new driver. What is confirmed stands until it is read again. */
  restart(): void {
    for (const { grace, growth } of this.#states) {
      grace.interrupt();
      growth.rebase();
    }
    this.#summary = undefined;
  }

  /** Kept until a check runs or is interrupted, so that a logged fault's report asks none of them. */
  #sumUp(): Summary {
    if (this.#summary) return this.#summary;
    const summary: Summary = { observations: [], pending: [], peaks: {} };
    for (const { check, grace, peaks, failure } of this.#states) {
      summary.observations.push(...grace.confirmed);
      if (failure) summary.observations.push(failure);
      summary.pending.push(...grace.pending);
      if (check.isUnknownMeanwhile)
        summary.unconfirmedFault ??= grace.pending.find((seen) => isBroken(healthOf([seen])));
      if (check.peaks) Object.assign(summary.peaks, peaks.best);
    }
    return (this.#summary = summary);
  }

  #needing(isAffected: (topic: keyof Readings) => boolean): CheckState<Readings>[] {
    return this.#states.filter(({ check }) => check.needs.some(isAffected));
  }

  #runAlone(state: CheckState<Readings>, readings: Readings, readAt: number): Observation[] {
    const startedAt = performance.now();
    let found: Observation[] = [];
    try {
      found = this.#run(state, readings, readAt);
      state.failure = undefined;
    } catch (error) {
      if (!state.failure) this.#options.onError(state.check.name, error);
      state.failure = failureOf(state.check, error);
      state.grace.interrupt();
    }
    state.durationSeconds = (performance.now() - startedAt) / 1000;
    state.hasSourceFailed = false;
    return found;
  }

  #run(state: CheckState<Readings>, readings: Readings, readAt: number): Observation[] {
    const { check, grace, growth, peaks } = state;
    const { settings, graceMs, pastPeaks, isStarting } = this.#options;
    if (isStarting()) growth.rebase();
    if (check.peaks) peaks.record(check.peaks(readings), pastPeaks());
    const windowMs = check.counterWindowMs ?? settings.errorWindow ?? 0;
    const found = evaluate(check, readings, {
      settings,
      growth: check.counters ? growth.record(check.counters(readings), readAt, windowMs) : {},
      best: peaks.best,
      previous: grace.confirmed,
    });
    if (found) grace.record(found, readAt, check.mustLast ? graceMs(check.mustLast) : 0);
    else grace.interrupt();
    return found ?? [];
  }
}

/** One entry for each check, however many GPUs it has run on. */
export function sumStats(all: CheckStats[]): CheckStats[] {
  return [...new Set(all.map(({ name }) => name))].map((name) => {
    const runs = all.filter((stats) => stats.name === name);
    return {
      name,
      isSuccess: runs.every(({ isSuccess }) => isSuccess),
      durationSeconds: runs.reduce((sum, { durationSeconds = 0 }) => sum + durationSeconds, 0),
    };
  });
}
