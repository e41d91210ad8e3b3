import type { KubeClient } from '../../adapters/kube/client.ts';
import { RESOURCE_CLAIMS, type ResourceClaim } from '../../model/resources/dra.ts';

/**
 * Reads the claims from the API server. They cannot be selected by device, and a large cluster
 * takes seconds to list them, so one list runs at a time, and all who ask meanwhile share the next.
 */
export class FreshClaims {
  readonly #client: KubeClient;
  #lastEnded: Promise<void> = Promise.resolve();
  #next: Promise<ResourceClaim[]> | undefined;

  constructor(client: KubeClient) {
    this.#client = client;
  }

  /** Always from a list that begins after this call. */
  read(): Promise<ResourceClaim[]> {
    if (this.#next) return this.#next;
    const next = this.#lastEnded.then(() => {
      this.#next = undefined;
      return this.#client.list(RESOURCE_CLAIMS);
    });
    const forget = () => undefined;
    this.#lastEnded = next.then(forget, forget);
    this.#next = next;
    return next;
  }
}
