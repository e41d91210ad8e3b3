import type { Logger } from 'pino';
import { Collector } from '../../adapters/background/collector.ts';
import type { WorkQueue, WorkQueueOptions } from '../../adapters/background/work-queue.ts';
import type { Fabric } from '../../adapters/fabric/fabric.ts';
import { newFabricTraffic, type FabricTraffic } from '../../model/totals.ts';
import type { FabricContext, SharedContext } from './context.ts';
import { FabricReachability } from './fabric-reachability.ts';
import { MachineDirectory } from './machines/machine-directory.ts';
import { MachineReconciler } from './machines/machine-reconciler.ts';
import { POOL_POLL_FACTOR, PoolWatch } from './machines/pool-watch.ts';
import { OrphanWatch } from './orphan-watch.ts';
import { RequestReconciler } from './requests/request-reconciler.ts';

/** It is given the guard that must run before each change, and where to count its requests. */
export type ConnectFabric = (hooks: { guardChange: () => void; traffic: FabricTraffic }) => Fabric;

/** What the fabric side needs of the controller. */
interface FabricControllerOptions {
  context: SharedContext;
  log: Logger;
  assertMayWrite: () => void;
  resync: () => void;
  queue: (name: string, concurrency: number, reconcile: WorkQueueOptions['reconcile']) => WorkQueue;
}

/** All of a controller that exists only with a fabric. */
export class FabricController {
  readonly machines: WorkQueue;
  readonly requests: WorkQueue;
  readonly collectors: { probe: Collector; pool: Collector };
  readonly context: FabricContext;
  readonly #fabric: Fabric;
  readonly #traffic = newFabricTraffic();
  readonly #reachability: FabricReachability;
  readonly #orphans: OrphanWatch;
  readonly #pool: PoolWatch;

  constructor(
    connect: ConnectFabric,
    { context, log, assertMayWrite, resync, queue }: FabricControllerOptions,
  ) {
    const { view, settings } = context;
    const guardChange = () => {
      assertMayWrite();
      if (view.isUpstreamActive) throw new Error("CoHDI's operator holds its Lease");
    };
    const fabric = connect({ guardChange, traffic: this.#traffic });
    const reachability = new FabricReachability(fabric, log);
    const directory = new MachineDirectory(fabric, view.nodes, settings.retryDelay);
    reachability.onChange = () => {
      directory.forgetFailures();
      resync();
    };
    view.upstream.onChange = (holder) => {
      if (view.upstream.isAlive(holder))
        log.warn(
          { holder },
          "CoHDI's operator holds its Lease, so nothing is attached or detached",
        );
      else log.info({ holder }, "CoHDI's operator no longer holds its Lease");
      resync();
    };
    this.#fabric = fabric;
    this.#reachability = reachability;

    const shared = { ...context, fabric, reachability, directory, picked: new Set<string>() };
    this.context = shared;
    this.#orphans = new OrphanWatch(shared);
    this.#pool = new PoolWatch(shared);
    const machines = new MachineReconciler(shared, this.#orphans);
    const requests = new RequestReconciler(shared);
    this.collectors = {
      probe: new Collector('fabric', log, () => reachability.probe()),
      pool: new Collector('fabric-pool', log, () => this.#pool.read()),
    };
    // A fabric call can take minutes, in which other machines must go on.
    this.machines = queue('machines', 256, (node, requeueAfter) =>
      machines.reconcile(node, requeueAfter),
    );
    this.requests = queue('requests', 16, (name, requeueAfter) =>
      requests.reconcile(name, requeueAfter),
    );
  }

  get isUp(): boolean | undefined {
    return this.#reachability.isUp;
  }

  snapshot() {
    const { isUp } = this;
    return {
      isUp,
      orphans: this.#orphans.all(),
      traffic: this.#traffic,
      freeGpus: this.#pool.free,
    };
  }

  async keepReading(signal: AbortSignal): Promise<void> {
    const { settings } = this.context;
    const { probe, pool } = this.collectors;
    await probe.once();
    await Promise.all([
      probe.repeat(() => settings.fabricProbeInterval, signal),
      pool.repeat(() => settings.fabricPollInterval * POOL_POLL_FACTOR, signal),
    ]);
  }

  async close(): Promise<void> {
    await this.#fabric.close?.().catch(() => undefined);
  }
}
