import { messageOf } from '../../model/errors.ts';
import { MACHINE_OFF_ANNOTATION } from '../../model/resources/composability.ts';
import { findAbsence, findDeparture } from '../machines/node-presence.ts';
import type { ResourceRun } from '../machines/resource-run.ts';
import { findAllocationAfresh, findUse, type Obstacle, type Subject } from '../orders/clearance.ts';

/** By a person's word, or by the fabric's. */
export async function isKnownOff(run: ResourceRun): Promise<boolean> {
  return (
    run.annotation(MACHINE_OFF_ANNOTATION) === 'true' || run.context.fabric.isOff(run.machine())
  );
}

/** A node that is silent may still be training, so only one that is off gives up its GPU. */
export async function findObstacleOnDeadNode(
  run: ResourceRun,
  subject: Subject,
): Promise<Obstacle | undefined> {
  const { context, revisit } = run;
  const absence = findAbsence(run);
  const isOff = await isKnownOff(run).catch(messageOf);
  if (isOff !== true) {
    revisit(context.settings.fabricPollInterval);
    const doubt = isOff || 'the fabric does not show its machine as off';
    const wayOut = `power it off, or if it is off, annotate this resource with ${MACHINE_OFF_ANNOTATION}=true`;
    return {
      step: 'WaitForAgent',
      message: `${absence}, and ${doubt}; ${wayOut}`,
      isBlocker: true,
    };
  }
  // A Node that has gone has no devices to allocate.
  if (findDeparture(run)) return undefined;
  return (
    (await findUse(context, subject, revisit)) ?? findAllocationAfresh(context, subject, revisit)
  );
}
