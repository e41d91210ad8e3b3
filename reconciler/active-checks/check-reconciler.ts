import { ApiError, isConflict } from '../../adapters/kube/errors.ts';
import { clock } from '../../model/clock.ts';
import { readSelector, SELECTOR_RULE } from '../../model/node-selector.ts';
import {
  ACTIVE_CHECKS,
  type ActiveCheck,
  type ActiveCheckStatus,
} from '../../model/resources/active-check.ts';
import { openRunOf, RESULT_LABEL, type Job } from '../../model/resources/check-job.ts';
import { withCondition } from '../../model/resources/metadata.ts';
import { sameJson } from '../../model/same-json.ts';
import type { ActiveCheckSnapshot } from '../../model/snapshots.ts';
import { plainLine } from '../../model/text.ts';
import { isoTime } from '../../model/time.ts';
import type { Context } from '../node/context.ts';
import type { RequeueAfter } from '../../adapters/background/work-queue.ts';
import { Demand } from './demand.ts';
import { findDependencyProblem, type Refusal } from './dependencies.ts';
import { noteGateStates, storeGateStates } from './gate-states.ts';
import { keepsImageUser } from './pod-security.ts';
import { RunRequests } from './requests.ts';
import { Runs } from './runs.ts';
import { advanceTiming } from './schedule.ts';
import { liftStartupTaint } from './startup-taint.ts';
import { afterStarting, type CheckProgress, type Subject } from './check-progress.ts';
import { FleetProgress } from './fleet-progress.ts';

const SHORTEST_POLL_MS = 500;
/** In a large fleet, these passes get no more than a tenth of the time. */
const POLL_INTERVAL_FACTOR = 10;
const REJECTION_RETRY_FACTOR = 12;
const NO_COUNTS = { passed: 0, failed: 0, errors: 0, running: 0, waiting: 0, unsupported: 0 };

type CheckReconcilerContext = Pick<
  Context,
  'view' | 'settings' | 'reader' | 'ages' | 'client' | 'events'
>;

/** Runs all ActiveChecks. It polls the caches, since nearly any change in the fleet can free a GPU. */
export class CheckReconciler {
  readonly #context: CheckReconcilerContext;
  readonly #demand: Demand;
  readonly #progress: FleetProgress;
  readonly #runs: Runs;
  readonly #requests: RunRequests;
  readonly #notPassed = new Map<string, CheckProgress['notPassed']>();
  /** By the check's UID and generation, so that a corrected spec is tried at once. */
  readonly #rejections = new Map<string, Refusal & { retryAt: number }>();
  #progressMs = 0;

  constructor(context: CheckReconcilerContext) {
    this.#context = context;
    this.#demand = new Demand(context.view);
    this.#progress = new FleetProgress(context);
    this.#runs = new Runs(context, this.#demand);
    this.#requests = new RunRequests(context.view);
  }

  /** Call it for any change of a node's objects. */
  noteChange(node: string): void {
    this.#progress.noteChange(node);
  }

