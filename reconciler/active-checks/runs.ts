import { isConflict } from '../../adapters/kube/errors.ts';
import { readPodLog, type PodLog } from '../../adapters/kube/pod-log.ts';
import { error, type Outcome } from '../../model/active-check-outcome.ts';
import { messageOf } from '../../model/errors.ts';
import { ACTIVE_CHECKS, type ActiveCheck } from '../../model/resources/active-check.ts';
import {
  JOBS,
  PRIORITY_CLASSES,
  RESULT_LABEL,
  type Job,
  type Run,
} from '../../model/resources/check-job.ts';
import { NAMESPACES, PODS, type Pod } from '../../model/resources/core.ts';
import { RESOURCE_CLAIMS } from '../../model/resources/dra.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import { objectKey } from '../../model/resources/metadata.ts';
import { enforcesAnywhere } from '../../model/settings/node-overrides.ts';
import type { ActiveCheckSnapshot } from '../../model/snapshots.ts';
import type { Context } from '../node/context.ts';
import { findReasonToYield } from './availability.ts';
import type { Demand } from './demand.ts';
import { claimFor, jobFor, PRIORITY_CLASS } from './manifests.ts';
import { PodRefusals } from './pod-refusals.ts';
import { recordResult } from './record-result.ts';
import { WaitingWorkloads } from './waiting-workloads.ts';
import { stateOfRun } from './run-state.ts';

const LOG_TIMEOUT_FACTOR = 6;

export interface OpenRun {
  check: ActiveCheck;
  job: Job;
  run: Run;
}

type RunsContext = Pick<Context, 'view' | 'settings' | 'reader' | 'client' | 'events'>;

/** Starts the Jobs of active checks, and follows each to its result or stops it for a workload. */
export class Runs {
  readonly refusals: PodRefusals;
  readonly #context: RunsContext;
  readonly #demand: Demand;
  readonly #waitingWorkloads: WaitingWorkloads;
  readonly #runCounts = new Map<string, ActiveCheckSnapshot['runs']>();
  readonly #logMissedAt = new WeakMap<Run, number>();

  constructor(context: RunsContext, demand: Demand) {
    this.#context = context;
    this.#demand = demand;
    this.#waitingWorkloads = new WaitingWorkloads(context, demand);
    this.refusals = new PodRefusals(context.reader);
  }

  runCountsOf({ metadata: { name } }: ActiveCheck): ActiveCheckSnapshot['runs'] {
    const counts = this.#runCounts.get(name) ?? { pass: 0, fail: 0, error: 0, gave_way: 0 };
    this.#runCounts.set(name, counts);
    return counts;
  }

  /** The pod waits for its claim, which `follow` makes if the GPUs are still free by then. */
  async start(check: ActiveCheck, gpus: GpuStatus[]): Promise<void> {
    const { client, view } = this.#context;
    const namespace = await client.get(NAMESPACES, { name: view.namespace });
    const manifest = jobFor(check, gpus, {
      namespace: view.namespace,
      namespaceObject: namespace,
      isCordoned: view.nodes.get(gpus[0]?.node ?? '')?.spec.unschedulable ?? false,
    });
    // An earlier Job has the name only if its result has since been lost.
    const sameName = view.checkJobs.get(objectKey(manifest.metadata));
    if (sameName) await this.remove(sameName);
    await client.apply(PRIORITY_CLASSES, PRIORITY_CLASS);
    view.checkJobs.remember(await client.create(JOBS, manifest));
  }

