import { LIMITS } from '../model/limits.ts';
import type { FormatReader, Sink } from './format-reader.ts';

export const TOO_MANY_PORTS = `it names more than ${LIMITS.savedPorts} InfiniBand ports`;

export class SavedPortListing implements FormatReader {
  readonly format = 'InfiniBand ports';
  readonly #sink: Sink;

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  read(line: string): boolean {
    const listing = this.#sink.evidence.rdma;
    const isTaken = listing.read(line);
    if (isTaken && listing.isOverfull) this.#sink.problem(TOO_MANY_PORTS);
    return isTaken;
  }
}
