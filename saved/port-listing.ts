import { PortListing } from '../adapters/host/infiniband.ts';
import { LIMITS } from '../model/limits.ts';
import type { FormatReader, Sink } from './format-reader.ts';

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
