// A pod that started on a GPU after a logged fault, and runs, shows that the fault does not hit it.
import { podsOfClaim, type ResourceClaim } from '../../model/resources/dra.ts';
import type { GpuStatus, Unacted } from '../../model/resources/gpu.ts';
import type { Hold } from '../../model/resources/hold.ts';
import type { WantedHold } from './wanted-holds.ts';

/** For each logged fault that got no hold at once: which of the GPU's pods were there before it. */
export function trackUnacted(
  wanted: WantedHold[],
  lastStatus: GpuStatus | undefined,
  pods: string[],
  isAgentAlive: boolean,
): Unacted[] {
  const known = (lastStatus?.unacted ?? []).map((entry) => ({
    ...entry,
    pods: entry.pods.filter((pod) => pods.includes(pod)),
  }));
  if (!isAgentAlive) return known;
  return wanted.flatMap(({ reason, loggedAt }) => {
    if (loggedAt === undefined) return [];
    const entry = known.find((other) => other.reason === reason);
    if (entry && entry.loggedAt >= loggedAt) return [entry];
    if (lastStatus?.holds.some((hold) => hold.reason === reason)) return [];
    // An older release has deferred it, and did not note who was there.
    const isUnrecorded =
      !entry && lastStatus?.deferred.some((deferral) => deferral.reason === reason);
    return [{ reason, loggedAt, pods: isUnrecorded ? [] : pods }];
  });
}

export function sparingLaterPods(
  wanted: WantedHold[],
  unacted: Unacted[],
  pods: string[],
): WantedHold[] {
  return wanted.map((hold) => {
    const earlier = unacted.find(({ reason }) => reason === hold.reason)?.pods;
    const hasLaterPod = earlier && pods.some((pod) => !earlier.includes(pod));
    return hasLaterPod && !hold.isConfirmed ? { ...hold, isHistory: true } : hold;
  });
}

/**
 * A controller that hears of a line late, as after a restart, may find pods that have come since.
 * A claim says when. A device plugin's pod that is new in the same pass may have come either way.
 */
export function withoutLaterPods(
  unacted: Unacted[],
  claims: ResourceClaim[],
  newPluginPods: string[],
): Unacted[] {
  return unacted.map((entry) => {
    const later = claims
      .filter(({ metadata, status }) => {
        const since = status?.allocation?.allocationTimestamp ?? metadata.creationTimestamp;
        return Date.parse(since) > Date.parse(entry.loggedAt);
      })
      .flatMap(podsOfClaim)
      .map(({ uid }) => uid);
    const pods = entry.pods.filter((pod) => !later.includes(pod) && !newPluginPods.includes(pod));
    return { ...entry, pods };
  });
}

/** A fault that got its hold in the pass that first saw it needs no record. */
export function stillUnacted(
  unacted: Unacted[],
  lastStatus: GpuStatus | undefined,
  holds: Hold[],
): GpuStatus['unacted'] {
  const earlier = [...(lastStatus?.unacted ?? []), ...(lastStatus?.deferred ?? [])];
  const kept = unacted.filter(
    ({ reason }) =>
      !holds.some((hold) => hold.reason === reason) ||
      earlier.some((entry) => entry.reason === reason),
  );
  return kept.length > 0 ? kept : undefined;
}
