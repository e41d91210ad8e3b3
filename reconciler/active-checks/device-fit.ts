// Whether a request could be served by a GPU. What cannot be worked out counts for the workload.
import { run, type CelInput } from '@bufbuild/cel';
import { strings } from '@bufbuild/cel/ext';
import type { DescribedDevice, Selectors } from '../../model/resources/device-selection.ts';
import type { DeviceRequest, ResourceClaim } from '../../model/resources/dra.ts';

export interface Offer {
  /** The DRA driver of all these devices. */
  driver: string;
  /** Each DeviceClass's selectors. Absent if they cannot be read. */
  classes: Map<string, Selectors> | undefined;
  /** The devices that the run keeps from workloads. */
  taken: DescribedDevice[];
  /** The rest of the node's. */
  others: DescribedDevice[];
}

/** For each request, the ways in which it can be met. */
export function alternativesOf({ spec }: ResourceClaim): DeviceRequest[][] {
  return (spec.devices?.requests ?? []).map(
    (request) => request.firstAvailable ?? [request.exactly ?? request],
  );
}

/** Each request that takes a device for itself, with each of its alternatives. */
export function requestsOf(claim: ResourceClaim): DeviceRequest[] {
  return alternativesOf(claim)
    .flat()
    .filter(({ adminAccess }) => !adminAccess);
}

export function couldServe(
  { driver, classes, taken, others }: Offer,
  request: DeviceRequest,
): boolean {
  const { deviceClassName = '', selectors = [], count = 1 } = request;
  const ofClass = classes ? classes.get(deviceClassName) : [];
  if (!ofClass) return false;
  const fits = (device: DescribedDevice) => maySelect([...ofClass, ...selectors], driver, device);
  if (!taken.some(fits)) return false;
  return count <= 1 || [...taken, ...others].filter(fits).length >= count;
}

/** Quantities, versions and optional values are Kubernetes' own additions, and give an error here. */
function maySelect(selectors: Selectors, driver: string, described: DescribedDevice): boolean {
  const device = { driver, attributes: attributesByDomain(described, driver) };
  return selectors.every(
    ({ cel }) => !cel || run(cel.expression, { device }, { funcs: strings }) !== false,
  );
}

function attributesByDomain({ attributes }: DescribedDevice, driver: string) {
  const domains = new Map<string, Map<string, CelInput>>();
  for (const [key, { string, int, bool }] of Object.entries(attributes)) {
    const [name = '', domain = driver] = key.split('/').reverse();
    // A version is there for `has`, and nothing but its own functions can be applied to it.
    const value = string ?? bool ?? (int === undefined ? null : BigInt(int));
    domains.set(domain, (domains.get(domain) ?? new Map<string, CelInput>()).set(name, value));
  }
  return domains;
}
