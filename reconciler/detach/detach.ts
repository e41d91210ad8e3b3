import { canonicalUuid, gpuName } from '../../model/gpu-uuid.ts';
import type { FabricCall } from '../../model/resources/composability.ts';
import { isPresent, outstandingOrder } from '../../model/resources/gpu-node.ts';
import { blockOnAbsentPlugin, restartPlugin } from '../machines/dra-plugin.ts';
import { callFabric, giveUpOnCall, isMachineLocked, readMachine } from '../machines/fabric-call.ts';
import type { ResourceRun } from '../machines/resource-run.ts';
import {
  findAllocationAfresh,
  findObstacle,
  findSilence,
  type Subject,
} from '../orders/clearance.ts';
import { pursueOrder } from '../orders/order-desk.ts';
import { GPU_LABEL } from '../taints/desired-rules.ts';

/** Takes a detach one step further: hold, claims, holders, host, fabric, DRA plugin, rule. */
export async function detach(run: ResourceRun): Promise<void> {
  const { device_id: uuid, cdi_device_id: deviceId } = run.status;
  const { step, call } = run.operation;
  if (!uuid || uuid !== canonicalUuid(uuid) || !deviceId) {
    return run.block(
      step,
      'a safe detach needs a GPU UUID in status.device_id, and status.cdi_device_id',
    );
  }
  const subject = { node: run.node, uuid, owner: 'Detach' } as const;
  if (call) return resolveCall(run, call, deviceId);
  switch (step) {
    case 'WaitForFabric':
      return waitForFabric(run);
    case 'DetachFromFabric':
      return detachFromFabric(run, subject, deviceId);
    case 'Unpublish':
      return unpublish(run, uuid);
    case 'Release':
      return release(run, uuid);
    default:
      return removeFromHost(run, subject);
  }
}

async function waitForFabric(run: ResourceRun): Promise<void> {
  if (await readMachine(run, 'WaitForFabric')) {
    await run.proceed('WaitForTaint', 'the hold is being stored', {
      status: { machine: run.machine() },
    });
  }
}

async function removeFromHost(run: ResourceRun, subject: Subject): Promise<void> {
  const request = { ...subject, action: 'Remove', progress: run.operation } as const;
  const order = await pursueOrder(run.context, request, run.revisit);
  if (order.state !== 'Succeeded') return run.awaitOrder('RemoveFromHost', order);
  return run.proceed('DetachFromFabric', order.message, { operation: { retryAt: undefined } });
}

async function detachFromFabric(
  run: ResourceRun,
  subject: Subject,
  deviceId: string,
): Promise<void> {
  if (await isMachineLocked(run, 'DetachFromFabric')) return;
  const before = await readMachine(run, 'DetachFromFabric');
  if (!before) return;
  if (!before.gpus.some(({ id }) => id === deviceId)) return markDetached(run);
  if (!(await isStillSafe(run, subject))) return;

  const answer = await callFabric(run, 'Detach', before, (machine) =>
    run.context.fabric.detach(machine, deviceId),
  );
  const { call } = run.operation;
  // Its word is not taken for it: the machine has to show it.
  if (answer && call) await resolveCall(run, call, deviceId);
}

/** A reboot or a rescan can bring a removed GPU back, and a stale slice can get it allocated. */
async function isStillSafe(run: ResourceRun, subject: Subject): Promise<boolean> {
  const { context, node } = run;
  const obstacle =
    (await findObstacle(context, subject, run.revisit)) ??
    (await findAllocationAfresh(context, subject, run.revisit)) ??
    // That read can take a while, and the report below means nothing without its agent.
    findSilence(context, node);
  const gpus = context.view.liveReport(node)?.gpus ?? [];
  // Unless the agent shows its slot empty, a GPU that the driver has not named could be this one.
  const own = gpus.find(({ uuid }) => uuid === subject.uuid);
  const isBack = own ? isPresent(own) : gpus.some((gpu) => !gpu.uuid && isPresent(gpu));
  if (isBack) {
    await run.fail(
      'RemoveFromHost',
      'the GPU may be back on the host, and has to be removed again',
    );
  } else if (obstacle) {
    await run.awaitObstacle('DetachFromFabric', obstacle);
  } else if (outstandingOrder(context.view.gpuNodes.get(node))?.action === 'Rescan') {
    await run.proceed('DetachFromFabric', 'the agent is rescanning the PCI bus');
  } else {
    return true;
  }
  return false;
}

async function resolveCall(run: ResourceRun, call: FabricCall, deviceId: string): Promise<void> {
  const machine = await readMachine(run, 'DetachFromFabric');
  if (!machine) return;
  return machine.gpus.some(({ id }) => id === deviceId)
    ? giveUpOnCall(run, call, machine)
    : markDetached(run);
}

function markDetached(run: ResourceRun): Promise<void> {
  return run.proceed('Unpublish', "NVIDIA's DRA plugin has to stop publishing the GPU", {
    operation: { call: undefined },
  });
}

async function unpublish(run: ResourceRun, uuid: string): Promise<void> {
  const { view } = run.context;
  const published = view.published(run.node);
  const done = () => run.proceed('Release', 'the DeviceTaintRule is being removed');
  if (!view.nodes.get(run.node) || (published.isComplete && published.of(uuid).length === 0))
    return done();

  const plugin = await restartPlugin(run);
  // With no plugin, or no GPU left for it, there may never be a complete pool again.
  const hasGpus = view.gpuNodes
    .get(run.node)
    ?.status?.gpus.some((gpu) => gpu.uuid && isPresent(gpu));
  if (published.isEmpty && (plugin === 'absent' || !hasGpus)) return done();
  if (plugin === 'absent') await blockOnAbsentPlugin(run);
}

async function release(run: ResourceRun, uuid: string): Promise<void> {
  const { view } = run.context;
  const status = view.gpu(uuid)?.status;
  const isResident = status?.node === run.node && !status.retiredAt;
  const hasRule = view.rulesByNode
    .get(run.node)
    .some(({ metadata }) => metadata.labels?.[GPU_LABEL] === gpuName(uuid));
  if (isResident || hasRule) return;
  const cleared = { device_id: undefined, cdi_device_id: undefined };
  return run.finish('Deleting', `${uuid} is detached from ${run.node}`, cleared);
}
