import * as z from 'zod';
import { plainLine } from '../../../model/text.ts';
import type { CallProgress } from '../fabric.ts';

export const acceptanceSchema = z.object({ applyID: z.string().min(1) });

export const jobSchema = acceptanceSchema.extend({
  status: z.string().nullish(),
  rollbackStatus: z.string().nullish(),
  procedures: z
    .array(z.object({ sourceDeviceID: z.string().optional(), targetCPUID: z.string().optional() }))
    .nullish(),
});

export const jobListSchema = z.object({ applyResults: z.array(jobSchema).nullable() });

type Job = z.infer<typeof jobSchema>;

/** How a layout-apply job stands, unless it has completed. */
export function progressOfJob(job: Job): CallProgress | undefined {
  const rollback = job.rollbackStatus?.toUpperCase() ?? '';
  // A cancelled job can still be moving devices back.
  const isRollingBack = ['IN_PROGRESS', 'SUSPENDED'].includes(rollback);
  const status = isRollingBack ? rollback : (job.status?.toUpperCase() ?? '');
  const subject = `${isRollingBack ? 'the rollback of ' : ''}job ${job.applyID}`;
  const report = (state: CallProgress['state'], words: string) => ({
    state,
    message: plainLine(`${subject} ${words}`),
  });
  switch (status) {
    case 'COMPLETED':
      return undefined;
    case '':
    case 'IN_PROGRESS':
    case 'CANCELING':
      return report('Running', 'is running');
    case 'FAILED':
    case 'CANCELED':
      return report('Failed', `has ended as ${status}`);
    case 'SUSPENDED':
      return report('Stuck', 'is SUSPENDED; resume or cancel it in CDIM');
    default:
      return report('Stuck', `has the unknown status "${job.status}"`);
  }
}
