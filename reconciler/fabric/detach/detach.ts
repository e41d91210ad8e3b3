import { isPresent } from '../../../model/resources/gpu-node.ts';
import { usesDevicePlugin } from '../../cache/isolation.ts';
import type { Sources } from '../../cache/sources.ts';
import type { OrderContext } from '../../node/context.ts';
import { ensureOrder } from '../../node/orders/ensure-order.ts';
import type { FabricContext } from '../context.ts';
import { readMachine } from '../machines/fabric-access.ts';
import { identify, unnamedNewGpus } from '../machines/identity.ts';
import { whyNoAgent, whyNodeIsGone } from '../machines/node-presence.ts';
import { awaitPlugin, isOffered, restartPlugin } from '../machines/plugin.ts';
import type { ResourceRun } from '../machines/resource-run.ts';
import { whyUnsupported } from '../machines/unsupported.ts';
import { waitForReplacement } from '../swap/start-swap.ts';
import { findObstacleOnDeadNode, isKnownOff } from './dead-node.ts';
import { detachFromFabric, markDetached, resolveDetach, subjectOf } from './detach-from-fabric.ts';
import { whyFabricWouldRefuse } from './fabric-refusal.ts';

const TAINTING = 'waiting for the hold to be stored, and for the scheduler to see it';

export function startDetach(run: ResourceRun): Promise<void> {
  const message = 'waiting for the fabric manager to answer before anything is drained';
  return run.start('Detaching', 'WaitForFabric', message);
}

/** Takes a detach one step further: hold, claims, holders, host, fabric, plugin, rule. */
export async function detach(
  context: OrderContext & Pick<FabricContext, 'fabric' | 'reachability'>,
  run: ResourceRun,
): Promise<void> {
  const { step, call } = run.operation;
  if (!run.status.cdi_device_id) return run.finish('Deleting', 'no device was attached');
  if (call) return resolveDetach(context, run, call);
  switch (step) {
    case 'WaitForReplacement':
      return waitForReplacement(run);
    case 'WaitForFabric':
      return waitForFabric(context, run);
    case 'DetachFromFabric':
      return detachFromFabric(context, run);
    case 'Unpublish':
      return unpublish(context, run);
    case 'Release':
      return release(run);
    default:
      return whyNoAgent(run) ? skipHostSteps(context, run) : removeFromHost(context, run);
  }
}

async function waitForFabric(
  context: Pick<FabricContext, 'client' | 'fabric' | 'reachability'>,
  run: ResourceRun,
): Promise<void> {
  const { whyPaused } = run.view;
  if (whyPaused) return run.block('WaitForFabric', whyPaused);
  const machine = await readMachine(context, run, 'WaitForFabric');
  if (!machine) return;
  const unsupported = whyUnsupported(run.view, run.resource.spec);
  // A person has followed its advice.
  if (unsupported && !run.deviceOn(machine)) return markDetached(context.client, run);
  const refusal = unsupported ?? whyFabricWouldRefuse(run, machine);
  if (refusal) return run.fail('WaitForFabric', refusal);
  // Or the next failure would wait as long as the last of these.
  const operation = { failures: undefined, retryAt: undefined };
  return run.proceed('WaitForTaint', TAINTING, { operation });
}

async function removeFromHost(context: OrderContext, run: ResourceRun): Promise<void> {
  const identity = run.status.device_id ? undefined : identify(run);
  if (identity?.state === 'Ambiguous') return run.block('RemoveFromHost', identity.message);
  if (identity?.state === 'Known') {
    return run.proceed('WaitForTaint', TAINTING, {
      status: { device_id: identity.uuid },
    });
  }

  const request = {
    ...subjectOf(run),
    fallbackId: run.resource.metadata.uid,
    unnamed: unnamedAddresses(run),
    action: 'Remove',
    progress: run.operation,
  } as const;
  const order = await ensureOrder(context, request, run.requeueAfter);
  if (order.state !== 'Succeeded') return run.awaitOrder('RemoveFromHost', order);
  return run.proceed('DetachFromFabric', order.message, { operation: { retryAt: undefined } });
}

/**
 * Where the GPU can be if the driver has not named it. Nothing if it cannot be told from one that
 * is built in.
 */
function unnamedAddresses(run: ResourceRun): string[] | undefined {
  const addresses = unnamedNewGpus(run).map(({ pciAddress }) => pciAddress);
  // As for one that has not come up after a reboot.
  const lastAddress = run.view.gpuOn(run.node, run.status.device_id)?.pciAddress;
  const isAloneThere = addresses.length === 1 && addresses[0] === lastAddress;
  return run.operation.hostBefore || isAloneThere ? addresses : undefined;
}

/** With no agent there is no host step, and the machine has to be off instead. */
async function skipHostSteps(
  context: Sources & Pick<FabricContext, 'client' | 'fabric' | 'reachability'>,
  run: ResourceRun,
): Promise<void> {
  const machine = await readMachine(context, run, 'WaitForAgent');
  if (!machine) return;
  if (!run.deviceOn(machine)) return markDetached(context.client, run);
  const obstacle = await findObstacleOnDeadNode(context, run, subjectOf(run));
  if (obstacle) return run.awaitObstacle(obstacle.step, obstacle);
  return run.proceed('DetachFromFabric', 'the machine is off, so no process holds the GPU');
}

async function unpublish(
  context: Pick<FabricContext, 'view' | 'settings' | 'reader' | 'client' | 'ages' | 'fabric'>,
  run: ResourceRun,
): Promise<void> {
  const { view, settings } = run;
  const { device_id: uuid } = run.status;
  const done = () => run.proceed('Release', 'the hold is being lifted');
  const isGone = uuid && isOffered(run, uuid) === false;
  // A device plugin that is only stopped offers nothing either.
  const isDevicePlugin = usesDevicePlugin(run, run.node);
  if (whyNodeIsGone(run) || (isGone && !isDevicePlugin)) return done();

  const plugin = await restartPlugin(context, run);
  if (isGone && plugin !== 'waiting') return done();
  // With no plugin, or no GPU left for it, there may never be a complete pool again.
  const hasGpus = view.gpuNodes
    .get(run.node)
    ?.status?.gpus.some((gpu) => gpu.uuid && isPresent(gpu));
  const offersNothing = isDevicePlugin
    ? isOffered(run, uuid ?? '') === undefined
    : view.published(run.node).isEmpty;
  if (offersNothing && (plugin === 'absent' || !hasGpus)) return done();
  if (!uuid && plugin !== 'waiting') return done();
  if (whyNoAgent(run)) {
    // The kubelet drops a node's slices when it starts again.
    if (await isKnownOff(context.fabric, run)) return done();
    run.requeueAfter(settings.fabricPollInterval);
  }
  return awaitPlugin(run, plugin);
}

async function release(run: ResourceRun): Promise<void> {
  const { view } = run;
  const { device_id: uuid, cdi_device_id: deviceId } = run.status;
  const hasRule = uuid && view.rulesOf(run.node, uuid).length > 0;
  if (view.gpuOn(run.node, uuid) || hasRule) return;
  const cleared = { device_id: undefined, cdi_device_id: undefined };
  return run.finish('Deleting', `${uuid ?? deviceId} is detached from ${run.node}`, cleared);
}
