import PQueue from 'p-queue';
import { NotAMachineError, type Fabric } from '../../../adapters/fabric/fabric.ts';
import type { Store } from '../../../adapters/kube/store.ts';
import { messageOf } from '../../../model/errors.ts';
import { MACHINE_ANNOTATION, type Node } from '../../../model/resources/core.ts';
import { sameJson } from '../../../model/same-json.ts';
import { MINUTE } from '../../../model/time.ts';
import { retryDelayMs } from '../../node/orders/progress.ts';

const MAPPING_LIFE_MS = 10 * MINUTE;
const LOOK_UPS_AT_ONCE = 8;

/** A node's machine, or why it has none. */
export type Mapping = { machine: string; problem?: never } | { machine?: never; problem: string };

interface Entry {
  mapping: Promise<Mapping>;
  /** Known once the answer is. */
  life: { expiresAt: number; failures: number };
}

/**
 * Which machine each node is. To find out can take calls to the cluster or the fabric, so it is
 * kept.
 */
export class MachineDirectory {
  /** Called when a Node comes or goes, or may have become another machine. */
  onChange: () => void = () => undefined;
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
      if (sameJson(identityOf(current), identityOf(previous))) return;
      if (previous) this.#entries.delete(previous.metadata.name);
      this.onChange();
    });
  }

  async lookUp(name: string): Promise<Mapping> {
    const node = this.#nodes.get(name);
    if (!node) return { problem: `the Node ${name} does not exist` };
    const stated = node.metadata.annotations?.[MACHINE_ANNOTATION];
    if (stated) return { machine: stated };
    const known = this.#entries.get(name);
    if (known && performance.now() < known.life.expiresAt) return known.mapping;

    const life = { expiresAt: Infinity, failures: known?.life.failures ?? 0 };
    const mapping = this.#lookUps.add(() => this.#ask(node, life));
    this.#entries.set(name, { mapping, life });
    return mapping;
  }

  /** In a stable order. */
  async fabricNodes(): Promise<Node[]> {
    const nodes = this.#nodes.all();
    const mappings = await Promise.all(nodes.map(({ metadata }) => this.lookUp(metadata.name)));
    return nodes
      .filter((_, index) => mappings[index]?.machine)
      .sort((a, b) => a.metadata.name.localeCompare(b.metadata.name));
  }

  /** For when their cause may have gone. */
  forgetFailures(): void {
    for (const [name, { life }] of this.#entries) {
      if (life.failures > 0) this.#entries.delete(name);
    }
  }

  async #ask(node: Node, life: Entry['life']): Promise<Mapping> {
    try {
      const machine = await this.#fabric.machineOf(node);
      life.failures = 0;
      life.expiresAt = performance.now() + MAPPING_LIFE_MS;
      return { machine };
    } catch (error) {
      if (!(error instanceof NotAMachineError))
        life.expiresAt = performance.now() + retryDelayMs(++life.failures, this.#retryDelayMs);
      return { problem: `no machine is known for node ${node.metadata.name}: ${messageOf(error)}` };
    }
  }
}

/** What a node's machine is worked out from. */
function identityOf(node: Node | undefined) {
  if (!node) return undefined;
  const { metadata, spec, status } = node;
  return [metadata.uid, metadata.annotations, spec.providerID, status?.nodeInfo];
}
