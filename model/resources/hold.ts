// What keeps a GPU out of service, and what is asked for but not in force.
import * as z from 'zod';
import { ACTIONS, REMEDIES } from '../health.ts';
import { isKnown, openEnum, withFallback } from '../open-enum.ts';
import { HOLD_REASONS } from '../reasons.ts';
import { FAULT_CLASSES } from '../reasons/row.ts';
import { timestamp } from './metadata.ts';

const OWNERS = ['Check', 'NodeCheck', 'Attach', 'Detach', 'Person'] as const;

/** `Nodes` is for a hold that only the training profile asks for. */
const BUDGETS = [...FAULT_CLASSES, 'Nodes'] as const;

export const holdSchema = z.object({
  owner: openEnum(OWNERS).describe('Who started it: Check, NodeCheck, Attach, Detach or Person.'),
  reason: openEnum(HOLD_REASONS).describe('Why, as one word. It is the value of the taint.'),
  action: openEnum(ACTIONS).describe('Taint, Drain or ForceEvict.'),
  remedy: openEnum(REMEDIES).describe('What the GPU needs before the hold can end.'),
  budget: openEnum(BUDGETS)
    .optional()
    .describe(
      'The budget that it counts against: Hardware, Workload, or Nodes if only the training profile asks for it. Absent if it is exempt.',
    ),
  wholeNode: z
    .boolean()
    .optional()
    .describe('The training profile keeps new work off the whole node for it, with a cordon.'),
  recovery: z
    .object({ since: timestamp, until: timestamp })
    .optional()
    .describe('Its finding has ended, and the node has to read well for this time.'),
  message: z.string().describe('Why, for people.'),
  since: timestamp.describe('When it started.'),
  evictingSince: timestamp.optional().describe('Set while there are pods to remove.'),
  needsNvLinks: z
    .boolean()
    .optional()
    .describe('It is for an NVLink fault, and ends only with the links up.'),
});

export const deferralSchema = z.object({
  reason: openEnum(HOLD_REASONS).describe('The reason of the hold that is asked for.'),
  action: openEnum(ACTIONS).describe('What the policy asks for.'),
  cause: openEnum([
    'ObserveMode',
    'TaintingOff',
    'EvictingOff',
    'History',
    'Budget',
    'NodeBudget',
    'EvictionRate',
    'CannotTaint',
    'Paused',
    'Silenced',
  ]).describe('Why the action is not in force.'),
  budget: openEnum(BUDGETS).optional().describe('The budget that the hold would count against.'),
  since: timestamp.describe('Since when it has been deferred for this cause.'),
});

export type Hold = z.infer<typeof holdSchema>;

export type Deferral = z.infer<typeof deferralSchema>;

const DEFERRAL_TEXTS: Record<Deferral['cause'], string> = {
  ObserveMode: 'the mode is observe',
  TaintingOff: 'tainting is switched off for this node',
  EvictingOff: 'evicting is switched off for this node',
  History:
    'the Xid is from before gpuwarden first saw the node or before a pod on the GPU started, and no live reading confirms it',
  Budget: 'as many GPUs are held as the budget allows',
  NodeBudget: 'the training profile holds as many whole nodes as the budget allows',
  EvictionRate: 'evictions have started on too many nodes recently',
  Paused: 'the fleet is paused',
  Silenced: 'a GpuSilence covers it',
  CannotTaint: 'no ResourceSlice has named the GPU, and no device plugin offers it',
};

export const WHY_DEFERRED = withFallback(DEFERRAL_TEXTS, 'another release has deferred it');

export function isAutomatic({ owner }: Pick<Hold, 'owner'>): boolean {
  return owner === 'Check' || owner === 'NodeCheck';
}

/** Any other hold is another release's. It keeps pods away, does no more, and waits for a person. */
export function isUnderstood({ owner, reason, action, remedy }: Hold): boolean {
  return (
    isKnown(OWNERS, owner) &&
    isKnown(HOLD_REASONS, reason) &&
    isKnown(ACTIONS, action) &&
    isKnown(REMEDIES, remedy)
  );
}

/** A GPU under such a hold is not known to be bad. */
export function isForAttachOrDetach({ owner }: Hold): boolean {
  return ['Attach', 'Detach'].includes(owner);
}

export function isForHardware(hold: Hold): boolean {
  return isAutomatic(hold) && hold.budget === 'Hardware';
}

/** Only the training profile asks for it. It never evicts, and starts no reset, swap or reboot. */
export function isForProfile({ budget, reason }: Pick<Hold, 'budget' | 'reason'>): boolean {
  return budget === 'Nodes' && reason !== 'Acceptance';
}

/** It waits for work on the server, such as a new fan, and says nothing against the GPU. */
export function isForServer({ owner, reason, remedy }: Hold): boolean {
  return owner === 'NodeCheck' && remedy === 'None' && reason !== 'NodeReboot';
}

/** Whether a brake, a silence or a value of another release keeps a hold from its full effect. */
export function isBraked(deferred: Deferral[], hold: Hold): boolean {
  if (!isUnderstood(hold)) return true;
  return (['Budget', 'History', 'Silenced'] as const).some((cause) =>
    findDeferral(deferred, hold.reason, cause),
  );
}

/** Such a deferral ends by itself, when other faults of the fleet do. */
export function isByBrake({ cause }: Pick<Deferral, 'cause'>): boolean {
  return cause === 'Budget' || cause === 'NodeBudget' || cause === 'EvictionRate';
}

export function findDeferral(
  deferred: Deferral[],
  reason: Deferral['reason'],
  cause: Deferral['cause'],
): Deferral | undefined {
  return deferred.find((deferral) => deferral.reason === reason && deferral.cause === cause);
}
