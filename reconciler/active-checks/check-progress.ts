import { clock } from '../../model/clock.ts';
import { withFallback } from '../../model/open-enum.ts';
import {
  covers,
  resultOf,
  scopeOf,
  type ActiveCheck,
  type ActiveCheckStatus,
} from '../../model/resources/active-check.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import type { ControllerSettings } from '../../model/settings/definitions.ts';
import type { ActiveCheckSnapshot } from '../../model/snapshots.ts';
import { msSince } from '../../model/time.ts';
import type { ClusterView } from '../cache/cluster-view.ts';
import type { Sources } from '../cache/sources.ts';
import { canRunOn } from '../policy/required-checks.ts';
import { hasVerdictSince, isClaimable, requiredRetests } from '../policy/retest.ts';
import { findReasonToWait, isDrained, type PlannedRun } from './availability.ts';
import type { Demand } from './demand.ts';
import { gateFor, noteGateStates, type GateStates } from './gate-states.ts';
import { findRequest, isDue } from './requests.ts';

const RETEST_RETRY_FACTOR = 12;
const COUNTED_AS = withFallback(
  { pass: 'passed', fail: 'failed', error: 'errors' } as const,
  'errors',
);

type Counts = Pick<ActiveCheckStatus, 'passed' | 'failed' | 'errors' | 'running' | 'unsupported'>;

export interface CheckProgress {
  counts: Counts;
  lastRunAt: string | undefined;
  waitingFor: Record<string, number>;
  /** The GPUs of each run that could start now: re-tests first, then those untested for longest. */
  ready: GpuStatus[][];
  /** How many those are. Each pass needs it, and they can be the whole fleet. */
  readyGpus: number;
  notPassed: ActiveCheckSnapshot['notPassed'];
  atGate: GateStates;
}

export interface Subject {
  demand: Demand;
  check: ActiveCheck;
  isRefused: boolean;
  /** When a person asked for a run on a GPU, by its UUID. */
  targets: Map<string, number>;
}

/** The state of one check on a node's GPUs, going by the caches. */
export function nodeProgress(
  context: Pick<Sources, 'view' | 'settings'>,
  subject: Subject,
  node: string,
): CheckProgress {
  const { check } = subject;
  const { view } = context;
  const progress = noProgress();
  const onNode = view.gpusOn(node);
  const covered = onNode.filter((gpu) => covers(check, gpu, view.nodes.get(node)));
  for (const gpu of covered) countResult(progress, check, gpu);
  const isWhole = scopeOf(check.spec) === 'Node' && covered.length > 0;
  for (const gpus of isWhole ? [onNode] : covered.map((gpu) => [gpu]))
    classify(context, progress, subject, gpus);
  progress.readyGpus = progress.ready.flat().length;
  return progress;
}

export function sumOf(check: ActiveCheck, parts: CheckProgress[]): CheckProgress {
  const sum = noProgress();
  for (const { counts, lastRunAt, waitingFor, ready, readyGpus, notPassed, atGate } of parts) {
    addCounts(sum.counts, counts);
    addCounts(sum.waitingFor, waitingFor);
    if (lastRunAt && lastRunAt > (sum.lastRunAt ?? '')) sum.lastRunAt = lastRunAt;
    sum.ready.push(...ready);
    sum.readyGpus += readyGpus;
    sum.notPassed.push(...notPassed);
    for (const [uuid, state] of atGate) sum.atGate.set(uuid, state);
  }
  const turn = ([gpu]: GpuStatus[]) =>
    gpu && gpu.holds.length === 0 ? `1${resultOf(check, gpu)?.startedAt ?? ''}` : '0';
  sum.ready = sum.ready
    .map((gpus) => ({ gpus, turn: turn(gpus) }))
    .sort((a, b) => a.turn.localeCompare(b.turn))
    .map(({ gpus }) => gpus);
  return sum;
}

/** Once the first runs of `ready` have started. */
export function afterStarting(progress: CheckProgress, runs: number): CheckProgress {
  if (runs === 0) return progress;
  const { counts, ready, readyGpus } = progress;
  const gpus = ready.slice(0, runs).flat().length;
  return {
    ...progress,
    counts: { ...counts, running: counts.running + gpus },
    ready: ready.slice(runs),
    readyGpus: readyGpus - gpus,
  };
}

function noProgress(): CheckProgress {
  return {
    counts: { passed: 0, failed: 0, errors: 0, running: 0, unsupported: 0 },
    lastRunAt: undefined,
    waitingFor: {},
    ready: [],
    readyGpus: 0,
    notPassed: [],
    atGate: new Map(),
  };
}

function addCounts(sum: Record<string, number>, counts: Record<string, number>): void {
  for (const key in counts) sum[key] = (sum[key] ?? 0) + (counts[key] ?? 0);
}

