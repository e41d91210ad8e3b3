import type { KubeReader } from '../../adapters/kube/client.ts';
import { RESOURCE_CLAIMS, type ResourceClaim } from '../../model/resources/dra.ts';

/**
 * Reads the claims from the API server. They cannot be selected by device, and a large cluster
 * takes seconds to list them, so one list runs at a time, and all who ask meanwhile share the next.
 */
export class FreshClaims {
  readonly #reader: KubeReader;
  #lastEnded: Promise<void> = Promise.resolve();
  #next: Promise<ResourceClaim[]> | undefined;

  constructor(reader: KubeReader) {
    this.#reader = reader;
  }

  /** Always from a list that begins after this call. */
  read(): Promise<ResourceClaim[]> {
    if (this.#next) return this.#next;
    const next = this.#lastEnded.then(() => {
      this.#next = undefined;
      return this.#reader.list(RESOURCE_CLAIMS);
    });
    const forget = () => undefined;
    this.#lastEnded = next.then(forget, forget);
    this.#next = next;
    return next;
  }
}