  async follow(open: OpenRun): Promise<void> {
    const { check, job, run } = open;
    const { view } = this.#context;
    const pod = view.checkPods
      .all()
      .find(({ metadata }) => metadata.ownerReferences?.[0]?.uid === job.metadata.uid);
    if (pod) this.refusals.forget(job);
    const refusal = this.refusals.of(job);
    // The Job would go on trying the pod that it was made with.
    if (refusal && run.generation !== check.metadata.generation) return this.remove(job);
    const now = stateOfRun(check, job, run, pod);
    if (now.state === 'Exited') return this.#judge(open, now.pod, now.exitCode);
    if (now.state === 'Interrupted') return this.#giveWay(open, 'its pod was removed');

    const gpus = run.uuids.flatMap((uuid) => view.gpuOn(run.node, uuid) ?? []);
    const reasonToStop = await this.#findReasonToStop(open, gpus);
    if (reasonToStop) return this.#giveWay(open, reasonToStop);
    if (now.state !== 'Broken') {
      if (!pod?.spec.nodeName) await this.#ensureClaim(open, gpus);
      return pod ? undefined : this.refusals.look(job);
    }
    const log = pod && (await readPodLog(this.#context.client, pod).catch(() => undefined));
    const outcome = refusal ? error(`its pod was refused: ${refusal}`) : now.outcome;
    await this.#finish(open, outcome, log?.output ?? '');
    if (now.isStuck) await this.remove(job);
  }

  /** The garbage collector would get to the pod and the claim too, but can lag. */
  async remove(job: Job): Promise<void> {
    const { client, view } = this.#context;
    await client.delete(JOBS, job.metadata);
    view.checkJobs.forget(job);
    this.#forget(job);
    if (!enforcesAnywhere(this.#context.settings)) return;
    for (const { metadata } of view.checkPods.all()) {
      if (metadata.ownerReferences?.[0]?.uid === job.metadata.uid)
        await client.delete(PODS, metadata);
    }
    await this.#deleteClaim(job);
  }

  #forget(job: Job): void {
    this.refusals.forget(job);
    if (job.run) this.#waitingWorkloads.forget(job.run);
  }

  async #findReasonToStop({ check, run }: OpenRun, gpus: GpuStatus[]): Promise<string | undefined> {
    if (gpus.length < run.uuids.length) return 'the GPU has left the node';
    const reason = gpus
      .map((gpu) => findReasonToYield(this.#context, check, gpu, run.startedAt))
      .find(Boolean);
    // A held GPU keeps no workload waiting.
    const inService = gpus.filter(({ holds }) => holds.length === 0);
    if (reason || inService.length === 0) return reason;
    const waiting = await this.#waitingWorkloads.find(run, inService);
    return waiting && `claim ${objectKey(waiting.metadata)} is waiting`;
  }

  async #judge(open: OpenRun, pod: Pod, exitCode: number): Promise<void> {
    const { client, view, settings } = this.#context;
    const { judgeRun } = view.vendor;
    const { spec } = open.check;
    let log: PodLog;
    try {
      log = await readPodLog(client, pod);
    } catch (problem) {
      const missedAt = this.#logMissedAt.get(open.run) ?? performance.now();
      this.#logMissedAt.set(open.run, missedAt);
      if (performance.now() - missedAt < settings.retryDelay * LOG_TIMEOUT_FACTOR) return;
      const message = `its output cannot be read: ${messageOf(problem)}`;
      const outcome = spec.tool ? error(message) : judgeRun({ exitCode, output: message }, spec);
      return this.#finish(open, outcome, '');
    }
    return this.#finish(open, judgeRun({ exitCode, ...log }, spec), log.output);
  }

  async #finish({ check, job, run }: OpenRun, outcome: Outcome, output: string): Promise<void> {
    const { client, view } = this.#context;
    await recordResult(this.#context, check, {
      ...run,
      ...outcome,
      job: job.metadata.name,
      output,
    });
    await this.#deleteClaim(job);
    const latest = view.checkJobs.get(objectKey(job.metadata)) ?? job;
    const labels = { [RESULT_LABEL]: outcome.result };
    view.checkJobs.remember(await client.patch(JOBS, latest, { metadata: { labels } }));
    this.#forget(job);
    this.runCountsOf(check)[outcome.result]++;
  }

  /** That is no result, so the GPUs stay due. */
  async #giveWay({ check, job, run }: OpenRun, cause: string): Promise<void> {
    const { view, events } = this.#context;
    await this.remove(job);
    for (const gpu of run.uuids.flatMap((uuid) => view.gpuOn(run.node, uuid) ?? []))
      this.#demand.leaveToWorkloads(gpu);
    this.runCountsOf(check).gave_way++;
    const message = `The run on ${run.uuids.join(', ')} of ${run.node} was stopped: ${cause}`;
    events.record(ACTIVE_CHECKS, check, { type: 'Normal', reason: 'GaveWay', message });
  }

  async #ensureClaim({ job, run }: OpenRun, gpus: GpuStatus[]): Promise<void> {
    const { client, view } = this.#context;
    if (this.#claimOf(job)) return;
    const isFlat = (await client.discover(RESOURCE_CLAIMS)) === 'v1beta1';
    try {
      view.claims.remember(
        await client.create(
          RESOURCE_CLAIMS,
          claimFor(job, run, gpus, { isFlat, vendor: view.vendor }),
        ),
      );
    } catch (problem) {
      if (!isConflict(problem)) throw problem;
    }
  }

  async #deleteClaim(job: Job): Promise<void> {
    const claim = this.#claimOf(job);
    if (claim) await this.#context.client.delete(RESOURCE_CLAIMS, claim.metadata);
  }

  #claimOf({ metadata: { namespace }, run }: Job) {
    return this.#context.view.claims.get(objectKey({ name: run?.claim ?? '', namespace }));
  }
}
