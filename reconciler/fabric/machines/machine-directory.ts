import PQueue from 'p-queue';
import type { Fabric } from '../../../adapters/fabric/fabric.ts';
import type { Store } from '../../../adapters/kube/store.ts';
import { messageOf } from '../../../model/errors.ts';
import { MACHINE_ANNOTATION, type Node } from '../../../model/resources/core.ts';
import { MINUTE } from '../../../model/time.ts';
import { retryDelayMs } from '../../node/orders/progress.ts';

const MAPPING_LIFE_MS = 10 * MINUTE;
const LOOK_UPS_AT_ONCE = 8;

/** A node's machine, or why it has none. */
export type Mapping = { machine: string; problem?: never } | { machine?: never; problem: string };

interface Entry {
  /** What the answer was worked out from. */
  basis: string;
  mapping: Promise<Mapping>;
  expiresAt: number;
  failures: number;
}

/**
 * Which machine each node is. To find out can take calls to the cluster or the fabric, so it is
 * kept.
 */
export class MachineDirectory {
  readonly #fabric: Fabric;
  readonly #nodes: Store<Node>;
  readonly #retryDelayMs: number;
  readonly #entries = new Map<string, Entry>();
  readonly #lookUps = new PQueue({ concurrency: LOOK_UPS_AT_ONCE });

  constructor(fabric: Fabric, nodes: Store<Node>, retryDelayMs: number) {
    this.#fabric = fabric;
    this.#nodes = nodes;
    this.#retryDelayMs = retryDelayMs;
    nodes.onChange((current, previous) => {
      if (previous && !current) this.#entries.delete(previous.metadata.name);
    });
  }

  async lookUp(name: string): Promise<Mapping> {
    const node = this.#nodes.get(name);
    if (!node) return { problem: `the Node ${name} does not exist` };
    const { metadata, spec, status } = node;
    const stated = metadata.annotations?.[MACHINE_ANNOTATION];
    if (stated) return { machine: stated };

    const basis = JSON.stringify([
      metadata.uid,
      metadata.annotations,
      spec.providerID,
      status?.nodeInfo,
    ]);
    const known = this.#entries.get(name);
    const isSame = known?.basis === basis;
    if (isSame && performance.now() < known.expiresAt) return known.mapping;

    const mapping = this.#lookUps.add(() => this.#ask(node));
    const entry = { basis, mapping, expiresAt: Infinity, failures: isSame ? known.failures : 0 };
    this.#entries.set(name, entry);
    entry.failures = (await mapping).machine ? 0 : entry.failures + 1;
    const lifeMs = entry.failures
      ? retryDelayMs(entry.failures, this.#retryDelayMs)
      : MAPPING_LIFE_MS;
    entry.expiresAt = performance.now() + lifeMs;
    return mapping;
  }

  /** In a stable order. */
  async fabricNodes(): Promise<Node[]> {
    const nodes = this.#nodes.all().sort((a, b) => a.metadata.name.localeCompare(b.metadata.name));
    const mappings = await Promise.all(nodes.map(({ metadata }) => this.lookUp(metadata.name)));
    return nodes.filter((_, index) => mappings[index]?.machine);
  }

  /** For when their cause may have gone. */
  forgetFailures(): void {
    for (const [name, { failures }] of this.#entries) {
      if (failures > 0) this.#entries.delete(name);
    }
  }

  async #ask(node: Node): Promise<Mapping> {
    try {
      return { machine: await this.#fabric.machineOf(node) };
    } catch (error) {
      return { problem: `no machine is known for node ${node.metadata.name}: ${messageOf(error)}` };
    }
  }
}
