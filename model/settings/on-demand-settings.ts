// Which of the fabric's GPUs are attached for pods that wait for one.
import * as z from 'zod';
import { nodeFilterShape } from './node-filter.ts';
import {
  duration,
  listOf,
  mapOf,
  text,
  uniqueBy,
  wholeNumber,
  type ValueType,
} from './value-types.ts';

/** Kubernetes takes 32 attributes and capacities, and a real GPU brings about a dozen. */
const MOST_GIVEN = 8;
const KEY = /^([a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?\/)?[A-Za-z_]\w{0,31}$/;
const KEY_RULE = 'allowed: names of up to 32 letters, digits and "_", with or without a domain';
const QUANTITY = /^\d+(\.\d+)?([kMGTPE]|[KMGTPE]i)?$/;
const QUANTITY_RULE = 'allowed: a quantity, such as 141Gi';
const VALUE_RULE =
  'allowed: text of up to 64 characters, a whole number, true, false, or {version: 9.0.0}';

const version = z
  .string({ error: VALUE_RULE })
  .regex(/^(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}$/, VALUE_RULE);
const attribute = z.union(
  [z.string().max(64, VALUE_RULE), z.int(), z.boolean(), z.strictObject({ version })],
  { error: VALUE_RULE },
);
const quantity = z.union([z.string().regex(QUANTITY, QUANTITY_RULE), z.int().min(0)], {
  error: QUANTITY_RULE,
});

const byName = <T extends z.ZodType>(value: T, most: number) =>
  z
    .record(z.string().regex(KEY), value, { error: KEY_RULE })
    .refine((all) => Object.keys(all).length <= most, `allowed: up to ${most} names`)
    .meta({ maxProperties: most })
    .default({});

const modelSchema = mapOf({
  model: text('model').schema,
  attributes: byName(attribute, 2 * MOST_GIVEN),
  capacity: byName(quantity, MOST_GIVEN),
  maxPerNode: wholeNumber(1, 128).schema.default(8),
  cannotCoexistWith: listOf(text('model')).default([]),
  ...nodeFilterShape,
});

export type OnDemandModel = z.infer<typeof modelSchema>;

const models: ValueType<OnDemandModel[]> = {
  placeholder: 'yaml',
  schema: uniqueBy(
    z.array(modelSchema, { error: 'allowed: a list of models, such as [{model: H200}]' }),
    'model',
    'allowed: a model that no other entry has',
  ),
};

export const ON_DEMAND_SETTINGS = {
  onDemand: {
    type: models,
    fallback: '[]',
    help: "The fabric's models that are attached for pending pods, such as [{model: H200, attributes: {productName: NVIDIA H200}}]",
  },
  onDemandIdle: {
    type: duration(),
    fallback: '10m',
    help: 'How long a GPU that was attached on demand is idle before it goes back to the pool',
  },
};
