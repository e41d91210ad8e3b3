import type { FabricContext } from '../context.ts';

/** Some fabrics have to list the whole pool to count it. */
export const POOL_POLL_FACTOR = 4;

type PoolWatchContext = Pick<FabricContext, 'view' | 'fabric' | 'reachability' | 'directory'>;

/** Reads how many GPUs are free, for each model that has been asked for on a known machine. */
export class PoolWatch {
  free: Record<string, number> = {};
  readonly #context: PoolWatchContext;
  /** Kept once its last GPU is detached, so that a request of size 0 still shows its pool. */
  readonly #machineByModel = new Map<string, string>();

  constructor(context: PoolWatchContext) {
    this.#context = context;
  }

  async read(): Promise<boolean> {
    const { view, fabric, reachability, directory } = this.#context;
    const byModel = new Map(view.resources.all().map(({ spec }) => [spec.model, spec]));
    for (const [model, { type, target_node: node }] of byModel) {
      const { machine } = await directory.lookUp(node);
      if (machine && type === 'gpu') this.#machineByModel.set(model, machine);
    }
    const wanted = view.requests.all().map(({ spec }) => spec?.resource.model);
    const free: Record<string, number> = {};
    try {
      for (const [model, machine] of reachability.isUp ? this.#machineByModel : []) {
        if (byModel.has(model) || wanted.includes(model))
          free[model] = await fabric.freeCount(machine, model);
      }
    } finally {
      this.free = free;
    }
    return reachability.isUp === true;
  }
}
