// What people create to make gpuwarden stand back. No chart owns these, so nothing reverts them.
import * as z from 'zod';
import { canonicalUuid } from '../gpu-uuid.ts';
import { openEnum } from '../open-enum.ts';
import { REASONS, type HoldReason } from '../reasons.ts';
import { parseTime } from '../time.ts';
import { metadataSchema, type ResourceKind } from './metadata.ts';
import { writtenTime } from './written-time.ts';

const comment = z.string().optional().describe('The reason, shown to other operators.');

export const silenceSpecSchema = z
  .object({
    uuid: z.string().meta({ pattern: '^(GPU|gpu)-([0-9a-fA-F-]{36}|[0-9a-fA-F]{16})$' }).optional(),
    node: z.string().optional(),
    // The API server refuses a misspelt reason, and one that is stored is read all the same.
    reason: openEnum(REASONS).meta({ enum: REASONS }).optional(),
    until: writtenTime,
    comment,
  })
  .meta({
    'x-kubernetes-validations': [
      {
        rule: 'has(self.uuid) || has(self.node) || has(self.reason)',
        message: 'give a uuid, a node or a reason; to stop everything, create a GpuPause',
      },
    ],
  });

export const pauseSpecSchema = z.object({ until: writtenTime.optional(), comment });

const silenceSchema = z.object({ metadata: metadataSchema, spec: silenceSpecSchema });
const pauseSchema = z.object({ metadata: metadataSchema, spec: pauseSpecSchema.optional() });

export type GpuSilence = z.infer<typeof silenceSchema>;
export type GpuPause = z.infer<typeof pauseSchema>;

export const GPU_SILENCES: ResourceKind<GpuSilence> = {
  kind: 'GpuSilence',
  group: 'gpuwarden.dev',
  versions: ['v1alpha1'],
  plural: 'gpusilences',
  schema: silenceSchema,
};

export const GPU_PAUSES: ResourceKind<GpuPause> = {
  kind: 'GpuPause',
  group: 'gpuwarden.dev',
  versions: ['v1alpha1'],
  plural: 'gpupauses',
  schema: pauseSchema,
};

/** What is not a time never runs out. */
export function hasExpired(until: string | undefined, now: number): boolean {
  return now >= (parseTime(until ?? '') ?? Infinity);
}

/** All that a silence names has to match. */
export function isSilenced(
  silences: GpuSilence[],
  subject: { uuid?: string; node: string; reason?: HoldReason },
): boolean {
  return silences.some(
    ({ spec: { uuid, node, reason } }) =>
      (uuid === undefined || canonicalUuid(uuid) === subject.uuid) &&
      (node ?? subject.node) === subject.node &&
      (reason ?? subject.reason) === subject.reason,
  );
}
