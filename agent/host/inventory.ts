import type { GpuReadings, PciGpu, ToolAnswer } from '../../model/readings.ts';
import type { ReportedGpu } from '../../model/resources/gpu-node.ts';
import type { DriverGpu } from '../../vendors/gpu-vendor.ts';
import type { HostState } from './host-state.ts';
import { Slot } from './slot.ts';

/** Which GPU is at which address. A GPU seen once in this boot is expected until it is removed. */
export class Inventory {
  readonly #slots = new Map<string, Slot>();
  readonly #host: HostState;
  #inOrder: Slot[] | undefined;
  #busShowsGpus = false;

  constructor(host: HostState, restored: ReportedGpu[] = []) {
    this.#host = host;
    for (const gpu of restored) this.#add(gpu, 0);
  }

  all(): readonly Slot[] {
    return (this.#inOrder ??= [...this.#slots.values()].sort((a, b) =>
      a.pciAddress.localeCompare(b.pciAddress),
    ));
  }

  at(pciAddress: string): Slot | undefined {
    return this.#slots.get(pciAddress);
  }

  find(uuid: string): Slot | undefined {
    return this.all().find((slot) => slot.uuid === uuid);
  }

  /** With the GPU itself. */
  hiveOf(slot: Slot): Slot[] {
    return slot.hive ? this.all().filter(({ hive }) => hive === slot.hive) : [slot];
  }

  recordBus(gpus: PciGpu[], readAt: number): void {
    this.#busShowsGpus = gpus.length > 0;
    for (const { pciAddress } of gpus) {
      const slot = this.at(pciAddress);
      const hasReturned = slot?.presence === 'Removed' && slot.accepts(readAt);
      // At an address never seen before, no reading can be about a predecessor.
      if (!slot || hasReturned) this.#add({ pciAddress, presence: 'OnBus' }, slot ? readAt : 0);
    }
    for (const slot of this.#accepting(readAt)) {
      slot.recordBus(
        gpus.find(({ pciAddress }) => pciAddress === slot.pciAddress),
        readAt,
      );
    }
  }

  recordDriver(gpus: DriverGpu[], readAt: number): void {
    for (const { pciAddress, uuid, minor, model, hive, partitions } of gpus) {
      // The driver's file can outlive a GPU, so it must not pull one back from a new address.
      if (uuid && this.find(uuid) && this.at(pciAddress)?.presence !== 'OnBus') continue;
      const slot = this.#identify(pciAddress, uuid, readAt);
      if (!slot) continue;
      slot.model ??= model;
      slot.hive = hive;
      slot.partitions = partitions;
      if (minor !== undefined) this.#assignMinor(slot, minor);
    }
    for (const slot of this.#accepting(readAt)) {
      slot.isBound = gpus.some(({ pciAddress }) => pciAddress === slot.pciAddress);
    }
  }

  recordAnswers(answers: Map<string, ToolAnswer>, readAt: number, startedAtTime: string): void {
    for (const [pciAddress, answer] of answers) {
      const uuid = answer.kind === 'read' ? answer.gpu.uuid : undefined;
      const slot = this.#identify(pciAddress, uuid, readAt);
      slot?.recordAnswer(answer, this.#jobPeersOf(slot, answers), readAt, startedAtTime);
    }
  }

  /** Nothing while it is not known who has the GPU open. */
  #jobPeersOf(slot: Slot, answers: Map<string, ToolAnswer>): GpuReadings['jobPeers'] | undefined {
    if (!slot.holders || slot.job === undefined) return undefined;
    return this.all()
      .filter(
        (other) =>
          other !== slot && slot.job && other.job === slot.job && other.model === slot.model,
      )
      .map(({ pciAddress }) => answers.get(pciAddress))
      .flatMap((answer) => (answer?.kind === 'read' ? [answer.gpu.readings] : []));
  }

  #accepting(readAt: number): Slot[] {
    return this.all().filter((slot) => slot.accepts(readAt));
  }

  #add(known: Pick<ReportedGpu, 'pciAddress' | 'presence'>, validFrom: number): Slot {
    const slot = new Slot(this.#host, known, validFrom);
    this.#slots.set(slot.pciAddress, slot);
    this.#inOrder = undefined;
    return slot;
  }

  /** The slot that a reading is about. A successor starts clean, since findings follow the UUID. */
  #identify(pciAddress: string, uuid: string | undefined, readAt: number): Slot | undefined {
    const previous = this.at(pciAddress);
    if (previous && (!previous.accepts(readAt) || previous.presence === 'Removed'))
      return undefined;
    if (previous && (!uuid || uuid === previous.uuid)) return previous;

    let slot = previous;
    if (!slot || slot.uuid) {
      // Some sandboxes hide the bus, and there only the driver shows a GPU.
      const offBus = this.#busShowsGpus ? 'Missing' : 'DriverOnly';
      slot = this.#add(
        { pciAddress, presence: previous?.presence ?? offBus },
        previous ? readAt : 0,
      );
      slot.bus = previous?.bus;
    }
    const elsewhere = uuid && this.find(uuid);
    if (elsewhere) this.#slots.delete(elsewhere.pciAddress);
    this.#inOrder = undefined;
    slot.uuid = uuid;
    return slot;
  }

  #assignMinor(slot: Slot, minor: number): void {
    for (const other of this.#slots.values()) {
      if (other.minor === minor) other.minor = undefined;
    }
    slot.minor = minor;
  }
}
