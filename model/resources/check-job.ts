// The Job of an active check's run. It carries all that is needed to follow the run after a restart.
import * as z from 'zod';
import { bareSchema, metadataSchema, type ResourceKind } from './metadata.ts';

/** On the Job, its pod and its claim: the check's name. */
export const CHECK_LABEL = 'gpuwarden.dev/active-check';
/** On the Job, once its result is stored. */
export const RESULT_LABEL = 'gpuwarden.dev/result';
export const RUN_ANNOTATION = 'gpuwarden.dev/run';
export const CHECK_PRIORITY_CLASS = 'gpuwarden-active-check';

const runSchema = z.object({
  checkUid: z.string(),
  /** Of the check, when the Job was made. */
  generation: z.number().optional(),
  node: z.string(),
  uuids: z.array(z.string()),
  claim: z.string(),
  startedAt: z.string(),
  /** Some of its GPUs are held, so it has to get past their taints. */
  isRetest: z.boolean(),
});

export type Run = z.infer<typeof runSchema>;

function parseRun(text: string | undefined): Run | undefined {
  try {
    return runSchema.parse(JSON.parse(text ?? ''));
  } catch {
    return undefined;
  }
}

const jobSchema = z
  .object({
    metadata: metadataSchema,
    status: z
      .object({
        conditions: z
          .array(z.object({ type: z.string(), status: z.string(), reason: z.string().optional() }))
          .optional(),
      })
      .optional(),
  })
  .transform((job) => ({ ...job, run: parseRun(job.metadata.annotations?.[RUN_ANNOTATION]) }));

export type Job = z.infer<typeof jobSchema>;

export const JOBS: ResourceKind<Job> = {
  kind: 'Job',
  group: 'batch',
  versions: ['v1'],
  plural: 'jobs',
  schema: jobSchema,
};

export const PRIORITY_CLASSES: ResourceKind = {
  kind: 'PriorityClass',
  group: 'scheduling.k8s.io',
  versions: ['v1'],
  plural: 'priorityclasses',
  schema: bareSchema,
};

/** The Job's run, while that has no result. */
export function openRunOf({ metadata, run }: Job): Run | undefined {
  const isOver = metadata.labels?.[RESULT_LABEL] ?? metadata.deletionTimestamp;
  return isOver ? undefined : run;
}
