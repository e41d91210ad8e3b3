import PQueue from 'p-queue';
import { clock } from '../../../model/clock.ts';
import { messageOf } from '../../../model/errors.ts';
import type { ComposableResource } from '../../../model/resources/composability.ts';
import type { GpuStatus } from '../../../model/resources/gpu.ts';
import { sameJson } from '../../../model/same-json.ts';
import type { FabricContext } from '../../fabric/context.ts';
import { POOL_POLL_FACTOR } from '../../fabric/machines/pool-watch.ts';
import { knownFault } from '../../fabric/swap/faults.ts';
import type { PoolCount } from '../facts.ts';

const READINGS_AT_ONCE = 8;
/** A machine that cannot be read must not hide its pool. */
const MACHINES_TRIED = 3;
/** The fabric may have the device back from here on. */
const LAST_STEPS = ['DetachFromFabric', 'Unpublish', 'Release'];

type PoolCountsContext = Pick<
  FabricContext,
  'view' | 'settings' | 'fabric' | 'reachability' | 'directory'
>;

interface Reading {
  pool: string;
  model: string;
  /** The devices, or only their number. */
  free: string[] | number;
  problem?: string;
}

/** Which pool each node draws on, and how many GPUs of each model on offer are free there. */
export class PoolCounts {
  /** By node. Absent until the fabric has first been read. */
  pools: Map<string, string> | undefined;
  readonly #context: PoolCountsContext;
  readonly #poolByMachine = new Map<string, string>();
  #readings: Reading[] = [];
  /** The UIDs of the resources that had their device before the fabric was asked. */
  #counted = new Set<string>();
  #readAt = -Infinity;
  #hasChanged = true;

  constructor(context: PoolCountsContext) {
    this.#context = context;
    const { view, directory } = context;
    view.resources.onChange((current, previous) => {
      this.#hasChanged ||= !sameJson(effectOnPool(current), effectOnPool(previous));
    });
    directory.onChange = () => (this.#hasChanged = true);
  }

  /** Another cluster may return a GPU at any time, so pods that wait make the readings more frequent. */
  dueInMs(doPodsWait: boolean): number {
    const { fabricPollInterval, fabricProbeInterval } = this.#context.settings;
    const isUrgent = doPodsWait || this.#readings.some(({ problem }) => problem);
    const interval = isUrgent ? fabricProbeInterval : fabricPollInterval * POOL_POLL_FACTOR;
    return this.#hasChanged ? 0 : this.#readAt + interval - clock.now();
  }

  isCounted({ metadata }: ComposableResource): boolean {
    return this.#counted.has(metadata.uid);
  }

  counts(productOf: (model: string) => string | undefined): PoolCount[] {
    const bad = this.#knownBad();
    return this.#readings.map(({ pool, model, free, problem }) => {
      // A fabric that only counts is taken to have each bad GPU that went back to it.
      const isAmongFree = (gpu: GpuStatus) =>
        typeof free === 'number'
          ? (this.pools?.get(gpu.node) ?? pool) === pool && gpu.model === productOf(model)
          : free.includes(gpu.fabricDevice ?? '');
      const knownBad = bad.filter(isAmongFree).map(({ uuid }) => uuid);
      const total = typeof free === 'number' ? free : free.length;
      return { pool, model, free: Math.max(0, total - knownBad.length), knownBad, problem };
    });
  }

  /** By model, with the known-bad ones. */
  freeGpus(): Record<string, number> {
    const totals = new Map<string, number>();
    for (const { model, free } of this.#readings.filter(({ problem }) => !problem))
      totals.set(model, (totals.get(model) ?? 0) + (typeof free === 'number' ? free : free.length));
    return Object.fromEntries(totals);
  }

  async read(): Promise<void> {
    const { view, settings, reachability } = this.#context;
    if (!reachability.isUp) return;
    this.#hasChanged = false;
    this.#readAt = clock.now();
    const machines = await this.#findMachines();
    const attached = view.resources.all().filter(({ status }) => status?.cdi_device_id);
    const readings: Reading[] = [];
    for (const pool of new Set(machines.map(({ pool }) => pool))) {
      const inPool = machines.filter((one) => one.pool === pool).map(({ machine }) => machine);
      for (const { model } of settings.onDemand)
        readings.push({ pool, model, ...(await this.#count(inPool, model)) });
    }
    this.pools = new Map(machines.map(({ node, pool }) => [node, pool]));
    this.#readings = readings;
    this.#counted = new Set(attached.map(({ metadata }) => metadata.uid));
    this.#readAt = clock.now();
  }

  async #findMachines() {
    const { fabric, directory } = this.#context;
    const placeOf = async (node: string) => {
      const { machine } = await directory.lookUp(node);
      if (!machine) return [];
      // One that cannot be read is left out, and tried again at the next reading.
      const pool =
        this.#poolByMachine.get(machine) ??
        (fabric.poolOf ? await fabric.poolOf(machine).catch(() => undefined) : '');
      if (pool === undefined) return [];
      this.#poolByMachine.set(machine, pool);
      return [{ node, machine, pool }];
    };
    const nodes = await directory.fabricNodes();
    const queue = new PQueue({ concurrency: READINGS_AT_ONCE });
    return (
      await queue.addAll(
        nodes.map(
          ({ metadata }) =>
            () =>
              placeOf(metadata.name),
        ),
      )
    ).flat();
  }

  async #count(machines: string[], model: string): Promise<Pick<Reading, 'free' | 'problem'>> {
    const { fabric } = this.#context;
    let problem;
    for (const machine of machines.slice(0, MACHINES_TRIED)) {
      try {
        return {
          free: await (fabric.freeDevices?.(machine, model) ?? fabric.freeCount(machine, model)),
        };
      } catch (error) {
        problem = messageOf(error);
      }
    }
    return { free: 0, problem };
  }

  #knownBad(): GpuStatus[] {
    const { view } = this.#context;
    return view.gpusByFabricDevice.keys().flatMap((device) => {
      const resources = view.resourcesByDevice.get(device);
      if (resources.some(({ status }) => !LAST_STEPS.includes(status?.operation?.step ?? '')))
        return [];
      return (
        view.gpusByFabricDevice.get(device).find(({ status }) => knownFault(status))?.status ?? []
      );
    });
  }
}

function effectOnPool(resource: ComposableResource | undefined) {
  const { cdi_device_id: device, operation } = resource?.status ?? {};
  return [device, operation?.refusal];
}
