// What the scheduler reads of a pod that has no node yet, to tell where it could go.
import * as z from 'zod';

const requirementSchema = z.object({
  key: z.string(),
  operator: z.string(),
  values: z.array(z.string()).optional(),
});

export const nodeTermsSchema = z.object({
  nodeSelectorTerms: z.array(
    z.object({
      matchExpressions: z.array(requirementSchema).optional(),
      matchFields: z.array(requirementSchema).optional(),
    }),
  ),
});

export const tolerationSchema = z.object({
  key: z.string().optional(),
  operator: z.string().optional(),
  value: z.string().optional(),
  effect: z.string().optional(),
  tolerationSeconds: z.number().optional(),
});

export const placementShape = {
  affinity: z
    .object({
      nodeAffinity: z
        .object({ requiredDuringSchedulingIgnoredDuringExecution: nodeTermsSchema.optional() })
        .optional(),
    })
    .optional(),
  tolerations: z.array(tolerationSchema).optional(),
  schedulingGates: z.array(z.object({})).optional(),
};

export type NodeTerms = z.infer<typeof nodeTermsSchema>;
export type Requirement = z.infer<typeof requirementSchema>;
