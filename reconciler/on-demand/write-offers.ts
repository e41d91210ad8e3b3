import { hash } from 'node:crypto';
import { attempt } from '../../model/errors.ts';
import { propertiesSchema, type DeviceProperties } from '../../model/resources/device-selection.ts';
import type { ResourceSlice } from '../../model/resources/dra.ts';
import {
  BINDING_CONDITION,
  FAILURE_CONDITIONS,
  isOffer,
  OFFER_LABELS,
  offerName,
  offerPrefixOf,
} from '../../model/resources/pool-offer.ts';
import { sameJson } from '../../model/same-json.ts';
import type { VendorProfile } from '../../vendors/vendor-profile.ts';
import type { ClusterView } from '../cache/cluster-view.ts';
import type { Context } from '../node/context.ts';
import { HOSTNAME_LABEL } from './gather/nodes.ts';
import type { PoolOffer } from './plan/offers.ts';

/** The cache keeps neither a slice's nodes nor its attributes, so this stands for them. */
const HASH_ANNOTATION = 'gpuwarden.dev/offer-hash';
/** What a real GPU of the model said of itself, for the times when none is attached. */
const SAMPLE_ANNOTATION = 'gpuwarden.dev/real-gpu';

export interface DescribedOffer extends PoolOffer {
  placeholder: DeviceProperties;
  sample: DeviceProperties | undefined;
}

type OfferContext = Pick<Context, 'view' | 'client'> & { vendor: VendorProfile };

export function storedOffers(view: ClusterView, vendor: VendorProfile): ResourceSlice[] {
  return view.slices.of(vendor).withoutNode.get('').filter(isOffer);
}

export function storedSampleOf(view: ClusterView, vendor: VendorProfile, model: string) {
  const [text] = storedOffers(view, vendor)
    .filter(({ metadata }) => metadata.name.startsWith(offerPrefixOf(model)))
    .flatMap(({ metadata }) => metadata.annotations?.[SAMPLE_ANNOTATION] ?? []);
  return text ? attempt(() => propertiesSchema.parse(JSON.parse(text))) : undefined;
}

/** Whether it would put placeholders into a slice that has none, and so could lose their conditions. */
export function opensOffer({ view, vendor }: OfferContext, { model, pool, count }: PoolOffer) {
  const stored = view.slices.of(vendor).informer.get(offerName(model, pool));
  return count > 0 && !stored?.spec.devices?.length;
}

/** Makes the stored offers these, and deletes all others. */
export async function writeOffers(context: OfferContext, offers: DescribedOffer[]): Promise<void> {
  const { view, client, vendor } = context;
  const { informer } = view.slices.of(vendor);
  const names = offers.map(({ model, pool }) => offerName(model, pool));
  for (const stale of storedOffers(view, vendor)) {
    if (names.includes(stale.metadata.name)) continue;
    await client.delete(informer.resource, stale.metadata);
    informer.forget(stale);
  }
  for (const offer of offers) await writeOffer(context, offer);
}

async function writeOffer({ view, client, vendor }: OfferContext, offer: DescribedOffer) {
  const { informer } = view.slices.of(vendor);
  const { draDriver: driver } = vendor;
  const name = offerName(offer.model, offer.pool);
  const stored = informer.get(name);
  const listed = stored?.spec.devices?.map((device) => device.name) ?? [];
  // One that is allocated leaves the offer, or it would be free the moment its pod drops it.
  const isFree = (device: string) => view.claimsOn([{ driver, pool: name, device }]).length === 0;
  const devices = chooseNames(listed.filter(isFree), offer.count, isFree);
  const { hostnames, placeholder, sample } = offer;
  const digest = hash('sha256', JSON.stringify([hostnames, placeholder, sample]));
  if (stored?.metadata.annotations?.[HASH_ANNOTATION] === digest && sameJson(listed, devices))
    return;

  const onNodes =
    hostnames.length > 0 ? { operator: 'In', values: hostnames } : { operator: 'DoesNotExist' };
  const annotations = { [HASH_ANNOTATION]: digest, [SAMPLE_ANNOTATION]: JSON.stringify(sample) };
  const body = {
    metadata: {
      name,
      labels: OFFER_LABELS,
      annotations,
      resourceVersion: stored?.metadata.resourceVersion,
    },
    spec: {
      driver,
      pool: { name, generation: (stored?.spec.pool.generation ?? 0) + 1, resourceSliceCount: 1 },
      nodeSelector: {
        nodeSelectorTerms: [{ matchExpressions: [{ key: HOSTNAME_LABEL, ...onNodes }] }],
      },
      devices: devices.map((device) => ({
        ...{ name: device, ...placeholder, bindsToNode: true },
        bindingConditions: [BINDING_CONDITION],
        bindingFailureConditions: FAILURE_CONDITIONS,
      })),
    },
  };
  const { resource } = informer;
  informer.remember(
    await (stored ? client.replace(resource, body) : client.create(resource, body)),
  );
}

/** Those that are listed stay, since the scheduler may be allocating them. */
function chooseNames(listed: string[], count: number, isFree: (name: string) => boolean): string[] {
  const names = listed.slice(0, count);
  for (let number = 0; names.length < count; number++) {
    const name = `placeholder-${number}`;
    if (isFree(name) && !names.includes(name)) names.push(name);
  }
  return names;
}
