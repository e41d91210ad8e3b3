import { definitionOf } from '../../model/active-tools.ts';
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
import { hasVerdictSince, isClaimable, requiredRetests } from '../policy/retest.ts';
import { findReasonToWait } from './availability.ts';
import type { Demand } from './demand.ts';

/** A claim can have no more devices. */
const MOST_GPUS = 32;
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
  notPassed: ActiveCheckSnapshot['notPassed'];
}

interface Subject {
  demand: Demand;
  check: ActiveCheck;
  isRefused: boolean;
}

/** The state of one check on each GPU of the fleet, going by the caches. */
export function checkProgress(
  context: Pick<Sources, 'view' | 'settings'>,
  subject: Subject,
): CheckProgress {
  const { check } = subject;
  const { view } = context;
  const counts = { passed: 0, failed: 0, errors: 0, running: 0, unsupported: 0 };
  const progress: CheckProgress = {
    counts,
    lastRunAt: undefined,
    waitingFor: {},
    ready: [],
    notPassed: [],
  };
  for (const node of view.gpusByNode.keys()) {
    const onNode = view.gpusOn(node);
    const covered = onNode.filter((gpu) => covers(check, gpu, view.nodes.get(node)));
    for (const gpu of covered) countResult(progress, check, gpu);
    const isWhole = scopeOf(check.spec) === 'Node' && covered.length > 0;
    for (const gpus of isWhole ? [onNode] : covered.map((gpu) => [gpu]))
      classify(context, progress, subject, gpus);
  }
  const turn = ([gpu]: GpuStatus[]) =>
    gpu && gpu.holds.length === 0 ? `1${resultOf(check, gpu)?.startedAt ?? ''}` : '0';
  progress.ready.sort((a, b) => turn(a).localeCompare(turn(b)));
  return progress;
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
  const { check } = subject;
  const { fewestGpus = 1 } = definitionOf(check.spec.tool);
  const isRunning = ({ uuid }: GpuStatus) =>
    context.view.runsByGpu.get(uuid).some(({ run }) => run?.checkUid === check.metadata.uid);
  if (gpus.some(isRunning)) {
    progress.counts.running += gpus.length;
    return;
  }
  const areClaimable = gpus.every((gpu) => isClaimable(gpu, context.view.vendorOf(gpu.node)));
  if (!areClaimable || gpus.length < fewestGpus || gpus.length > MOST_GPUS) {
    progress.counts.unsupported += gpus.length;
    return;
  }
  const needsRetest = gpus.some((gpu) => isRetestRequired(context.view, check, gpu));
  if (!needsRetest && !gpus.some((gpu) => isDue(check, gpu))) return;
  const cause = findWait(context, subject, gpus, needsRetest);
  if (cause) progress.waitingFor[cause] = (progress.waitingFor[cause] ?? 0) + gpus.length;
  else progress.ready.push(gpus);
}

function isDue(check: ActiveCheck, gpu: GpuStatus): boolean {
  const round = check.status?.round;
  return round !== undefined && (resultOf(check, gpu)?.startedAt ?? '') < round.since;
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
  subject: Subject,
  gpus: GpuStatus[],
  needsRetest: boolean,
): string | undefined {
  const { demand, check, isRefused } = subject;
  const isAskedFor =
    check.status?.round?.trigger === 'RunNow' && gpus.some((gpu) => isDue(check, gpu));
  if (check.spec.suspend && !isAskedFor) return 'Suspended';
  if (isRefused && !needsRetest) return 'Refused';
  for (const gpu of gpus) {
    const cause =
      findReasonToWait(context, demand, check, gpu) ??
      (gpu.holds.length > 0
        ? retryWait(context.settings, check, gpu)
        : dependencyWait(context.view, check, gpu));
    if (cause) return cause;
  }
  return undefined;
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
