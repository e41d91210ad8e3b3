import type { Obstacle } from '../../../model/on-demand.ts';
import { selectsNode } from '../../../model/settings/node-filter.ts';
import type { OnDemandModel } from '../../../model/settings/on-demand-settings.ts';
import { listSome } from '../../../model/text.ts';
import {
  isComing,
  isIdle,
  type FabricNode,
  type KnownGpu,
  type OnDemandFacts,
  type WantedGpu,
} from '../facts.ts';
import type { Refusal } from './memory.ts';

/** If all new GPUs fail, as at a check that cannot pass, the pool must not be used up for them. */
const MOST_HELD_ON_NODE = 2;
const MOST_UNUSABLE_ON_NODE = 2;
const MOST_FAILED_AT_GATE = 4;
const BEST_FIRST = ['Ready', 'AlmostReady', 'Attaching', 'Queued'];

/** The GPUs of one pass: which are kept for a pod, which are added, and where there is room. */
export class Supply {
  /** What this pass adds. They are in `on` too. */
  readonly added: KnownGpu[] = [];
  /** The nodes that had an attach under way as the pass began. */
  readonly attachingOn: Set<string>;
  readonly #facts: OnDemandFacts;
  readonly #refusals: Refusal[];
  readonly #byNode = new Map<string, KnownGpu[]>();
  readonly #failedAtGate: KnownGpu[];
  readonly #kept = new Set<KnownGpu>();

