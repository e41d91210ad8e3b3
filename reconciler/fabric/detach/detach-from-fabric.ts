import type { KubeClient } from '../../../adapters/kube/client.ts';
import type { FabricCall } from '../../../model/resources/composability.ts';
import { isPresent, outstandingOrder, showsGpu } from '../../../model/resources/gpu-node.ts';
import { pluginOn } from '../../cache/plugin-pods.ts';
import type { Sources } from '../../cache/sources.ts';
import {
  findObstacleAfresh,
  findObstacle,
  findSilentAgent,
  type Obstacle,
  type Subject,
} from '../../node/orders/obstacles.ts';
import type { FabricContext } from '../context.ts';
import { isMachineBusy, isMachineLocked, readMachine } from '../machines/fabric-access.ts';
import { awaitEffect, callFabric, recordAcceptance } from '../machines/fabric-call.ts';
import { identify, unnamedNewGpus } from '../machines/identity.ts';
import { whyNoAgent } from '../machines/node-presence.ts';
import type { ResourceRun } from '../machines/resource-run.ts';
import { dropUpstreamRule } from '../takeover/upstream-rule.ts';
import { findObstacleOnDeadNode } from './dead-node.ts';

const STEP = 'DetachFromFabric';

export function subjectOf({ node, status }: ResourceRun): Subject {
  return { node, uuid: status.device_id ?? '', owner: 'Detach' };
}

/** Cuts the link, after one more look at everything that forbids it. */
export async function detachFromFabric(
  context: Sources & Pick<FabricContext, 'client' | 'fabric' | 'reachability'>,
  run: ResourceRun,
): Promise<void> {
  if (await isMachineLocked(run, STEP)) return;
  const before = await readMachine(context, run, STEP);
  if (!before || (await isMachineBusy(run, STEP, before))) return;
  const device = run.deviceOn(before);
  if (!device) return markDetached(context.client, run);
  if (device.uuid && device.uuid !== run.status.device_id) {
    // All checks so far were about another card.
    const message = `device ${device.id} is now ${device.uuid}, so the detach starts again`;
    return run.start('Detaching', 'WaitForTaint', message, {
      device_id: device.uuid,
      fault: undefined,
    });
  }
  if (!(await isStillSafe(context, run))) return;

  const receipt = await callFabric(
    context.fabric,
    run,
    { kind: 'Detach', device: device.id, before },
    (machine) => context.fabric.detach(machine, device.id),
  );
  // The reply is not trusted: the machine has to show the change.
  if (receipt) await recordAcceptance(run, receipt);
}

/** A reboot or a rescan can bring a removed GPU back, and a stale slice can get it allocated. */
async function isStillSafe(
  context: Sources & Pick<FabricContext, 'fabric'>,
  run: ResourceRun,
): Promise<boolean> {
  const { view } = run;
  const obstacle = findOtherHost(run) ?? (await findLastObstacle(context, run));
  // After a reboot, the agent's Lease can reach its cache before the new report does.
  await view.gpuNodes.readBack({ name: run.node });
  const isLive = !whyNoAgent(run);
  if (isLive && mayBeOnHost(run)) {
    await run.fail(
      'RemoveFromHost',
      'the GPU may be back on the host, and has to be removed again',
    );
  } else if (obstacle) {
    await run.awaitObstacle(STEP, obstacle);
  } else if (isLive && outstandingOrder(view.gpuNodes.get(run.node))?.action === 'Rescan') {
    await run.proceed(STEP, 'the agent is rescanning the PCI bus');
  } else if (isLive && !view.agents.isOnTime(run.node)) {
    // A reboot can be over before the Lease has run out.
    run.requeueAfter(run.settings.retryDelay);
    await run.proceed(
      STEP,
      `the agent on ${run.node} is late to renew its Lease, so a reboot may have put the GPU back on the host`,
    );
  } else {
    return true;
  }
  return false;
}

/** Then the node is mapped to the wrong machine, and its agent's report is about another host. */
function findOtherHost({ view, node, status }: ResourceRun): Obstacle | undefined {
  const gpu = view.gpu(status.device_id ?? '')?.status;
  if (!gpu || gpu.node === node || gpu.retiredAt || gpu.health === 'Lost') return undefined;
  if (!showsGpu(view.liveReport(gpu.node), gpu.uuid)) return undefined;
  const message = `${gpu.node} has the GPU, though the fabric lists it on the machine of ${node}; check which machine each node is`;
  return { step: 'WaitForAgent', message, isBlocker: true };
}

async function findLastObstacle(
  context: Sources & Pick<FabricContext, 'fabric'>,
  run: ResourceRun,
): Promise<Obstacle | undefined> {
  const { node, requeueAfter } = run;
  const subject = subjectOf(run);
  if (whyNoAgent(run)) return findObstacleOnDeadNode(context, run, subject);
  return (
    (await findObstacle(context, subject, requeueAfter)) ??
    (await findObstacleAfresh(context, subject, requeueAfter)) ??
    // That read can take a while, and the agent's report means nothing without the agent.
    findSilentAgent(run.view, node)
  );
}

function mayBeOnHost(run: ResourceRun): boolean {
  const { device_id: uuid } = run.status;
  const gpus = run.view.liveReport(run.node)?.gpus ?? [];
  const own = uuid && gpus.find((gpu) => gpu.uuid === uuid);
  if (own) return isPresent(own);
  // Unless the agent shows its slot empty, a GPU that the driver has not named could be this one.
  return unnamedNewGpus(run).length > 0 || (!uuid && identify(run).state !== 'Unseen');
}

export async function resolveDetach(
  context: Pick<FabricContext, 'client' | 'fabric' | 'reachability'>,
  run: ResourceRun,
  call: FabricCall,
): Promise<void> {
  const isGone = await awaitEffect(context, run, call, (machine) => !run.deviceOn(machine));
  if (isGone) await markDetached(context.client, run);
}

export async function markDetached(client: KubeClient, run: ResourceRun): Promise<void> {
  // Before the name can pass to a successor. Our own rule covers it from here.
  await dropUpstreamRule(client, run);
  await run.proceed(
    'Unpublish',
    `waiting for ${pluginOn(run, run.node)} to stop publishing the GPU`,
    {
      operation: { call: undefined },
    },
  );
}
