// What a claim's selectors are judged by. No cache keeps these, since few decisions need them.
import * as z from 'zod';
import { RESOURCE_SLICES, selectorsSchema } from './dra.ts';
import { metadataSchema, type ResourceKind } from './metadata.ts';

const attributesSchema = z.record(
  z.string(),
  z.object({
    string: z.string().optional(),
    int: z.number().optional(),
    bool: z.boolean().optional(),
    version: z.string().optional(),
  }),
);

const capacitySchema = z.record(z.string(), z.object({ value: z.string() }));

const details = z.object({
  attributes: attributesSchema.optional(),
  capacity: capacitySchema.optional(),
});

export const propertiesSchema = details.required({ attributes: true });

const deviceSchema = details
  .extend({ name: z.string(), basic: details.optional() })
  .transform(({ name, attributes, capacity, basic }): DescribedDevice => ({
    name,
    attributes: attributes ?? basic?.attributes ?? {},
    capacity: capacity ?? basic?.capacity,
  }));

const sliceSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ devices: z.array(deviceSchema).nullish() }),
});

const classSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ selectors: selectorsSchema.optional() }),
});

export type DeviceProperties = z.infer<typeof propertiesSchema>;
export type DescribedDevice = DeviceProperties & { name: string };
export type Selectors = z.infer<typeof selectorsSchema>;

export const SLICES_WITH_ATTRIBUTES: ResourceKind<z.infer<typeof sliceSchema>> = {
  ...RESOURCE_SLICES,
  schema: sliceSchema,
};

export const DEVICE_CLASSES: ResourceKind<z.infer<typeof classSchema>> = {
  kind: 'DeviceClass',
  group: 'resource.k8s.io',
  versions: ['v1', 'v1beta2', 'v1beta1'],
  plural: 'deviceclasses',
  schema: classSchema,
};
