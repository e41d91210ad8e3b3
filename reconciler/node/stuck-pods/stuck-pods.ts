import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import type { KubeReader } from '../../../adapters/kube/client.ts';
import { clock } from '../../../model/clock.ts';
import { healthOf } from '../../../model/finding.ts';
import { isBroken } from '../../../model/health.ts';
import { hasCondition, PODS, type KubeEvent, type Pod } from '../../../model/resources/core.ts';
import {
  allocatedDevices,
  podsOfClaim,
  type PodReference,
  type ResourceClaim,
} from '../../../model/resources/dra.ts';
import { deviceKey, type GpuStatus } from '../../../model/resources/gpu.ts';
import { HOUR, isoTime, MINUTE } from '../../../model/time.ts';
import type { Blame } from '../../../vendors/vendor-profile.ts';
import type { ClusterView } from '../../cache/cluster-view.ts';
import type { StuckPod } from '../../policy/node-facts.ts';

/** After a burst, the kubelet writes only one Event in five minutes for each pod. */
const EVENT_GAP_MS = 12 * MINUTE;
const OWNER_MEMORY_MS = HOUR;

const timeOf = ({ metadata }: KubeEvent, time: string | null | undefined) =>
  Date.parse(time ?? metadata.creationTimestamp);
const firstOf = (event: KubeEvent) => timeOf(event, event.firstTimestamp);
const lastOf = (event: KubeEvent) => timeOf(event, event.lastTimestamp);

/** The pods whose devices the kubelet has failed to prepare for too long. */
export class StuckPods {
  readonly #reader: KubeReader;
  readonly #view: ClusterView;
  readonly #limitMs: number;
  readonly #byNode = new Map<string, StuckPod[]>();
  /** For each Job or ReplicaSet, the sets of GPUs that its pods were lately stuck on. */
  readonly #placesByOwner = new Map<string, { places: Set<string>; at: number }>();

  constructor(reader: KubeReader, view: ClusterView, limitMs: number) {
    this.#reader = reader;
    this.#view = view;
    this.#limitMs = limitMs;
  }

