// The pods that have placeholders, and those that could use one.
import type { Index } from '../../../adapters/kube/store.ts';
import type { WaitCause } from '../../../model/on-demand.ts';
import type { Pod } from '../../../model/resources/core.ts';
import {
  allocatedDevices,
  podsOfClaim,
  type AllocationResult,
  type ResourceClaim,
} from '../../../model/resources/dra.ts';
import { deviceKey } from '../../../model/resources/gpu.ts';
import {
  failureOf,
  nodeOfPlaceholders,
  OFFER_PREFIX,
  offerPrefixOf,
  placeholdersOf,
} from '../../../model/resources/pool-offer.ts';
import { plainLine } from '../../../model/text.ts';
import type { VendorProfile } from '../../../vendors/vendor-profile.ts';
import { alternativesOf } from '../../active-checks/device-fit.ts';
import { mayRunOn } from '../../active-checks/node-fit.ts';
import type { Sources } from '../../cache/sources.ts';
import type { PendingPod, WantedGpu } from '../facts.ts';
import type { Catalog } from './catalog.ts';

export interface PodSources extends Pick<Sources, 'view' | 'settings'> {
  vendor: VendorProfile;
  catalog: Catalog;
  withPlaceholders: Index<ResourceClaim>;
}

export interface GatheredPod extends PendingPod {
  claims: ResourceClaim[];
}

export function gatherPods(sources: PodSources): GatheredPod[] {
  const { view, withPlaceholders } = sources;
  const seen = new Set<ResourceClaim>();
  const pods = view.unboundPods.all().flatMap((pod) => {
    if (pod.metadata.deletionTimestamp || pod.spec.schedulingGates?.length) return [];
    // Pods that share a claim share its GPUs.
    const claims = view.claimsOf(pod).filter((claim) => !seen.has(claim));
    for (const claim of claims) seen.add(claim);
    if (claims.some((claim) => view.isCheckClaim(claim))) return [];
    return describePod(pod, claims, sources) ?? [];
  });
  // Without `onDemand` no pod is watched, and a claim can still have a placeholder from before.
  const leftOver = sources.settings.onDemand.length > 0 ? [] : withPlaceholders.get('');
  return [...pods, ...leftOver.map((claim) => describeLeftOver(claim, sources))];
}

function describePod(
  pod: Pod,
  claims: ResourceClaim[],
  sources: PodSources,
): GatheredPod | undefined {
  const { view, catalog } = sources;
  const { namespace = '', name, uid, creationTimestamp: since } = pod.metadata;
  const requests = claims.flatMap(alternativesOf).flat();
  const hasResource = asksForGpuResource(pod, sources.vendor);
  const ofGpus = requests.filter((request) => {
    const { models, products } = catalog.selectedBy(request);
    return models.length + products.length > 0;
  });
  const allocation = allocationOf(claims, sources);
  if (!allocation && ofGpus.length === 0 && !hasResource) return undefined;

  const unallocated = claims.filter(({ status }) => !status?.allocation);
  const scheduled = pod.status?.conditions?.find(({ type }) => type === 'PodScheduled');
  const isUnserved = !allocation && scheduled?.status === 'False';
  const message = plainLine(scheduled?.message ?? '');
  const mayRunOnNamed = (name: string) => {
    const node = view.nodes.get(name);
    return node !== undefined && mayRunOn(pod, node);
  };
  const takesAll = ofGpus.some((one) => one.allocationMode === 'All' || one.adminAccess);
  const hasSelectorError = isUnserved && message.includes('CEL runtime error');
  const { nodeSelector, affinity, tolerations } = pod.spec;
  return {
    ...{ namespace, name, uid, since, claims, allocation, takesAll, hasSelectorError },
    mayRunOn: mayRunOnNamed,
    placement: JSON.stringify([nodeSelector, affinity, tolerations]),
    unserved: isUnserved ? needsOf(unallocated, hasResource, message, sources) : undefined,
    isServed: !allocation && claims.length > 0 && unallocated.length === 0,
    canDoWithout: (takesAll || hasSelectorError) && catalog.nodesWithGpus().some(mayRunOnNamed),
  };
}

function describeLeftOver(claim: ResourceClaim, sources: PodSources): GatheredPod {
  const { namespace = '', name, uid } = podsOfClaim(claim)[0] ?? claim.metadata;
  return {
    ...{ namespace, name, uid, since: claim.metadata.creationTimestamp, claims: [claim] },
    allocation: allocationOf([claim], sources),
    mayRunOn: () => false,
    placement: '',
  };
}

function asksForGpuResource({ spec }: Pod, vendor: VendorProfile): boolean {
  return [...(spec.containers ?? []), ...(spec.initContainers ?? [])].some(({ resources }) =>
    Object.entries(resources?.limits ?? {}).some(
      ([name, amount]) => vendor.isPluginResource(name) && amount !== '0',
    ),
  );
}

function needsOf(
  claims: ResourceClaim[],
  hasResource: boolean,
  message: string,
  { catalog, settings }: PodSources,
): PendingPod['unserved'] {
  const requests = claims.flatMap(alternativesOf);
  const countOf = (model: string) =>
    requests.reduce((sum, alternatives) => {
      const fitting = alternatives.filter((one) => catalog.selectedBy(one).models.includes(model));
      return sum + (fitting.length > 0 ? Math.min(...fitting.map(({ count = 1 }) => count)) : 0);
    }, 0);
  const models = settings.onDemand.map(({ model }) => model);
  const counts = new Map(
    models.map((model) => [model, countOf(model)] as const).filter(([, count]) => count > 0),
  );
  if (counts.size > 0) return { counts, message };
  if (!hasResource) return undefined;
  return { counts: new Map(models.map((model) => [model, 1])), message, mayUseDevicePlugin: true };
}

function allocationOf(claims: ResourceClaim[], sources: PodSources): PendingPod['allocation'] {
  const waiting = claims.filter((claim) => placeholdersOf(claim).length > 0);
  const [first] = waiting;
  if (!first) return undefined;
  const failure = waiting.map(failureOf).find(Boolean);
  return {
    node: nodeOfPlaceholders(first) ?? '',
    at: first.status?.allocation?.allocationTimestamp ?? '',
    gpus: claims.flatMap((claim) =>
      allocatedDevices(claim)
        .filter(({ driver }) => driver === sources.vendor.draDriver)
        .map((result) => wantedFor(result, claim, sources)),
    ),
    hasLeavingGpu: claims
      .flatMap(allocatedDevices)
      .flatMap((result) => sources.view.gpusByDevice.get(deviceKey(result)))
      .some(({ status }) => status?.holds.some(({ owner }) => owner === 'Detach')),
    signal: failure && {
      type: failure.type,
      cause: failure.reason as WaitCause,
      message: failure.message,
    },
  };
}

function wantedFor(
  { pool, request: path }: AllocationResult,
  { spec }: ResourceClaim,
  { catalog, settings }: PodSources,
): WantedGpu {
  const request = spec.devices?.requests?.find(({ name }) => name === path.split('/')[0]);
  const chosen = request?.firstAvailable?.find(({ name }) => name === path.split('/')[1]);
  const { products } = catalog.selectedBy(chosen ?? request?.exactly ?? request ?? {});
  if (!pool.startsWith(OFFER_PREFIX)) return { products };
  const offered = settings.onDemand.find(({ model }) => pool.startsWith(offerPrefixOf(model)));
  return { model: offered?.model ?? '', products };
}
