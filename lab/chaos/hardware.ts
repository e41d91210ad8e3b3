import { randomUUID } from 'node:crypto';
import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import type { Reason } from '../../model/reasons.ts';
import { sameJson } from '../../model/same-json.ts';
import type { DraManager } from '../cluster/lab-pod.ts';
import { ClusterManagerSimulator } from '../fabrics/fsas-cluster-manager.ts';
import type { FabricPool, PooledGpu } from '../fabrics/pool.ts';
import type { FabricSimulator } from '../fabrics/simulator.ts';
import { newGpuCard } from '../hardware/host-tree.ts';
import { SimulatedAmdHost } from '../hardware/simulated-amd-host.ts';
import type { SimulatedHost } from '../hardware/simulated-host.ts';
import type { Card, Fault as PastFault } from '../invariants/snapshot.ts';
import type { LabNode } from '../lab.ts';
import type { Journal } from './journal.ts';

export type Fault = Extract<
  Reason,
  'FatalXid' | 'RemapPending' | 'FellOffBus' | 'UncorrectableError'
>;

export type FleetNode = LabNode<SimulatedHost, DraManager>;

const EVICTING: Reason[] = ['FatalXid', 'FellOffBus'];

/** Breaks GPUs, and writes into the journal what is true of them and what is done to them. */
export class Hardware {
  cards: Card[] = [];
  /** Those that have not been reset or returned to the pool since. */
  readonly faults = new Map<string, { reason: Fault; since: number }>();
  readonly foreign = new Set<string>();
  readonly #nodes: FleetNode[];
  readonly #fabric: FabricSimulator;
  readonly #pool: FabricPool;
  readonly #journal: Journal;
  readonly #pastFaults = new Map<string, PastFault[]>();
  /** The UUID, by node and PCI address. */
  readonly #namedInLog = new Map<string, string>();
  readonly #callsRead = new Map<string, number>();

  constructor(nodes: FleetNode[], fabric: FabricSimulator, journal: Journal) {
    this.#nodes = nodes;
    this.#fabric = fabric;
    this.#pool = fabric.pool;
    this.#journal = journal;
  }

  break(uuid: string, fault: Fault): void {
    const { host } = this.nodeOf(uuid);
    this.faults.set(uuid, { reason: fault, since: Date.now() });
    const isOnlyLogged = fault === 'FatalXid';
    const past = {
      reason: fault,
      since: Date.now(),
      isOnlyLogged,
      evicts: EVICTING.includes(fault),
    };
    this.#pastFaults.set(uuid, [...(this.#pastFaults.get(uuid) ?? []), past]);
    if (host instanceof SimulatedAmdHost) host.uncorrectableError(uuid);
    else if (fault === 'RemapPending') host.setReading(uuid, 'remapped_rows.pending', 'Yes');
    else this.logXid(uuid, fault === 'FatalXid' ? 48 : 79);
    if (fault === 'FellOffBus') host.dropOffBus(uuid);
    this.look();
  }

  /** The driver names a GPU before its first Xid, which tells its lines from a predecessor's. */
  logXid(uuid: string, code: number, text?: string): void {
    const { name, host } = this.nodeOf(uuid);
    const address = host.gpu(uuid).pciAddress.slice(0, -2);
    if (this.#namedInLog.get(`${name} ${address}`) !== uuid)
      host.logKernel(`NVRM: GPU at PCI:${address}: ${uuid}`);
    this.#namedInLog.set(`${name} ${address}`, uuid);
    host.logXid(uuid, code, text);
  }

  /** As a person does, for a GPU that gpuwarden leaves to them. */
  resetByHand(uuid: string): void {
    const { host } = this.nodeOf(uuid);
    host.tree.reinitialise(host.gpu(uuid).pciAddress);
    this.logXid(
      uuid,
      154,
      'GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)',
    );
    this.#cure(uuid);
    this.look();
  }

  /** AMD's driver has begun it by itself, for the whole hive. */
  finishDriverReset(uuid: string): void {
    const { host } = this.nodeOf(uuid);
    if (host instanceof SimulatedAmdHost) host.finishReset(uuid);
    this.#cure(uuid);
    this.look();
  }

  nodeOf(uuid: string): FleetNode {
    const name = this.cards.find((card) => card.uuid === uuid)?.node;
    const node = this.#nodes.find((node) => node.name === name);
    if (!node) throw new Error(`${uuid} is on no node`);
    return node;
  }

  /** Call it before each write of an agent passes, so that a host step is seen before its results. */
  look(): void {
    const resets = this.#nodes.flatMap((node) => this.#newResets(node));
    this.#replaceReturnedCards();
    const cards = this.#readCards();
    const before = this.cards;
    const wasRemoved = ({ uuid, isOnBus }: Card) =>
      !isOnBus && before.some((card) => card.uuid === uuid && card.isOnBus);
    const removals = cards.filter((card) => card.node && wasRemoved(card));
    // A lost GPU that is removed for its swap works again if another's rescan brings it back.
    const revived = cards.filter(
      ({ uuid, isOnBus, fault }) =>
        isOnBus &&
        fault?.reason === 'FellOffBus' &&
        before.some((card) => card.uuid === uuid && !card.isOnBus),
    );
    if (!sameJson(cards, before)) this.#journal.note({ cards });
    this.cards = cards;

    for (const { uuid } of removals)
      this.#journal.note({ action: { kind: 'HostStep', step: 'Remove', uuid } });
    for (const uuid of resets) {
      this.#journal.note({ action: { kind: 'HostStep', step: 'Reset', uuid } });
      if (this.faults.get(uuid)?.reason !== 'FellOffBus') this.#cure(uuid);
    }
    for (const { uuid } of revived) this.#cure(uuid);
    // The cures too come before the agent's report of them.
    if (resets.length + revived.length > 0) this.look();
  }

  /** The journal has the earlier list, so that is not changed. */
  #cure(uuid: string): void {
    const cured = (fault: PastFault) => ({ curedAt: Date.now(), ...fault, evicts: false });
    if (this.faults.delete(uuid))
      this.#pastFaults.set(uuid, (this.#pastFaults.get(uuid) ?? []).map(cured));
  }