  snapshot(): ActiveCheckSnapshot[] {
    return this.#context.view.activeChecks.all().map((check) => ({
      check,
      runs: this.#runs.runCountsOf(check),
      notPassed: this.#notPassed.get(check.metadata.uid) ?? [],
    }));
  }

  /** One run or check that fails must not hold up the others, so errors are thrown at the end. */
  async reconcile(requeueAfter: RequeueAfter): Promise<void> {
    const { activeChecks, checkJobs, nodesByRole } = this.#context.view;
    const problems: unknown[] = [];
    const attempt = (work: Promise<void>) => work.catch((problem) => problems.push(problem));
    const names = activeChecks
      .all()
      .map(({ metadata }) => metadata.name)
      .sort();
    this.#progressMs = 0;

    await Promise.all(checkJobs.all().map((job) => attempt(this.#reconcileJob(job))));
    // Every round starts before any run does, so that a check sees its dependencies as due.
    for (const name of names) await attempt(this.#updateSchedule(name));
    for (const name of names) await attempt(this.#advance(name));
    const starting = nodesByRole.get('starting');
    for (const node of starting) await attempt(liftStartupTaint(this.#context, node));

    if (names.length + starting.length > 0)
      requeueAfter(Math.max(SHORTEST_POLL_MS, this.#progressMs * POLL_INTERVAL_FACTOR));
    if (names.length === 0) this.#notPassed.clear();
    if (problems.length > 0) throw problems.find((problem) => !isConflict(problem)) ?? problems[0];
  }

  async #reconcileJob(job: Job): Promise<void> {
    const checks = this.#context.view.activeChecks.all();
    const check = checks.find(({ metadata }) => metadata.uid === job.run?.checkUid);
    if (!job.run || job.metadata.deletionTimestamp) return;
    if (!check || check.metadata.deletionTimestamp) return this.#runs.remove(job);
    const run = openRunOf(job);
    if (run) return this.#runs.follow({ check, job, run });
  }

  async #updateSchedule(name: string): Promise<void> {
    const check = this.#context.view.activeChecks.get(name);
    if (!check) return;
    const { round, nextRunAt, schedule, runNow } = advanceTiming(check, clock.now());
    const status = check.status ?? { ...NO_COUNTS, conditions: [], isForAllVendors: true };
    await this.#store(check, {
      ...status,
      round,
      nextRunAt,
      schedule,
      runNow,
      requiredSince: check.spec.requiredForAcceptance
        ? (check.status?.requiredSince ?? isoTime(clock.now()))
        : undefined,
      keepsImageUser: keepsImageUser(check),
    });
  }

  async #advance(name: string): Promise<void> {
    const { view } = this.#context;
    const check = view.activeChecks.get(name);
    if (!check?.status || check.metadata.deletionTimestamp) return;
    const refusal = findRefusal(check, (other) => view.activeChecks.get(other));
    const targets = this.#requests.targetsOf(check);
    const subject = { demand: this.#demand, check, isRefused: Boolean(refusal), targets };
    const startedAt = performance.now();
    const before = this.#progress.of(subject);
    this.#progressMs += performance.now() - startedAt;
    this.#notPassed.set(check.metadata.uid, before.notPassed);

    const { started, jobRefusal } = await this.#startRuns(subject, before);
    const progress = afterStarting(before, started);
    const rejection = jobRefusal ?? this.#findPodRefusal(check);
    await this.#store(check, summarise(check, check.status, progress, refusal ?? rejection));
    await this.#pruneHistory(check);
    if (progress.atGate.size === 0) return;
    const states = new Map(progress.atGate);
    const queuedFor = rejection ? 'Refused' : 'MaxConcurrentRuns';
    noteGateStates(states, check, progress.ready.flat(), queuedFor);
    await storeGateStates(this.#context, check, states);
  }

  async #startRuns(
    subject: Subject,
    { ready }: CheckProgress,
  ): Promise<{ started: number; jobRefusal?: Refusal }> {
    const { check } = subject;
    const key = `${check.metadata.uid}/${check.metadata.generation}`;
    const known = this.#rejections.get(key);
    if (known && performance.now() < known.retryAt) return { started: 0, jobRefusal: known };
    this.#rejections.delete(key);
    const room = check.spec.maxConcurrentRuns - this.#jobsOf(check).filter(openRunOf).length;
    let started = 0;
    for (const gpus of ready.slice(0, Math.max(room, 0))) {
      // The next pass takes the others in their new order.
      if (!this.#progress.isStillReady(subject, gpus)) break;
      try {
        await this.#runs.start(check, gpus);
      } catch (problem) {
        if (!(problem instanceof ApiError) || problem.status >= 500 || isConflict(problem))
          throw problem;
        const retryAt =
          performance.now() + this.#context.settings.retryDelay * REJECTION_RETRY_FACTOR;
        const jobRefusal = { reason: 'JobRefused', message: problem.message, retryAt };
        this.#rejections.set(key, jobRefusal);
        return { started, jobRefusal };
      }
      started++;
    }
    return { started };
  }

  #findPodRefusal(check: ActiveCheck): Refusal | undefined {
    const cause = this.#jobsOf(check)
      .map((job) => this.#runs.refusals.of(job))
      .find(Boolean);
    if (!cause) return undefined;
    const advice = cause.includes('violates PodSecurity')
      ? "Set the check's securityContext to {}, or let the namespace admit more. "
      : '';
    return { reason: 'PodRefused', message: `${advice}Its pod is refused: ${cause}` };
  }

  async #pruneHistory(check: ActiveCheck): Promise<void> {
    const { successfulRunsHistoryLimit: passes, failedRunsHistoryLimit: failures } = check.spec;
    const newestFirst = this.#jobsOf(check).sort((a, b) =>
      (b.run?.startedAt ?? '').localeCompare(a.run?.startedAt ?? ''),
    );
    const ending = (...results: string[]) =>
      newestFirst.filter(({ metadata }) => results.includes(metadata.labels?.[RESULT_LABEL] ?? ''));
    for (const job of [...ending('pass').slice(passes), ...ending('fail', 'error').slice(failures)])
      await this.#runs.remove(job);
  }

  #jobsOf({ metadata }: ActiveCheck): Job[] {
    return this.#context.view.checkJobs.all().filter(({ run }) => run?.checkUid === metadata.uid);
  }

  async #store(check: ActiveCheck, status: ActiveCheckStatus): Promise<void> {
    const { client, view, events } = this.#context;
    if (sameJson(check.status, status)) return;
    view.activeChecks.remember(await client.replaceStatus(ACTIVE_CHECKS, check, status));
    const [ready] = status.conditions;
    if (ready?.status === 'False' && ready.reason !== check.status?.conditions[0]?.reason)
      events.record(ACTIVE_CHECKS, check, {
        type: 'Warning',
        reason: ready.reason,
        message: ready.message,
      });
  }
}

function findRefusal(check: ActiveCheck, find: (name: string) => ActiveCheck | undefined) {
  if (!readSelector(check.spec.nodeSelector ?? {}))
    return { reason: 'BadSelector', message: `nodeSelector has to be ${SELECTOR_RULE}` };
  const { problem } = advanceTiming(check, clock.now());
  return problem ? { reason: 'BadSchedule', message: problem } : findDependencyProblem(check, find);
}

function summarise(
  { metadata, spec }: ActiveCheck,
  status: ActiveCheckStatus,
  { counts, lastRunAt, waitingFor, readyGpus }: CheckProgress,
  refusal: Refusal | undefined,
): ActiveCheckStatus {
  const queued = readyGpus > 0 ? { [refusal ? 'Refused' : 'MaxConcurrentRuns']: readyGpus } : {};
  const waits = Object.entries({ ...waitingFor, ...queued }).sort();
  const summary = waits.map(([cause, count]) => `${count} for ${cause}`).join(', ');
  const condition = {
    type: 'Ready',
    status: refusal ? 'False' : 'True',
    reason: refusal?.reason ?? (spec.suspend ? 'Suspended' : 'Active'),
    message: plainLine(
      refusal?.message ?? (summary ? `GPUs wait: ${summary}` : 'No GPU is waiting'),
      1000,
    ),
    observedGeneration: metadata.generation,
  } as const;
  return {
    ...{ ...status, ...counts, lastRunAt },
    conditions: withCondition(status.conditions, condition, clock.now()),
    waiting: waits.reduce((sum, [, count]) => sum + count, 0),
    waitingFor: waits.length > 0 ? Object.fromEntries(waits) : undefined,
    failedRuns: status.failedRuns?.slice(0, spec.failedRunsHistoryLimit),
  };
}
