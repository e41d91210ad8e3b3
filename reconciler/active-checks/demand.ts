import type { Index } from '../../adapters/kube/store.ts';
import { hasPoolDevice, occupiedDevices, type ResourceClaim } from '../../model/resources/dra.ts';
import { deviceKey, type GpuStatus } from '../../model/resources/gpu.ts';
import type { ClusterView } from '../cache/cluster-view.ts';
import { requestsOf } from './device-fit.ts';
import { matchesTerms } from './node-fit.ts';

/**
 * How much workloads want GPUs. The scheduler preempts no pod for a device, so checks have to
 * yield.
 */
export class Demand {
  readonly #view: ClusterView;
  readonly #waiting: Index<ResourceClaim>;
  /** By device or by UUID. */
  readonly #wantedAt = new Map<string, number>();
  readonly #watchedSince = performance.now();

  constructor(view: ClusterView) {
    this.#view = view;
    const isForAttach = (claim: ResourceClaim) =>
      view.vendors.some(({ canAttach, draDriver }) => canAttach && hasPoolDevice(claim, draDriver));
    this.#waiting = view.claims.index((claim) => {
      if (isForAttach(claim)) return ['forAttach'];
      // A monitor that waits, as it does for any taint on its node, gains nothing from a free GPU.
      const wantsDevice = !view.isCheckClaim(claim) && requestsOf(claim).length > 0;
      return [wantsDevice && !claim.status?.allocation ? 'unallocated' : undefined];
    });
    view.claims.onChange((_, previous) => {
      if (!previous || view.isCheckClaim(previous)) return;
      for (const key of occupiedDevices(previous).map(deviceKey))
        this.#wantedAt.set(key, performance.now());
      // Its pod is scheduled again, for the GPU that has come.
      if (!isForAttach(previous)) return;
      for (const node of view.gpusByNode.keys().filter((node) => this.#isFor(previous, node)))
        for (const gpu of view.gpusOn(node)) this.leaveToWorkloads(gpu);
    });
    // A GPU that was just attached or repaired has not been on offer yet.
    view.gpus.onChange((current, previous) => {
      if (current?.status && !isOnOffer(previous?.status)) this.leaveToWorkloads(current.status);
    });
  }

  idleMs({ uuid, devices }: GpuStatus): number {
    const times = [uuid, ...devices.map(deviceKey)].map((key) => this.#wantedAt.get(key) ?? 0);
    return performance.now() - Math.max(this.#watchedSince, ...times);
  }

  /** Starts a GPU's idle time again. */
  leaveToWorkloads({ uuid }: GpuStatus): void {
    this.#wantedAt.set(uuid, performance.now());
  }

  awaitsAttach(node: string): boolean {
    return this.#forAttachTo(node).length > 0;
  }

  /** The claims that have no GPU yet, and are not tied to another node. */
  claimsFor(node: string): ResourceClaim[] {
    return [...this.#forAttachTo(node), ...this.#waiting.each('unallocated')];
  }

  #forAttachTo(node: string): ResourceClaim[] {
    return this.#waiting.get('forAttach').filter((claim) => this.#isFor(claim, node));
  }

  #isFor({ status }: ResourceClaim, name: string): boolean {
    const node = this.#view.nodes.get(name);
    return node !== undefined && matchesTerms(status?.allocation?.nodeSelector, node);
  }
}

function isOnOffer(gpu: GpuStatus | undefined): boolean {
  return (
    !!gpu &&
    gpu.devices.length > 0 &&
    gpu.holds.length === 0 &&
    !gpu.pluginRestart &&
    !gpu.retiredAt
  );
}