  /** As a technician would, so that the pool never runs out of good cards. */
  #replaceReturnedCards(): void {
    for (const pooled of this.#pool.free()) {
      const hasFailedToAttach = this.#forgetFailedAttach(pooled);
      if (!hasFailedToAttach && !this.#pastFaults.has(pooled.card.uuid)) continue;
      this.faults.delete(pooled.card.uuid);
      Object.assign(pooled, { id: randomUUID(), card: newGpuCard() });
    }
  }

  #forgetFailedAttach(pooled: PooledGpu): boolean {
    if (!(this.#fabric instanceof ClusterManagerSimulator)) return false;
    const { statuses } = this.#fabric;
    return statuses.get(pooled) === 'ADD_FAILED' && statuses.delete(pooled);
  }

  #readCards(): Card[] {
    const describe = (uuid: string) => ({
      uuid,
      origin: this.#originOf(uuid),
      fault: this.faults.get(uuid),
      faults: this.#pastFaults.get(uuid) ?? [],
      // Stricter than the invariant asks: a GPU that has been reset counts as healthy again.
      hasFailed: EVICTING.some((reason) => reason === this.faults.get(uuid)?.reason),
    });
    const attached = this.#nodes.flatMap(({ name, host }) =>
      pluggedInto(host).map((plugged) => ({
        ...describe(plugged.uuid),
        ...plugged,
        node: name,
        isHeldByProcess: host.isHeld(plugged.uuid),
      })),
    );
    const free = this.#pool
      .free()
      .map(({ card }) => ({ ...describe(card.uuid), isOnBus: false, isHeldByProcess: false }));
    return [...attached, ...free];
  }

  #originOf(uuid: string): Card['origin'] {
    if (this.foreign.has(uuid)) return 'Foreign';
    return this.#pool.gpus.some(({ card }) => card.uuid === uuid) ? 'Fabric' : 'BuiltIn';
  }

  #newResets({ name, host }: FleetNode): string[] {
    const position = this.#callsRead.get(name) ?? 0;
    const file = openSync(host.tree.path('smi/calls'), 'a+');
    const added = Buffer.alloc(fstatSync(file).size - position);
    readSync(file, added, { position });
    closeSync(file);
    const wholeLines = added.subarray(0, added.lastIndexOf('\n') + 1);
    this.#callsRead.set(name, position + wholeLines.length);
    return wholeLines.toString().match(/(?<=^--gpu-reset -i )\S+/gm) ?? [];
  }
}

function pluggedInto(
  host: SimulatedHost,
): Pick<Card, 'uuid' | 'isOnBus' | 'pciAddress' | 'isInHive'>[] {
  if (host instanceof SimulatedAmdHost)
    return host.gpus.map(({ uuid, pciAddress }) => ({
      uuid,
      pciAddress,
      isOnBus: true,
      isInHive: true,
    }));
  const { tree } = host;
  return tree
    .plugged()
    .map(({ uuid, pciAddress }) => ({ uuid, isOnBus: tree.isOnBus(pciAddress) }));
}
