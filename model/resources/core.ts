import { z } from 'zod';
import { metadataSchema, type KubeObject, type ResourceKind } from './metadata.ts';

const bareSchema = z.object({ metadata: metadataSchema });

const nodeSchema = z.object({
  metadata: metadataSchema.omit({ annotations: true }),
  spec: z.object({ providerID: z.string().optional(), unschedulable: z.boolean().optional() }),
  status: z
    .object({
      capacity: z.record(z.string(), z.string()).optional(),
      conditions: z.array(z.object({ type: z.string(), status: z.string() })).optional(),
    })
    .optional(),
});

const podSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ nodeName: z.string().optional() }),
  status: z.object({ phase: z.string().optional() }).optional(),
});

const secretSchema = z.object({
  metadata: metadataSchema,
  data: z.record(z.string(), z.string()).optional(),
});

const leaseSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    holderIdentity: z.string().optional(),
    leaseDurationSeconds: z.number().optional(),
    acquireTime: z.string().optional(),
    renewTime: z.string().optional(),
  }),
});

export type Node = z.infer<typeof nodeSchema>;
export type Pod = z.infer<typeof podSchema>;
export type Lease = z.infer<typeof leaseSchema>;

function coreKind<T extends KubeObject>(kind: string, schema: z.ZodType<T>): ResourceKind<T> {
  return { kind, group: '', versions: ['v1'], plural: `${kind.toLowerCase()}s`, schema };
}

export const NODES = coreKind('Node', nodeSchema);
export const PODS = coreKind('Pod', podSchema);
export const NAMESPACES = coreKind('Namespace', bareSchema);
export const SECRETS = coreKind('Secret', secretSchema);
export const EVENTS = coreKind('Event', bareSchema);
export const LEASES = { ...coreKind('Lease', leaseSchema), group: 'coordination.k8s.io' };

/** Marks the Leases by which agents prove that they live. */
export const AGENT_LEASE_LABEL = 'gpuwarden.dev/agent-lease';

export function agentLeaseName(node: string): string {
  return `gpuwarden-agent-${node}`;
}

/** Lease times need exactly six fractional digits. */
export function microTime(epochMs: number): string {
  return new Date(epochMs).toISOString().replace('Z', '000Z');
}
