import * as z from 'zod';
import { gpuNodeStatusSchema } from './resources/gpu-node.ts';
import { gpuStatusSchema } from './resources/gpu.ts';

/** What a standalone agent keeps in a file, in place of its GpuNode and Gpus. */
export const standaloneStateSchema = z.object({
  version: z.literal(1),
  report: gpuNodeStatusSchema.optional(),
  gpus: z.array(gpuStatusSchema),
  /** Evidence up to this time has been acknowledged by a person. */
  releasedAt: z.string().optional(),
  /** The boot in which Slurm last showed our drain. */
  drainedInBoot: z.string().optional(),
});

export type StandaloneState = z.infer<typeof standaloneStateSchema>;
