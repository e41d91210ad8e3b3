// What a placeholder says of itself. A selector that reads a name which a device lacks stops its pod
// for the whole cluster, so a placeholder has every name that any real GPU has.
import type { DeviceProperties } from '../../model/resources/device-selection.ts';
import type { OnDemandModel } from '../../model/settings/on-demand-settings.ts';

/** Kubernetes' limit on a device's attributes and capacities together. */
const MOST_NAMES = 32;
/** These tell one GPU from the next. A claim that names a certain GPU must get no placeholder. */
const OF_ONE_GPU = /uuid|pci|numa|^(index|minor)$/i;

type Attributes = DeviceProperties['attributes'];

export interface PlaceholderSources {
  driver: string;
  model: OnDemandModel;
  /** What the vendor's DeviceClass reads. */
  base: Attributes;
  /** A real GPU of this model, now or when one was last seen. */
  real: DeviceProperties | undefined;
  /** One real GPU of each model in the cluster. */
  others: DeviceProperties[];
}

export function describePlaceholder(sources: PlaceholderSources): DeviceProperties {
  const { driver, model, base, real, others } = sources;
  const short = <T>(all: Record<string, T> = {}) =>
    Object.entries(all).map(([key, value]) => [key.replace(`${driver}/`, ''), value] as const);
  const given = short(model.attributes).map(([key, value]) => [key, typed(value)] as const);
  const known = short(real?.attributes).map(
    ([key, value]) => [key, OF_ONE_GPU.test(key) ? blank(value) : value] as const,
  );
  const blanks = others.flatMap(({ attributes }) =>
    short(attributes).map(([key, value]) => [key, blank(value)] as const),
  );
  const capacity = firstOfEach([
    ...short(real?.capacity),
    ...short(model.capacity).map(([key, value]) => [key, { value: String(value) }] as const),
    ...others.flatMap((other) =>
      short(other.capacity).map(([key]) => [key, { value: '0' }] as const),
    ),
  ]);
  // A real GPU wins over the settings, since it is what the pod will get.
  const attributes = firstOfEach([...known, ...given, ...short(base), ...blanks]);
  return {
    attributes: sorted(attributes.slice(0, MOST_NAMES - capacity.length)),
    capacity: sorted(capacity),
  };
}

function typed(value: OnDemandModel['attributes'][string]): Attributes[string] {
  if (typeof value === 'string') return { string: value };
  if (typeof value === 'number') return { int: value };
  return typeof value === 'boolean' ? { bool: value } : value;
}

/** Of the same type, and true of no real GPU. */
function blank({ int, bool, version }: Attributes[string]): Attributes[string] {
  if (int !== undefined) return { int: -1 };
  if (bool !== undefined) return { bool: false };
  return version === undefined ? { string: '' } : { version: '0.0.0' };
}

function firstOfEach<T>(entries: (readonly [string, T])[]) {
  return entries.filter(([key], place) => entries.findIndex(([other]) => other === key) === place);
}

function sorted<T>(entries: (readonly [string, T])[]): Record<string, T> {
  return Object.fromEntries(entries.toSorted(([a], [b]) => a.localeCompare(b)));
}
