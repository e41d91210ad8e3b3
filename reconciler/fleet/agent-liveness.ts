import type { Store } from '../../adapters/kube/store.ts';
import type { Lease } from '../../model/resources/core.ts';
import { msSince, SECOND } from '../../model/time.ts';

/** Which agents live. A Lease runs from when we saw it change, so clocks need not agree. */
export class AgentLiveness {
  onChange: (node: string) => void = () => undefined;
  readonly #expiries = new Map<string, NodeJS.Timeout>();

  constructor(leases: Store<Lease>) {
    leases.onChange((lease, previous) => {
      const node = (lease ?? previous)?.spec.holderIdentity;
      if (!node || lease?.spec.renewTime === previous?.spec.renewTime) return;
      this.#setAliveFor(node, lease ? remainingMs(lease, previous === undefined) : 0);
    });
  }

  isAlive(node: string): boolean {
    return this.#expiries.has(node);
  }

  #setAliveFor(node: string, ms: number): void {
    const wasAlive = this.isAlive(node);
    clearTimeout(this.#expiries.get(node));
    if (ms > 0) this.#expiries.set(node, setTimeout(() => this.#setAliveFor(node, 0), ms).unref());
    else this.#expiries.delete(node);
    if (wasAlive !== this.isAlive(node)) this.onChange(node);
  }
}

function remainingMs({ spec }: Lease, isFirstSight: boolean): number {
  const durationMs = (spec.leaseDurationSeconds ?? 0) * SECOND;
  // A Lease that we have never seen change may be long dead, and only its own time can tell.
  const ageMs = isFirstSight ? msSince(spec.renewTime ?? '', Date.now()) : 0;
  return durationMs - Math.max(ageMs, 0);
}
