import type { Informer } from '../../adapters/kube/informer.ts';
import type { Lease } from '../../model/resources/core.ts';
import { msSince, SECOND } from '../../model/time.ts';

/** Which agents live. A Lease runs from when we saw it change, so clocks need not agree. */
export class AgentLiveness {
  onChange: (node: string) => void = () => undefined;
  readonly #leases: Informer<Lease>;
  readonly #expiries = new Map<string, NodeJS.Timeout>();

  constructor(leases: Informer<Lease>) {
    this.#leases = leases;
    leases.onChange((lease, previous) => {
      const node = (lease ?? previous)?.spec.holderIdentity;
      if (!node || lease?.spec.renewTime === previous?.spec.renewTime) return;
      const durationMs = (lease?.spec.leaseDurationSeconds ?? 0) * SECOND;
      // A Lease that we have never seen change may be long dead, and only its own time can tell.
      const ageMs = previous ? 0 : msSince(lease?.spec.renewTime ?? '', Date.now());
      this.#keepAlive(node, durationMs - Math.max(ageMs, 0), durationMs);
    });
  }

  isAlive(node: string): boolean {
    return this.#expiries.has(node);
  }

  #keepAlive(node: string, forMs: number, durationMs: number): void {
    const wasAlive = this.isAlive(node);
    clearTimeout(this.#expiries.get(node));
    // Silence counts only while we could have heard: an API outage must not turn the fleet Unknown.
    const expire = () => this.#keepAlive(node, durationMs - this.#leases.freshForMs, durationMs);
    if (forMs > 0) this.#expiries.set(node, setTimeout(expire, forMs).unref());
    else this.#expiries.delete(node);
    if (wasAlive !== this.isAlive(node)) this.onChange(node);
  }
}
