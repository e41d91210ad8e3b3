import * as z from 'zod';
import { canonicalPciAddress } from '../pci-address.ts';
import { metadataSchema, type ResourceKind } from './metadata.ts';
import { nodeTermsSchema, tolerationSchema } from './scheduling.ts';

const PCI_ADDRESS = 'resource.kubernetes.io/pciBusID';

const attributesSchema = z.record(z.string(), z.object({ string: z.string().optional() }));

export const driverTaintSchema = z.object({
  key: z.string(),
  value: z.string().optional(),
  effect: z.string(),
});

const deviceDetails = z.object({
  attributes: attributesSchema.optional(),
  taints: z.array(driverTaintSchema).optional(),
});

/** Says which GPU a published device is, from its attributes of type string. */
export type IdentifyDevice = (attribute: (name: string) => string | undefined) => {
  gpuUuid: string | undefined;
  /** It is for a virtual machine, and only its address tells which GPU it is. */
  isPassthrough: boolean;
  /** Only where its name does not say so. */
  isPartition?: boolean;
  /** From an attribute of the driver's own, for a device without the standard one. */
  pciAddress?: string;
};

const poolSchema = z.object({
  driver: z.string(),
  nodeName: z.string().optional(),
  pool: z.object({ name: z.string(), generation: z.number(), resourceSliceCount: z.number() }),
});

/** The attributes themselves are not kept, since a fleet's would fill memory. */
function sliceSchemaOf(driver: string, identify: IdentifyDevice) {
  const deviceSchema = deviceDetails
    .extend({ name: z.string(), basic: deviceDetails.optional() })
    .transform(({ name, attributes, taints, basic }) => {
      const all = attributes ?? basic?.attributes ?? {};
      const text = (key: string) => (all[key] ?? all[`${driver}/${key}`])?.string;
      const { gpuUuid, isPassthrough, isPartition, pciAddress: ownAddress } = identify(text);
      const pciAddress = canonicalPciAddress(text(PCI_ADDRESS) ?? ownAddress ?? '');
      const device = { name, gpuUuid, pciAddress, isPassthrough, taints: taints ?? basic?.taints };
      // A field that few devices need would take memory in all.
      return { ...device, ...(isPartition && { isPartition }) };
    });
  return z.object({
    metadata: metadataSchema,
    spec: poolSchema.extend({ devices: z.array(deviceSchema).nullish() }),
  });
}

const bareSliceSchema = z.object({ metadata: metadataSchema, spec: poolSchema });

const allocationResultSchema = z.object({
  driver: z.string(),
  pool: z.string(),
  device: z.string(),
  request: z.string(),
  adminAccess: z.boolean().optional(),
  bindingConditions: z.array(z.string()).optional(),
  tolerations: z.array(tolerationSchema).optional(),
});

const consumerSchema = z.object({ resource: z.string(), name: z.string(), uid: z.string() });

export const selectorsSchema = z.array(
  z.object({ cel: z.object({ expression: z.string() }).optional() }),
);

const exactRequestSchema = z.object({
  deviceClassName: z.string().optional(),
  selectors: selectorsSchema.optional(),
  allocationMode: z.string().optional(),
  count: z.number().optional(),
  adminAccess: z.boolean().optional(),
  tolerations: z.array(tolerationSchema).optional(),
});

// v1beta1 has no `exactly`, and its fields are the request's own.
const requestSchema = exactRequestSchema.extend({
  name: z.string(),
  exactly: exactRequestSchema.optional(),
  firstAvailable: z.array(exactRequestSchema.extend({ name: z.string() })).optional(),
});

// Every field, since the list can only be written back as a whole.
const deviceStatusSchema = z.looseObject({
  pool: z.string(),
  conditions: z
    .array(
      z.looseObject({
        type: z.string(),
        status: z.string(),
        reason: z.string(),
        message: z.string(),
      }),
    )
    .nullish(),
});

const claimSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ devices: z.object({ requests: z.array(requestSchema).nullish() }).optional() }),
  status: z
    .object({
      allocation: z
        .object({
          devices: z
            .object({
              results: z.array(allocationResultSchema).optional(),
              config: z.array(z.object({})).optional(),
            })
            .optional(),
          nodeSelector: nodeTermsSchema.optional(),
          allocationTimestamp: z.string().nullish(),
        })
        .optional(),
      reservedFor: z.array(consumerSchema).optional(),
      devices: z.array(deviceStatusSchema).optional(),
    })
    .optional(),
});

const ruleSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    // Loose, so that a selector field added by someone else is noticed and undone.
    deviceSelector: z.looseObject({ pool: z.string().optional() }).optional(),
    taint: z.object({
      key: z.string(),
      value: z.string().optional(),
      effect: z.string(),
      timeAdded: z.string().optional(),
    }),
  }),
});

export type ResourceSlice = z.infer<ReturnType<typeof sliceSchemaOf>>;
export type DriverTaint = z.infer<typeof driverTaintSchema>;
export type Toleration = z.infer<typeof tolerationSchema>;
export type AllocationResult = z.infer<typeof allocationResultSchema>;
export type DeviceRequest = z.infer<typeof exactRequestSchema>;
export type ResourceClaim = z.infer<typeof claimSchema>;
export type DeviceTaintRule = z.infer<typeof ruleSchema>;

/** Without their devices, which take a vendor's knowledge to read. */
export const RESOURCE_SLICES: ResourceKind<z.infer<typeof bareSliceSchema>> = {
  kind: 'ResourceSlice',
  group: 'resource.k8s.io',
  versions: ['v1', 'v1beta2', 'v1beta1'],
  plural: 'resourceslices',
  schema: bareSliceSchema,
};

/** The slices of one DRA driver, with their devices. */
export function slicesOf(driver: string, identify: IdentifyDevice): ResourceKind<ResourceSlice> {
  return { ...RESOURCE_SLICES, schema: sliceSchemaOf(driver, identify) };
}

export const RESOURCE_CLAIMS: ResourceKind<ResourceClaim> = {
  kind: 'ResourceClaim',
  group: 'resource.k8s.io',
  versions: ['v1', 'v1beta2', 'v1beta1'],
  plural: 'resourceclaims',
  schema: claimSchema,
};

export const DEVICE_TAINT_RULES: ResourceKind<DeviceTaintRule> = {
  kind: 'DeviceTaintRule',
  group: 'resource.k8s.io',
  versions: ['v1', 'v1beta2', 'v1alpha3'],
  plural: 'devicetaintrules',
  schema: ruleSchema,
};

/** Kubernetes has readers take an effect that they do not know for None. */
export function keepsPodsAway({ effect }: { effect: string }): boolean {
  return effect === 'NoSchedule' || effect === 'NoExecute';
}

export function describeTaint({ key, value, effect }: DriverTaint): string {
  return `${value ? `${key}=${value}` : key}:${effect}`;
}

export function allocatedDevices(claim: ResourceClaim): AllocationResult[] {
  return claim.status?.allocation?.devices?.results ?? [];
}

/** Those that it keeps from other claims. With adminAccess, a monitor gets a device that stays free. */
export function occupiedDevices(claim: ResourceClaim): AllocationResult[] {
  return allocatedDevices(claim).filter(({ adminAccess }) => !adminAccess);
}

export function adminDevices(claim: ResourceClaim): AllocationResult[] {
  return allocatedDevices(claim).filter(({ adminAccess }) => adminAccess);
}

/** A fabric's pool stands in with a device of its own, which binds no pod, while a GPU is attached. */
export function hasPoolDevice(claim: ResourceClaim, gpuDriver: string): boolean {
  return occupiedDevices(claim).some(
    ({ driver, bindingConditions }) => driver === gpuDriver && bindingConditions?.length,
  );
}

export function asksOnlyForAdminAccess({ spec }: ResourceClaim): boolean {
  const requests = spec.devices?.requests ?? [];
  return (
    requests.length > 0 && requests.every((request) => (request.exactly ?? request).adminAccess)
  );
}

export interface PodReference {
  namespace: string;
  name: string;
  uid: string;
}

/** What else it is reserved for, such as a PodGroup, whose pods it then does not name. */
export function groupsOfClaim(claim: ResourceClaim): string[] {
  return (claim.status?.reservedFor ?? [])
    .filter(({ resource }) => resource !== 'pods')
    .map(({ resource, name }) => `${resource}/${name}`);
}

export function podsOfClaim(claim: ResourceClaim): PodReference[] {
  const namespace = claim.metadata.namespace ?? '';
  return (claim.status?.reservedFor ?? [])
    .filter(({ resource }) => resource === 'pods')
    .map(({ name, uid }) => ({ namespace, name, uid }));
}
