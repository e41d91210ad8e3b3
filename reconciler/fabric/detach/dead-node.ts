import type { Fabric } from '../../../adapters/fabric/fabric.ts';
import { messageOf } from '../../../model/errors.ts';
import { MACHINE_OFF_ANNOTATION } from '../../../model/resources/composability.ts';
import type { Sources } from '../../cache/sources.ts';
import {
  findObstacleAfresh,
  findGpuUse,
  type Obstacle,
  type Subject,
} from '../../node/orders/obstacles.ts';
import type { FabricContext } from '../context.ts';
import {
  whyNoAgent,
  whyNodeIsGone,
  isKubeletAlive,
  isStatedOff,
} from '../machines/node-presence.ts';
import type { ResourceRun } from '../machines/resource-run.ts';

/** A person says so, or the fabric does while the kubelet is silent too. */
export async function isKnownOff(fabric: Fabric, run: ResourceRun): Promise<boolean> {
  return (await whyMayBeRunning(fabric, run)) === undefined;
}

/** Why the machine may be running. A fabric manager can show one that runs as off. */
async function whyMayBeRunning(fabric: Fabric, run: ResourceRun): Promise<string | undefined> {
  if (isStatedOff(run)) return undefined;
  try {
    if (!(await fabric.isOff(run.machine()))) return 'the fabric does not show its machine as off';
  } catch (error) {
    return messageOf(error);
  }
  return isKubeletAlive(run)
    ? 'the fabric shows its machine as off, but its kubelet still reports'
    : undefined;
}

/** A node that is silent may still be training, so only one that is off gives up its GPU. */
export async function findObstacleOnDeadNode(
  context: Sources & Pick<FabricContext, 'fabric'>,
  run: ResourceRun,
  subject: Subject,
): Promise<Obstacle | undefined> {
  const { requeueAfter } = run;
  const noAgent = whyNoAgent(run);
  const problem = await whyMayBeRunning(context.fabric, run);
  if (problem !== undefined) {
    requeueAfter(run.settings.fabricPollInterval);
    const advice = `power it off, or if it is off, annotate this resource with ${MACHINE_OFF_ANNOTATION}=true`;
    return {
      step: 'WaitForAgent',
      message: `${noAgent}, and ${problem}; ${advice}`,
      isBlocker: true,
    };
  }
  // A Node that has gone has no devices to allocate.
  if (whyNodeIsGone(run)) return undefined;
  return (
    (await findGpuUse(context, subject, requeueAfter)) ??
    findObstacleAfresh(context, subject, requeueAfter)
  );
}
