import * as z from 'zod';
import { isoTime } from '../time.ts';

export const MANAGED_BY_LABEL = 'app.kubernetes.io/managed-by';
export const MANAGER = 'gpuwarden';

export const timestamp = z.string().meta({ format: 'date-time' });

const stringMap = z.record(z.string(), z.string());

export const metadataSchema = z.object({
  name: z.string(),
  namespace: z.string().optional(),
  uid: z.string(),
  resourceVersion: z.string(),
  generation: z.number().optional(),
  creationTimestamp: z.string(),
  deletionTimestamp: z.string().optional(),
  labels: stringMap.optional(),
  annotations: stringMap.optional(),
  finalizers: z.array(z.string()).optional(),
});

export const bareSchema = z.object({ metadata: metadataSchema });

export interface KubeObject {
  metadata: z.infer<typeof metadataSchema>;
}

/** Where a kind is served, and the part of it that gpuwarden reads. */
export interface ResourceKind<T extends KubeObject = KubeObject> {
  kind: string;
  group: string;
  /** Versions that share one shape, most preferred first. */
  versions: [string, ...string[]];
  plural: string;
  schema: z.ZodType<T>;
}

export const CRDS: ResourceKind = {
  kind: 'CustomResourceDefinition',
  group: 'apiextensions.k8s.io',
  versions: ['v1'],
  plural: 'customresourcedefinitions',
  schema: bareSchema,
};

export const crdName = ({ plural, group }: ResourceKind) => `${plural}.${group}`;

export const conditionSchema = z.object({
  type: z.string().describe('What the condition is about.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether it is so.'),
  reason: z.string().describe('Why, as one word for scripts.'),
  message: z.string().describe('Why, for people.'),
  lastTransitionTime: timestamp.describe('When the status last changed.'),
  observedGeneration: z
    .int()
    .optional()
    .describe('Below metadata.generation, the condition is about an older spec.'),
});

export type Condition = z.infer<typeof conditionSchema>;

export function findCondition(
  status: { conditions?: Condition[] } | undefined,
  type: string,
): Condition | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}

/** Sets one condition. Its transition time moves only when its status does. */
export function withCondition(
  conditions: Condition[] = [],
  next: Omit<Condition, 'lastTransitionTime'>,
  now: number,
): Condition[] {
  const previous = conditions.find(({ type }) => type === next.type);
  // The controller sets three for each GPU in each pass, and nearly all are as they were.
  const fields = ['status', 'reason', 'message', 'observedGeneration'] as const;
  if (previous && fields.every((field) => previous[field] === next[field])) return conditions;
  const lastTransitionTime =
    previous?.status === next.status ? previous.lastTransitionTime : isoTime(now);
  const others = conditions.filter(({ type }) => type !== next.type);
  return [...others, { ...next, lastTransitionTime }].sort((a, b) => a.type.localeCompare(b.type));
}

export interface ObjectRef {
  name: string;
  namespace?: string;
}

export function objectKey({ name, namespace }: { name: string; namespace?: string }): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** The reverse of `objectKey`, for a pod. */
export function podOfKey(key: string): { namespace: string; name: string } {
  const [namespace = '', name = ''] = key.split('/');
  return { namespace, name };
}
