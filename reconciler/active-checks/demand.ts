import type { Index } from '../../adapters/kube/store.ts';
import { clock } from '../../model/clock.ts';
import {
  asksOnlyForAdminAccess,
  occupiedDevices,
  type ResourceClaim,
} from '../../model/resources/dra.ts';
import { deviceKey, type GpuStatus } from '../../model/resources/gpu.ts';
import { msSince, SECOND } from '../../model/time.ts';
import type { ClusterView } from '../fleet/cluster-view.ts';

/** Longer than the scheduler takes to serve a claim for which there is a free GPU. */
const UNSERVED_MS = 5 * SECOND;

/** How much workloads want GPUs. The scheduler preempts no pod for a device, so checks have to yield. */
export class Demand {
  readonly #unallocated: Index<ResourceClaim>;
  readonly #wantedAt = new Map<string, number>();
  readonly #watchedSince = performance.now();

  constructor(view: ClusterView) {
    // A monitor that waits, as it does for any taint on its node, gains nothing from a free GPU.
    const wantsGpu = (claim: ResourceClaim) =>
      !claim.status?.allocation && !view.isCheckClaim(claim) && !asksOnlyForAdminAccess(claim);
    this.#unallocated = view.claims.index((claim) => [wantsGpu(claim) ? 'all' : undefined]);
    view.claims.onChange((_, previous) => {
      if (!previous || view.isCheckClaim(previous)) return;
      for (const key of occupiedDevices(previous).map(deviceKey))
        this.#wantedAt.set(key, performance.now());
    });
  }

  idleMs({ devices }: GpuStatus): number {
    const times = devices.map((device) => this.#wantedAt.get(deviceKey(device)) ?? 0);
    return performance.now() - Math.max(this.#watchedSince, ...times);
  }

  /** Starts a GPU's idle time again. */
  leaveToWorkloads({ devices }: GpuStatus): void {
    for (const device of devices) this.#wantedAt.set(deviceKey(device), performance.now());
  }

  /** An older claim has passed the GPU over while that was idle, and has no use for it. */
  findWaitingSince(time: string): ResourceClaim | undefined {
    // Kubernetes cuts the time of a creation to whole seconds.
    const from = Math.floor(Date.parse(time) / SECOND) * SECOND;
    return this.#unallocated.get('all').find(({ metadata: { creationTimestamp } }) => {
      const isNewer = Date.parse(creationTimestamp) >= from;
      return isNewer && msSince(creationTimestamp, clock.now()) > UNSERVED_MS;
    });
  }
}
