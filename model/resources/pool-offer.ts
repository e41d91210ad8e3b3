// An offer is a ResourceSlice of placeholders. A claim that gets one has a real GPU attached for it.
import { hash } from 'node:crypto';
import { allocatedDevices, RESOURCE_SLICES, type ResourceClaim } from './dra.ts';
import {
  bareSchema,
  MANAGED_BY_LABEL,
  MANAGER,
  type KubeObject,
  type ResourceKind,
} from './metadata.ts';

/** Starts the name of each offer, which is that of its pool too. */
export const OFFER_PREFIX = 'gpuwarden-offer-';
/** On a ComposabilityRequest: gpuwarden has made it, and sizes it. */
export const ON_DEMAND_LABEL = 'gpuwarden.dev/on-demand';
/** On a resource of such a request, while no pod has its GPU or waits for it. */
export const IDLE_SINCE_ANNOTATION = 'gpuwarden.dev/idle-since';

/** Nothing ever sets it, so no pod is bound to a placeholder. */
export const BINDING_CONDITION = 'PlaceholderBindable';
/** Either makes the scheduler drop the placeholder. The first says that a real GPU is there. */
export const FAILURE_CONDITIONS = ['GpuReschedule', 'GpuAttachFailed'] as const;

export type FailureCondition = (typeof FAILURE_CONDITIONS)[number];

/** Binding conditions came with `v1`. */
export const POOL_OFFERS: ResourceKind = {
  ...RESOURCE_SLICES,
  versions: ['v1'],
  schema: bareSchema,
};

const hashOf = (text: string) => hash('sha256', text).slice(0, 8);

/** Readable, short enough for a label's value, and different for each text. */
function namePart(text: string, length: number): string {
  const words =
    text
      .toLowerCase()
      .slice(0, length)
      .match(/[a-z0-9]+/g) ?? [];
  return [...words, hashOf(text)].join('-');
}

export function offerPrefixOf(model: string): string {
  return `${OFFER_PREFIX}${namePart(model, 24)}-`;
}

export function offerName(model: string, pool: string): string {
  return offerPrefixOf(model) + hashOf(pool);
}

export function onDemandRequestName(node: string, model: string): string {
  return `on-demand-${namePart(`${node} ${model}`, 44)}`;
}

export const OFFER_LABELS = { [MANAGED_BY_LABEL]: MANAGER };

export function isOffer({ metadata }: KubeObject): boolean {
  return metadata.name.startsWith(OFFER_PREFIX);
}

export function isOnDemand({ metadata }: KubeObject): boolean {
  return metadata.labels?.[ON_DEMAND_LABEL] === 'true';
}

export function placeholdersOf(claim: ResourceClaim) {
  return allocatedDevices(claim).filter(({ pool }) => pool.startsWith(OFFER_PREFIX));
}

/** The scheduler names the node that it has chosen for a placeholder in this way. */
export function nodeOfPlaceholders({ status }: ResourceClaim): string | undefined {
  const [term] = status?.allocation?.nodeSelector?.nodeSelectorTerms ?? [];
  return term?.matchFields?.find(({ operator }) => operator === 'In')?.values?.[0];
}

/** Set once the scheduler has been told to drop the claim's placeholders. */
export function failureOf({ status }: ResourceClaim) {
  const conditions = (status?.devices ?? [])
    .filter(({ pool }) => pool.startsWith(OFFER_PREFIX))
    .flatMap((device) => device.conditions ?? []);
  for (const type of FAILURE_CONDITIONS) {
    const found = conditions.find((one) => one.type === type && one.status === 'True');
    if (found) return { type, reason: found.reason, message: found.message };
  }
  return undefined;
}
