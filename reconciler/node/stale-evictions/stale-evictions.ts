// Kubernetes 1.34 can miss the deletion of a NoExecute rule, and then evicts each new pod on its
// device.
import type { KubeReader } from '../../../adapters/kube/client.ts';
import { pause } from '../../../adapters/timing.ts';
import { clock } from '../../../model/clock.ts';
import { isEvictedForDeviceTaint, PODS } from '../../../model/resources/core.ts';
import {
  allocatedDevices,
  podsOfClaim,
  type PodReference,
  type ResourceClaim,
} from '../../../model/resources/dra.ts';
import { deviceKey, type Device, type GpuStatus } from '../../../model/resources/gpu.ts';
import { objectKey } from '../../../model/resources/metadata.ts';
import type { ControllerSettings } from '../../../model/settings/definitions.ts';
import { isoTime, MINUTE, msSince, SECOND } from '../../../model/time.ts';
import type { ClusterView } from '../../cache/cluster-view.ts';
import type { StaleEviction } from '../../policy/stale-eviction-findings.ts';
import { coversAny, scopesOfRule, scopesOfSlice, type TaintScope } from './evicting-taints.ts';

/** Such a pod is evicted as soon as it is bound, and is gone once the kubelet has noticed. */
const LOOKS_AFTER_MS = [25, 50, 100, 200, 400, 800, 1600];
/**
 * The controller manager gets this many times as long as the scheduler to learn that a taint is
 * gone.
 */
const LAG_PER_SETTLE = 5;
const SHORTEST_LAG_MS = 3 * SECOND;
const FOUND_KEPT_MS = 5 * MINUTE;

export interface StaleEvictionsOptions {
  reader: KubeReader;
  view: ClusterView;
  settings: ControllerSettings;
  mayAct: () => boolean;
  onFound: (node: string) => void;
}

/**
 * Finds Kubernetes' evictions that no NoExecute taint explains, and in any doubt finds none. It looks
 * at new pods where such a taint has been, since 1.34 writes an Event for its first eviction only.
 */
export class StaleEvictions {
  readonly #options: StaleEvictionsOptions;
  readonly #endedTaints = new Map<string, { taintScope: TaintScope; at: number }>();
  readonly #found = new Map<string, StaleEviction>();
  readonly #followed = new Set<string>();

  constructor(options: StaleEvictionsOptions) {
    const { view } = options;
    this.#options = options;
    for (const rules of [view.rules, view.otherRules])
      rules.onChange((_, previous) => this.#noteTaints(scopesOfRule(previous)));
    view.slices.onChange((_, previous) => this.#noteTaints(scopesOfSlice(previous)));
    view.claims.onChange((current, previous) => this.#noteArrivals(current, previous));
  }

  /** The GPU's latest, for a few minutes. After that its finding remembers it. */
  on(uuid: string): StaleEviction | undefined {
    const found = this.#found.get(uuid);
    return found && msSince(found.at, clock.now()) < FOUND_KEPT_MS ? found : undefined;
  }

  #noteTaints(last: TaintScope[]): void {
    for (const taintScope of last)
      this.#endedTaints.set(JSON.stringify(taintScope), { taintScope, at: clock.now() });
  }

  #noteArrivals(claim: ResourceClaim | undefined, previous: ResourceClaim | undefined): void {
    if (!claim || !this.#options.mayAct()) return;
    const known = previous ? podsOfClaim(previous).map(({ uid }) => uid) : [];
    for (const user of podsOfClaim(claim)) {
      if (known.includes(user.uid) || this.#followed.has(user.uid)) continue;
      if (!this.#gpusOf(allocatedDevices(claim)).some((gpu) => this.#isAtRisk(gpu))) continue;
      this.#followed.add(user.uid);
      // If a read fails, the next pod shows the same.
      void this.#follow(user)
        .catch(() => undefined)
        .finally(() => this.#followed.delete(user.uid));
    }
  }

  /** A retired GPU counts too, since its successor has its device name. */
  #isAtRisk(gpu: GpuStatus): boolean {
    const ofNode = this.#options.view.gpusByNode.get(gpu.node);
    return (
      this.#hasHadTaint(gpu) ||
      ofNode.some(({ status }) => status?.retiredAt && status.lastEvictionAt)
    );
  }

  #hasHadTaint({ lastEvictionAt, devices }: GpuStatus): boolean {
    const ended = [...this.#endedTaints.values()].map(({ taintScope }) => taintScope);
    return lastEvictionAt !== undefined || coversAny(ended, devices);
  }

  async #follow(user: PodReference): Promise<void> {
    const { reader, view, settings } = this.#options;
    const arrivedAt = clock.now();
    const scope = { namespace: user.namespace, fieldSelector: `metadata.name=${user.name}` };
    // Its claims are freed soon after it.
    const devices: Device[] = [];
    const noteDevices = () =>
      devices.push(...view.claimsByPod.get(user.uid).flatMap(allocatedDevices));
    noteDevices();
    for (const delayMs of LOOKS_AFTER_MS) {
      await pause(delayMs);
      noteDevices();
      const [pod] = await reader.list(PODS, scope);
      if (pod?.metadata.uid !== user.uid) return;
      if (!isEvictedForDeviceTaint(pod)) continue;
      // The taint behind it comes by another watch, which may be the slower one.
      await pause(Math.max(settings.schedulerSettle, SECOND));
      return this.#judge(user, devices, arrivedAt);
    }
  }

  #judge(user: PodReference, devices: Device[], arrivedAt: number): void {
    const { view, settings, onFound } = this.#options;
    const since = arrivedAt - Math.max(settings.schedulerSettle * LAG_PER_SETTLE, SHORTEST_LAG_MS);
    const hasWatched = [view.rules, view.otherRules, view.slices].every(
      ({ freshForMs, unreadable }) => freshForMs > clock.now() - since && unreadable.size === 0,
    );
    // Another driver's slices are not watched, and one tainted device evicts the whole pod.
    if (!hasWatched || devices.some(({ driver }) => driver !== view.vendor.draDriver)) return;

    const gpus = this.#gpusOf(devices);
    const ended = [...this.#endedTaints.values()].filter(({ at }) => at >= since);
    const taints = [
      ...[...view.rules.all(), ...view.otherRules.all()].flatMap(scopesOfRule),
      ...gpus.flatMap(({ node }) => view.slicesByNode.get(node)).flatMap(scopesOfSlice),
      ...ended.map(({ taintScope }) => taintScope),
    ];
    if (coversAny(taints, devices)) return;
    // The eviction names no device.
    const suspects = gpus.length > 1 ? gpus.filter((gpu) => this.#hasHadTaint(gpu)) : gpus;
    for (const { uuid, node } of suspects) {
      this.#found.set(uuid, { pod: objectKey(user), at: isoTime(arrivedAt) });
      onFound(node);
    }
  }

  #gpusOf(devices: Device[]): GpuStatus[] {
    const gpus = devices.flatMap((device) =>
      this.#options.view.gpusByDevice.get(deviceKey(device)),
    );
    return [...new Set(gpus)].flatMap(({ status }) => status ?? []);
  }
}