function countResult(progress: CheckProgress, check: ActiveCheck, gpu: GpuStatus): void {
  const last = resultOf(check, gpu);
  if (!last) return;
  progress.counts[COUNTED_AS[last.result]]++;
  if (last.endedAt > (progress.lastRunAt ?? '')) progress.lastRunAt = last.endedAt;
  if (last.result !== 'pass') progress.notPassed.push({ uuid: gpu.uuid, node: gpu.node, last });
}

function classify(
  context: Pick<Sources, 'view' | 'settings'>,
  progress: CheckProgress,
  subject: Subject,
  gpus: GpuStatus[],
): void {
  const { view } = context;
  const { check, targets } = subject;
  const note = (activity?: string) => noteGateStates(progress.atGate, check, gpus, activity);
  const isRunning = ({ uuid }: GpuStatus) =>
    view.runsByGpu.get(uuid).some(({ run }) => run?.checkUid === check.metadata.uid);
  if (gpus.some(isRunning)) {
    progress.counts.running += gpus.length;
    return note('Running');
  }
  if (!canRunOn(check, gpus, (gpu) => isClaimable(gpu, view.vendorOf(gpu.node)))) {
    progress.counts.unsupported += gpus.length;
    // The gate waits for no check that can never run.
    return note('NotPublished');
  }
  const needsRetest = gpus.some((gpu) => isRetestRequired(view, check, gpu));
  const request = findRequest(check, gpus, targets);
  const isWanted = (gpu: GpuStatus) => isDue(check, gpu) || awaitsVerdict(check, gpu);
  if (!needsRetest && !request && !gpus.some(isWanted)) return note();
  const cause = findWait(context, subject, { check, gpus, request }, needsRetest);
  note(cause ?? 'Running');
  if (cause) progress.waitingFor[cause] = (progress.waitingFor[cause] ?? 0) + gpus.length;
  else progress.ready.push(gpus);
}

function awaitsVerdict(check: ActiveCheck, gpu: GpuStatus): boolean {
  const gate = gateFor(check, gpu);
  return gate !== undefined && !hasVerdictSince(check, gpu, gate.since);
}

function isRetestRequired(view: ClusterView, check: ActiveCheck, gpu: GpuStatus): boolean {
  const { repair, holds, findings } = gpu;
  const hasFailed = findings.some(({ activeCheck }) => activeCheck === check.metadata.name);
  if (repair?.step === 'Retest' && hasFailed && !hasVerdictSince(check, gpu, repair.stepStartedAt))
    return true;
  const hold = holds.find(({ reason }) => reason === 'Retesting');
  if (!hold) return false;
  const vendor = view.vendorOf(gpu.node);
  const facts = { activeChecks: [check], node: view.nodes.get(gpu.node), vendor };
  return requiredRetests(gpu, hold.since, facts).length > 0;
}

function findWait(
  context: Pick<Sources, 'view' | 'settings'>,
  { demand, isRefused }: Subject,
  run: PlannedRun,
  needsRetest: boolean,
): string | undefined {
  const { check, gpus, request } = run;
  if (check.spec.suspend && !request) return 'Suspended';
  if (isRefused && !needsRetest) return 'Refused';
  const isForHeld = gpus.some(({ holds }) => holds.length > 0);
  for (const gpu of gpus) {
    const cause =
      findReasonToWait(context, demand, run, gpu) ??
      (isForHeld
        ? (gateWait(check, gpu) ?? (request ? undefined : retryWait(context.settings, check, gpu)))
        : dependencyWait(context.view, check, gpu));
    if (cause) return cause;
  }
  return undefined;
}

/** The gate lists the checks that this one depends on too, until they have passed. */
function gateWait(check: ActiveCheck, gpu: GpuStatus) {
  const awaited = isDrained(gpu) ? [] : (gpu.acceptance?.checks ?? []);
  return awaited.some(({ name }) => check.spec.dependsOn?.includes(name))
    ? 'Dependency'
    : undefined;
}

/** A held GPU is tried again and again until its test gives a verdict. */
function retryWait(settings: ControllerSettings, check: ActiveCheck, gpu: GpuStatus) {
  const last = resultOf(check, gpu);
  const isTooSoon =
    last?.result === 'error' &&
    msSince(last.endedAt, clock.now()) < settings.retryDelay * RETEST_RETRY_FACTOR;
  return isTooSoon && !isDue(check, gpu) ? 'RetryAfterError' : undefined;
}

/** A check that does not select the GPU does not count. */
function dependencyWait(view: ClusterView, check: ActiveCheck, gpu: GpuStatus) {
  const hasPassed = (name: string) => {
    const other = view.activeChecks.get(name);
    if (!other?.status) return false;
    if (!covers(other, gpu, view.nodes.get(gpu.node))) return true;
    return resultOf(other, gpu)?.result === 'pass' && (other.spec.suspend || !isDue(other, gpu));
  };
  return (check.spec.dependsOn ?? []).every(hasPassed) ? undefined : 'Dependency';
}