  constructor(facts: OnDemandFacts, refusals: Refusal[]) {
    this.attachingOn = new Set(
      facts.gpus.flatMap(({ node, state }) => (state === 'Attaching' ? node : [])),
    );
    this.#facts = facts;
    this.#refusals = refusals;
    this.#failedAtGate = facts.gpus.filter(
      (gpu) => gpu.hasFailedGate && gpu.state === 'Held' && gpu.resource?.isOwn,
    );
    for (const gpu of facts.gpus) this.#place(gpu);
  }

  get nodes(): string[] {
    return [...this.#byNode.keys()];
  }

  on(node: string): KnownGpu[] {
    return this.#byNode.get(node) ?? [];
  }

  isKept(gpu: KnownGpu): boolean {
    return this.#kept.has(gpu);
  }

  /** Those that are idle or on their way, and kept for no pod. */
  spareOn(node: string): KnownGpu[] {
    return this.on(node)
      .filter((gpu) => (isIdle(gpu) || isComing(gpu)) && !this.isKept(gpu))
      .sort((a, b) => BEST_FIRST.indexOf(a.state) - BEST_FIRST.indexOf(b.state));
  }

  keep(gpus: KnownGpu[]): void {
    for (const gpu of gpus) this.#kept.add(gpu);
  }

  add(node: string, model: string): KnownGpu {
    const progress = 'the attach is starting';
    const resource = { name: '', model, isOwn: true, isCounted: false, progress };
    const gpu = { node, state: 'Queued', resource } as const;
    this.#place(gpu);
    this.added.push(gpu);
    return gpu;
  }

  /** Its request gives it up in this pass. */
  isDropped(gpu: KnownGpu): boolean {
    const isUnwanted = gpu.state === 'Failed' || (gpu.state === 'Queued' && !this.isKept(gpu));
    return isUnwanted && gpu.resource?.isOwn === true;
  }

  /** The GPUs of other models that keep this one off a node. */
  rivalsOn(node: string, { model, cannotCoexistWith }: OnDemandModel): KnownGpu[] {
    const excluded = this.#facts.models
      .filter((other) => other.cannotCoexistWith.includes(model))
      .map((other) => other.model)
      .concat(cannotCoexistWith);
    return this.on(node).filter(
      (gpu) => excluded.includes(gpu.resource?.model ?? '') && !this.isDropped(gpu),
    );
  }

  /** Why a node takes none of a model, whatever GPUs it has. */
  whyClosed(node: FabricNode, model: OnDemandModel): Obstacle | undefined {
    const why = selectsNode(model, node) ? node.whyClosed : `is not selected for ${model.model}`;
    if (why) return { cause: 'NoRoom', message: `${node.name} ${why}` };
    const own = this.on(node.name).filter(({ resource }) => resource?.isOwn);
    const held = own.filter(({ state }) => state === 'Held');
    if (held.length >= MOST_HELD_ON_NODE) {
      const message = `${node.name} has ${held.length} GPUs that were attached on demand and are held; see \`gpuwarden explain ${node.name}\``;
      return { cause: 'AttachFailed', message };
    }
    const unusable = own.filter(({ state }) => state === 'Unusable');
    if (unusable.length >= MOST_UNUSABLE_ON_NODE) {
      const message = `${node.name} has ${unusable.length} GPUs that were attached on demand and are faulty, split by MIG or tainted by someone else`;
      return { cause: 'AttachFailed', message };
    }
    const failed = this.#failedAtGate.filter(({ resource }) => resource?.model === model.model);
    if (failed.length >= MOST_FAILED_AT_GATE) {
      const message = `${failed.length} new ${model.model} have failed a required check; see \`gpuwarden status\``;
      return { cause: 'AttachFailed', message };
    }
    return this.#refusals.find((one) => one.node === node.name && one.model === model.model);
  }

  whyNoRoom(node: FabricNode, model: OnDemandModel, count = 1): Obstacle | undefined {
    const closed = this.whyClosed(node, model);
    if (closed) return closed;
    const rival = this.rivalsOn(node.name, model)[0]?.resource?.model;
    if (rival)
      return {
        cause: 'NoRoom',
        message: `${node.name} has a ${rival}, which cannot coexist with ${model.model}`,
      };
    const room = this.roomOn(node.name, model);
    if (room >= count) return undefined;
    return {
      cause: 'NoRoom',
      message: `${node.name} has room for ${room} more ${model.model}, with maxPerNode ${model.maxPerNode}`,
    };
  }

  roomOn(node: string, { model, maxPerNode }: OnDemandModel): number {
    const staying = this.on(node).filter(
      (gpu) => gpu.resource?.model === model && gpu.state !== 'Leaving' && !this.isDropped(gpu),
    );
    return Math.max(0, maxPerNode - staying.length);
  }

  /** Free in a pool, less the attaches that its count does not show yet. */
  freeIn(pool: string, model: string): number {
    if (this.#refusalBy(pool, model)) return 0;
    const promised = this.inPool(pool, model).filter((gpu) => {
      // A person's attach that fails for another cause would not take a free GPU.
      const isStuck =
        gpu.state === 'Failed' && !gpu.product && gpu.resource?.failure?.cause !== 'PoolEmpty';
      return (
        !gpu.resource?.isCounted && gpu.state !== 'Leaving' && !isStuck && !this.isDropped(gpu)
      );
    });
    return Math.max(0, this.countedIn(pool, model) - promised.length);
  }

  /** As the fabric last gave it. */
  countedIn(pool: string, model: string): number {
    return this.#countOf(pool, model)?.free ?? 0;
  }

  inPool(pool: string, model: string): KnownGpu[] {
    return [...this.#facts.nodes.values()]
      .flatMap((node) => (node.pool === pool ? this.on(node.name) : []))
      .filter(({ resource }) => resource?.model === model);
  }

  /** Set only where it is certain. The count may or may not show a call that is under way. */
  whyPoolRefuses(pool: string, model: string, count: number): Obstacle | undefined {
    const queued = this.inPool(pool, model).filter(
      (gpu) => gpu.state === 'Queued' && this.isKept(gpu),
    );
    const isCounted = !this.#countOf(pool, model)?.problem;
    const isShort = isCounted && this.countedIn(pool, model) - queued.length < count;
    return isShort ? this.describeShortage(pool, model, count) : this.#refusalBy(pool, model);
  }

  describeShortage(pool: string, model: string, count: number): Obstacle {
    const { problem, knownBad = [] } = this.#countOf(pool, model) ?? {};
    if (problem)
      return { cause: 'FabricDown', message: `the pool of ${model} cannot be counted: ${problem}` };
    const free = `the pool has ${this.freeIn(pool, model)} free ${model}, and the pod needs ${count}`;
    const bad = knownBad.length > 0 ? `; left out as known to be bad: ${listSome(knownBad)}` : '';
    return this.#refusalBy(pool, model) ?? { cause: 'PoolEmpty', message: free + bad };
  }

  #refusalBy(pool: string, model: string): Refusal | undefined {
    return this.#refusals.find((one) => one.pool === pool && one.model === model);
  }

  #countOf(pool: string, model: string) {
    return this.#facts.pools.find((count) => count.pool === pool && count.model === model);
  }

  #place(gpu: KnownGpu): void {
    const others = this.#byNode.get(gpu.node);
    if (others) others.push(gpu);
    else this.#byNode.set(gpu.node, [gpu]);
  }
}

/** Gives each wanted GPU one of the candidates, best first. */
export function match(
  wanted: WantedGpu[],
  candidates: KnownGpu[],
): { found: KnownGpu[]; missing: WantedGpu[] } {
  const found: KnownGpu[] = [];
  const missing: WantedGpu[] = [];
  // Those that few GPUs fit choose first.
  for (const one of wanted.toSorted((a, b) => a.products.length - b.products.length)) {
    const gpu = candidates.find((gpu) => fits(one, gpu) && !found.includes(gpu));
    if (gpu) found.push(gpu);
    else missing.push(one);
  }
  return { found, missing };
}

function fits({ model, products }: WantedGpu, { resource, product }: KnownGpu): boolean {
  const isOfModel = resource !== undefined && resource.model === model;
  return isOfModel || (product !== undefined && products.includes(product));
}
