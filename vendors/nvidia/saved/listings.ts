// Readers for output that the agent also parses on a live host.
import { GpuListing } from '../smi/gpu-listing.ts';
import { PortListing } from '../../../adapters/host/infiniband.ts';
import { LIMITS } from '../../../model/limits.ts';
import type { FormatReader, Sink } from '../../../saved/format-reader.ts';

export class SavedGpuListing implements FormatReader {
  format = 'nvidia-smi -L';
  readonly #sink: Sink;
  readonly #listing = new GpuListing();

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  read(line: string): boolean {
    const listed = this.#listing.read(line);
    if (!listed) return false;
    const gpu = this.#sink.evidence.gpu({ uuid: listed.uuid });
    gpu.model ??= listed.model;
    gpu.isListed = true;
    if (listed.nvlinks) {
      gpu.nvlinks = listed.nvlinks;
      this.format = 'nvidia-smi nvlink -s';
    }
    return true;
  }
}

export class SavedPortListing implements FormatReader {
  readonly format = 'InfiniBand ports';
  readonly #sink: Sink;
  readonly #listing = new PortListing();

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  read(line: string): boolean {
    return this.#listing.read(line);
  }

  end(): void {
    if (this.#listing.isOverfull)
      this.#sink.problem(`it names more than ${LIMITS.savedPorts} InfiniBand ports`);
    for (const port of this.#listing.ports()) this.#sink.evidence.ports.set(port.name, port);
  }
}