  all(): StuckPod[] {
    return [...this.#byNode.values()].flat();
  }

  /** None while the Events are stale, so that no pod is removed for a failure that has ended. */
  on(node: string): StuckPod[] {
    return this.#view.prepareFailures.isFresh ? (this.#byNode.get(node) ?? []) : [];
  }

  /** It asks the API server only about pods whose Events have gone on past the limit. */
  async refresh(node: string, requeueAfter: RequeueAfter): Promise<void> {
    const view = this.#view;
    const { isFresh, size } = view.prepareFailures;
    const gpus = isFresh && size > 0 ? view.gpusOn(node) : [];
    const users = view.claimsOn(gpus.flatMap(({ devices }) => devices)).flatMap(podsOfClaim);
    const stuck: StuckPod[] = [];
    for (const user of new Map(users.map((user) => [user.uid, user])).values()) {
      const found = await this.#examine(user, node, gpus);
      if (found) stuck.push(found);
    }
    if (stuck.length === 0) return void this.#byNode.delete(node);
    this.#byNode.set(node, stuck);
    // No watch tells when a pod has started after all.
    requeueAfter(Math.min(this.#limitMs, MINUTE));
  }

  async #examine(user: PodReference, node: string, gpus: GpuStatus[]) {
    const claims = this.#view.claimsByPod.get(user.uid);
    const failure = this.#persistentFailure(user, claims, node);
    const pod = failure && (await this.#reader.get(PODS, user));
    if (!failure || pod?.metadata.uid !== user.uid || !isUnprepared(pod)) return undefined;

    const { blame, since } = failure;
    const suspects = narrowDown(gpusOf(blame.claim ? [blame.claim] : claims, gpus), blame);
    const uuids = suspects.map(({ uuid }) => uuid);
    const cause = this.#causeOf(blame, pod, suspects);
    const { namespace, name } = user;
    return { namespace, name, node, cause, since, pod, uuids, error: blame.error };
  }

  /**
   * Timed by the kubelet's own Events: a pod that pulls its image is Pending too, but has no new
   * ones.
   */
  #persistentFailure({ uid }: PodReference, claims: ResourceClaim[], node: string) {
    const events = this.#view.prepareFailuresByPod
      .get(uid)
      .sort((a, b) => lastOf(a) - lastOf(b) || firstOf(a) - firstOf(b))
      .map((event) => ({
        event,
        blame: this.#view.vendorOf(node).blamePrepareFailure(event.message ?? '', claims),
      }));
    const latest = events.at(-1);
    if (!latest?.blame || clock.now() - lastOf(latest.event) > EVENT_GAP_MS) return undefined;

    const isAlike = ({ blame }: typeof latest) => blame?.cause === latest.blame?.cause;
    const since = Math.max(
      Math.min(...events.filter(isAlike).map(({ event }) => firstOf(event))),
      ...events.filter((other) => !isAlike(other)).map(({ event }) => lastOf(event)),
    );
    const hasLasted = lastOf(latest.event) - since >= this.#limitMs;
    return hasLasted ? { blame: latest.blame, since: isoTime(since) } : undefined;
  }

  #causeOf(blame: Blame, pod: Pod, suspects: GpuStatus[]): StuckPod['cause'] {
    const isConfirmed = blame.claim && suspects.length > 0 && suspects.every(isKnownBad);
    if (blame.cause !== 'Device' && !isConfirmed) return blame.cause;
    const node = pod.spec.nodeName ?? '';
    const isUpgrading = this.#view.driverUpgradeStep(node);
    if (isUpgrading || !this.#view.published(node).isComplete) return 'Driver';
    if (blame.isCertain || isConfirmed) return 'Device';
    const uuids = suspects.map(({ uuid }) => uuid);
    return this.#failsElsewhereToo(pod, uuids) ? 'Claim' : 'Device';
  }

  /** Without this, one bad Job would take out each GPU that its pods are sent to. */
  #failsElsewhereToo({ metadata }: Pod, uuids: string[]): boolean {
    const now = clock.now();
    for (const [owner, { at }] of this.#placesByOwner) {
      if (now - at > OWNER_MEMORY_MS) this.#placesByOwner.delete(owner);
    }
    const owner = metadata.ownerReferences?.[0]?.uid ?? metadata.uid;
    const places = this.#placesByOwner.get(owner)?.places ?? new Set();
    this.#placesByOwner.set(owner, { places: places.add(uuids.toSorted().join()), at: now });
    return places.size > 1;
  }
}

function isUnprepared(pod: Pod): boolean {
  const isPending = pod.status?.phase === 'Pending' && !pod.metadata.deletionTimestamp;
  return isPending && !hasCondition(pod, 'PodReadyToStartContainers');
}

function gpusOf(claims: ResourceClaim[], gpus: GpuStatus[]): GpuStatus[] {
  const keys = claims.flatMap(allocatedDevices).map(deviceKey);
  return gpus.filter(({ devices }) => devices.some((device) => keys.includes(deviceKey(device))));
}

/** By another check than this one, which must not confirm itself. */
function isKnownBad({ findings }: GpuStatus): boolean {
  return isBroken(healthOf(findings.filter(({ check }) => check !== 'prepare')));
}

/** Of a claim's GPUs, those that the error names, else those that are known to be bad, else all. */
function narrowDown(gpus: GpuStatus[], blame: Blame): GpuStatus[] {
  const named = gpus.filter(({ uuid, devices }) =>
    [uuid.toLowerCase(), ...devices.map(({ device }) => device)].some((name) =>
      blame.devices.includes(name),
    ),
  );
  return [named, gpus.filter(isKnownBad)].find((found) => found.length > 0) ?? gpus;
}
