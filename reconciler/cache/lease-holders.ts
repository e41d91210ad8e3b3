import type { Informer } from '../../adapters/kube/informer.ts';
import { clock } from '../../model/clock.ts';
import type { Lease } from '../../model/resources/core.ts';
import { msSince, SECOND } from '../../model/time.ts';

/** Which Lease holders are alive. A Lease runs from when we saw it change, so clocks need not agree. */
export class LeaseHolders {
  onChange: (holder: string) => void = () => undefined;
  readonly #leases: Informer<Lease>;
  readonly #onTimeUntil = new Map<string, number>();
  readonly #expiries = new Map<string, NodeJS.Timeout>();

  constructor(leases: Informer<Lease>) {
    this.#leases = leases;
    leases.onChange((lease, previous) => {
      const holder = lease?.spec.holderIdentity;
      const predecessor = previous?.spec.holderIdentity;
      if (predecessor && predecessor !== holder) this.#keepAlive(predecessor, 0, 0);
      if (!holder || (holder === predecessor && lease.spec.renewTime === previous?.spec.renewTime))
        return;
      const durationMs = (lease.spec.leaseDurationSeconds ?? 0) * SECOND;
      // A Lease that we have never seen change may be long dead, and only its own time can tell.
      const ageMs = previous ? 0 : msSince(lease.spec.renewTime ?? '', clock.now());
      this.#onTimeUntil.set(holder, performance.now() + durationMs / 3 - Math.max(ageMs, 0));
      this.#keepAlive(holder, durationMs - Math.max(ageMs, 0), durationMs);
    });
  }

  isAlive(holder: string): boolean {
    return this.#expiries.has(holder);
  }

  /** Stricter than alive: it has not missed a renewal, of which there are four in a Lease's time. */
  isOnTime(holder: string): boolean {
    return performance.now() < (this.#onTimeUntil.get(holder) ?? 0);
  }

  all(): string[] {
    return [...this.#expiries.keys()];
  }

  #keepAlive(holder: string, forMs: number, durationMs: number): void {
    const wasAlive = this.isAlive(holder);
    clearTimeout(this.#expiries.get(holder));
    // Time counts only while the watch works: an API outage must not turn the fleet Unknown.
    const expire = () => this.#keepAlive(holder, durationMs - this.#leases.freshForMs, durationMs);
    if (forMs > 0) this.#expiries.set(holder, setTimeout(expire, forMs).unref());
    else for (const map of [this.#expiries, this.#onTimeUntil]) map.delete(holder);
    if (wasAlive !== this.isAlive(holder)) this.onChange(holder);
  }
}
