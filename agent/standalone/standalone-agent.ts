import { join } from 'node:path';
import type { Logger } from 'pino';
import { readState, writeState } from '../../adapters/host/state-file.ts';
import { Scontrol } from '../../adapters/slurm/scontrol.ts';
import { HostChecks } from '../host/host-checks.ts';
import { messageOf } from '../../model/errors.ts';
import type { NodeReport } from '../../model/resources/gpu-node.ts';
import type { AgentSettings } from '../../model/settings/definitions.ts';
import { settingsOn } from '../../model/settings/node-overrides.ts';
import {
  NO_READINGS,
  type HostSnapshot,
  type ProcessSnapshot,
  type StandaloneSnapshot,
} from '../../model/snapshots.ts';
import type { StandaloneState } from '../../model/standalone-state.ts';
import { SECOND } from '../../model/time.ts';
import type { FindVendor, GpuVendor } from '../../vendors/gpu-vendor.ts';
import { readBoot, type Boot } from '../boot.ts';
import { Collectors } from '../host/collectors.ts';
import { Collector } from '../../adapters/background/collector.ts';
import { WorkQueue, type RequeueAfter } from '../../adapters/background/work-queue.ts';
import { localFindings } from './local-findings.ts';
import { planLocally, type LocalPlan } from './local-policy.ts';
import { SlurmDrain } from './slurm-drain.ts';

const SAVE_INTERVAL_MS = SECOND;

export interface StandaloneOptions {
  findVendor: FindVendor;
  settings: AgentSettings;
  nodeName: string;
  log: Logger;
}

/** Checks and exports with no Kubernetes. With Slurm it also applies the policy to its own node. */
export class StandaloneAgent {
  isReady = false;
  readonly #options: StandaloneOptions;
  readonly #state: StandaloneState;
  readonly #boot: Boot;
  readonly #host: HostChecks;
  readonly #collectors: Collectors;
  readonly #queue: WorkQueue;
  readonly #slurm: { drain: SlurmDrain; collector: Collector } | undefined;
  #readings: HostSnapshot = NO_READINGS;
  #faults = '';
  #saved = { json: '', at: -Infinity, problem: '' };

  static async start(given: StandaloneOptions): Promise<StandaloneAgent> {
    const settings = settingsOn({ name: given.nodeName }, given.settings);
    const state = await readState(statePath(settings));
    const vendor = await given.findVendor(state.report?.vendor);
    const boot = await readBoot(settings.hostRoot, state.report, vendor.nameInReport);
    return new StandaloneAgent({ ...given, settings }, vendor, state, boot);
  }

  private constructor(
    options: StandaloneOptions,
    vendor: GpuVendor,
    state: StandaloneState,
    boot: Boot,
  ) {
    const { settings, nodeName, log } = options;
    this.#options = options;
    this.#state = state;
    this.#boot = boot;
    const host = new HostChecks(vendor, settings, boot);
    host.setNode({ name: nodeName });
    this.#host = host;
    this.#collectors = new Collectors({
      ...{ host, settings, log },
      isBusy: () => false,
      isWatched: () => false,
      onReading: () => this.#onReading(),
    });
    // Two keys, so that a Slurm that does not answer keeps nothing from being saved.
    const reconcile = (key: string, requeueAfter: RequeueAfter) =>
      key === 'slurm' ? this.#syncSlurm(requeueAfter) : this.#save(requeueAfter);
    this.#queue = new WorkQueue({ name: 'standalone', concurrency: 2, log, reconcile });
    if (!settings.slurm) return;

    const drain = new SlurmDrain({
      ...{ state, log, bootId: boot.bootId },
      scontrol: new Scontrol(settings.scontrol, settings.slurmNode ?? nodeName),
      isEnforcing: settings.mode === 'enforce',
      plan: () => this.#plan(),
    });
    this.#slurm = { drain, collector: new Collector('slurm', log, () => drain.sync()) };
  }

  get snapshot(): StandaloneSnapshot {
    const node = this.#options.nodeName;
    const heldOrDeferred = this.#slurm ? this.#state.gpus.map((gpu) => ({ ...gpu, node })) : [];
    const findings = localFindings(node, this.#readings, this.#slurm && this.#state);
    return { ...this.#readings, ...findings, heldOrDeferred, slurm: this.#slurm?.drain.snapshot };
  }

  processSnapshot(): ProcessSnapshot {
    const slurm = this.#slurm ? [this.#slurm.collector.stats] : [];
    return {
      collectors: [...this.#collectors.stats, ...slurm],
      caches: [],
      queues: [this.#queue.stats],
    };
  }

  async run(signal: AbortSignal): Promise<void> {
    await this.#collectors.takeFirstReadings();
    this.isReady = true;
    this.#onReading();
    this.#queue.add('slurm');
    await this.#collectors.keepReading(signal);
    this.#saved.at = -Infinity;
    await this.#queue.stop();
    await this.#save(() => undefined);
  }

  #onReading(): void {
    this.#readings = this.#host.snapshot();
    if (!this.isReady) return;
    const faults = this.#slurm ? this.#plan().faults.join() : '';
    if (faults !== this.#faults) this.#queue.add('slurm');
    this.#faults = faults;
    this.#queue.add('save');
  }

  #report(): NodeReport {
    const { bootId, bootSeenAt } = this.#boot;
    const seen = this.#host.report();
    // They come and go with every job, and are found again at once.
    const gpus = seen.gpus.map((gpu) => ({ ...gpu, holders: undefined }));
    return { bootId, bootSeenAt, ...seen, gpus, orderResults: [] };
  }

  #plan(): LocalPlan {
    const { settings, log } = this.#options;
    const plan = planLocally(
      this.#state,
      this.#report(),
      settings,
      this.#host.state.vendor.profile,
    );
    this.#state.gpus = plan.gpus;
    for (const { type, uuid, reason, message } of plan.notices)
      log[type === 'Warning' ? 'warn' : 'info']({ uuid, reason }, message);
    return plan;
  }

  async #syncSlurm(requeueAfter: RequeueAfter): Promise<void> {
    if (!this.#slurm) return;
    await this.#slurm.collector.once();
    this.#queue.add('save');
    requeueAfter(this.#options.settings.slurmInterval);
  }

  /** Checking goes on without the file, as it has to for a user who may not write there. */
  async #save(requeueAfter: RequeueAfter): Promise<void> {
    const { settings, log } = this.#options;
    const remainingMs = this.#saved.at + SAVE_INTERVAL_MS - performance.now();
    if (remainingMs > 0) return requeueAfter(remainingMs);
    const state = { ...this.#state, report: this.#report() };
    const json = JSON.stringify(state);
    if (json === this.#saved.json) return;
    try {
      await writeState(statePath(settings), state);
      this.#saved = { json, at: performance.now(), problem: '' };
    } catch (error) {
      const problem = messageOf(error);
      if (problem !== this.#saved.problem)
        log.warn(
          { error: problem },
          'cannot write --state-file, so a restart forgets lost GPUs and holds',
        );
      this.#saved = { json: '', at: performance.now(), problem };
    }
  }
}

function statePath({ hostRoot, stateFile }: AgentSettings): string {
  return join(hostRoot, stateFile);
}
