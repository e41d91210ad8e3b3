// How far a GPU's reset, its request for a reboot and the restart of its plugin have come.
import * as z from 'zod';
import { openEnum } from '../open-enum.ts';
import { HOLD_REASONS } from '../reasons.ts';
import { timestamp } from './metadata.ts';

/** Steps that a reset and a detach both go through before the agent gets its order. */
export const WAIT_STEPS = [
  'WaitForAgent',
  'WaitForTaint',
  'WaitForClaims',
  'WaitForHolders',
] as const;

/** The bookkeeping of something that takes several steps, and can wait or fail at each. */
export const progressShape = {
  message: z.string().describe('What it is doing, or what blocks it.'),
  startedAt: timestamp.describe('When it started.'),
  stepStartedAt: timestamp.describe('When the current step started.'),
  failures: z.int().optional().describe('How many tries have failed.'),
  retryAt: timestamp.optional().describe('When the next try is due.'),
};

export const REPAIR_STEPS = [
  ...WAIT_STEPS,
  'WaitForDriver',
  'ResettingOff',
  'Withheld',
  'Reset',
  'Recheck',
  'Retest',
  'Failed',
  'RetestFailed',
] as const;

export const repairSchema = z.object({
  step: openEnum(REPAIR_STEPS).describe('The current step.'),
  bootId: z.string().describe('The boot in which it started. A reboot ends it.'),
  blockedTries: z
    .int()
    .optional()
    .describe('Tries that were refused because something other than a workload held the GPU.'),
  daemonsSince: timestamp
    .optional()
    .describe('Since when only daemons that are never stopped have been in the way.'),
  isBlocked: z
    .boolean()
    .optional()
    .describe('It has failed because of the host, so another GPU would do no better.'),
  ...progressShape,
});

export const rebootRequestSchema = z.object({
  state: openEnum(['Open', 'Rebooted']).describe('One incident asks for one reboot only.'),
  reason: openEnum([...HOLD_REASONS, 'ResetFailed']).describe(
    'The hold that needs the reboot, or ResetFailed.',
  ),
  message: z.string().describe('Why, for people.'),
  bootId: z.string().describe('The boot in which it was asked for.'),
  since: timestamp.describe('When it was asked for.'),
});

export const pluginRestartSchema = z.object({
  since: timestamp,
  isForced: z.boolean().optional().describe('The plugin itself may be what was wrong.'),
  message: z.string().describe('What it is doing, or what blocks it.'),
  pods: z
    .array(z.string())
    .optional()
    .describe("UIDs of the plugin's pods that are deleted for it."),
});

export type Progress = z.infer<z.ZodObject<typeof progressShape>>;

export type Repair = z.infer<typeof repairSchema>;

export type RebootRequest = z.infer<typeof rebootRequestSchema>;

/** Whether the reset has worked, as far as the driver says. */
export function hasBeenReset(repair: Repair | undefined): boolean {
  return ['Recheck', 'Retest', 'RetestFailed'].includes(repair?.step ?? '');
}
