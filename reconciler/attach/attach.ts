import type { FabricDevice } from '../../adapters/fabric/fabric.ts';
import type { FabricCall } from '../../model/resources/composability.ts';
import { showsGpu } from '../../model/resources/gpu-node.ts';
import { isAutomatic } from '../../model/resources/gpu.ts';
import { withDeviceHealth } from '../machines/device-health.ts';
import { blockOnAbsentPlugin, restartPlugin } from '../machines/dra-plugin.ts';
import { callFabric, giveUpOnCall, isMachineLocked, readMachine } from '../machines/fabric-call.ts';
import type { ResourceRun } from '../machines/resource-run.ts';
import { areRulesInPlace, type Obstacle } from '../orders/clearance.ts';
import { pursueOrder } from '../orders/order-desk.ts';

/** Takes an attach one step further: fabric, host, checks, DRA plugin. */
export async function attach(run: ResourceRun): Promise<void> {
  const { device_id: uuid, cdi_device_id: deviceId } = run.status;
  const { call, step } = run.operation;
  if (call) return resolveCall(run, call);
  if (!deviceId) return attachOnFabric(run);
  if (!uuid) return learnUuid(run, deviceId);
  if (step === 'Check') return check(run, uuid);
  if (step === 'Publish') return publish(run, uuid);
  return waitForHost(run, uuid);
}

async function attachOnFabric(run: ResourceRun): Promise<void> {
  const { type, model } = run.resource.spec;
  if (type !== 'gpu')
    return run.block('AttachOnFabric', `type ${type} is not supported; only gpu is`);
  if (await isMachineLocked(run, 'AttachOnFabric')) return;
  const before = await readMachine(run, 'AttachOnFabric');
  if (!before) return;

  const answer = await callFabric(run, 'Attach', before, (machine) =>
    run.context.fabric.attach(machine, model),
  );
  const { call } = run.operation;
  if (!answer || !call) return;
  const device = newDevice(run, call, answer.reply);
  if (device) return record(run, device);
  // It claims success, so the device may yet appear on the machine.
  return run.fail('AttachOnFabric', "the fabric manager's reply names no new GPU of this model");
}

/** A reply was lost. The fabric has no job ids, so ours is the device that was not there before. */
async function resolveCall(run: ResourceRun, call: FabricCall): Promise<void> {
  const machine = await readMachine(run, 'AttachOnFabric');
  if (!machine) return;
  const device = newDevice(run, call, machine.gpus);
  return device ? record(run, device) : giveUpOnCall(run, call, machine);
}

function newDevice(
  run: ResourceRun,
  { devicesBefore }: FabricCall,
  devices: FabricDevice[],
): FabricDevice | undefined {
  const taken = [...devicesBefore, ...run.siblings().map(({ status }) => status?.cdi_device_id)];
  const { model: wanted } = run.resource.spec;
  return devices.find(({ id, model = wanted }) => !taken.includes(id) && model === wanted);
}

// Even a faulty device is recorded, or it could never be given back.
function record(run: ResourceRun, device: FabricDevice): Promise<void> {
  const { conditions } = withDeviceHealth(run.status, device);
  return run.proceed('WaitForHost', `the fabric has attached ${device.uuid ?? device.id}`, {
    operation: { call: undefined, failures: undefined, retryAt: undefined },
    status: { device_id: device.uuid, cdi_device_id: device.id, conditions },
  });
}

async function learnUuid(run: ResourceRun, deviceId: string): Promise<void> {
  const machine = await readMachine(run, 'WaitForHost');
  if (!machine) return;
  const device = machine.gpus.find(({ id }) => id === deviceId);
  if (device?.uuid) return record(run, device);
  return run.fail('WaitForHost', `the fabric manager gives no GPU UUID for device ${deviceId}`);
}

async function waitForHost(run: ResourceRun, uuid: string): Promise<void> {
  const { node, context } = run;
  const isVisible = showsGpu(context.view.liveReport(node), uuid);
  if (isVisible) return run.proceed('Check', 'the GPU is being checked');

  const leaving = run
    .siblings()
    .find(({ status }) => status?.operation?.step === 'DetachFromFabric');
  if (leaving) {
    return run.proceed(
      'WaitForHost',
      `a rescan now would bring back the GPU that ${leaving.metadata.name} is removing`,
    );
  }
  const request = {
    node,
    uuid,
    owner: 'Attach',
    action: 'Rescan',
    progress: run.operation,
  } as const;
  const order = await pursueOrder(context, request, run.revisit);
  if (order.state !== 'Succeeded') return run.awaitOrder('WaitForHost', order);
  return run.fail('WaitForHost', `${node} does not show ${uuid} after a rescan of its PCI bus`);
}

/** What keeps the GPU from going into service, and whether that may need a person. */
function objection(run: ResourceRun, uuid: string): Omit<Obstacle, 'step'> | undefined {
  const { view } = run.context;
  const status = view.gpu(uuid)?.status;
  if (status && status.node !== run.node && !status.retiredAt) {
    return { message: `${status.node} still reports the same GPU`, isBlocker: true };
  }
  const isHeld = status?.holds.some(({ owner }) => owner === 'Attach');
  if (!status || !isHeld || (view.rules.isServed && !areRulesInPlace(run.context, status))) {
    return { message: 'the GPU is being tainted until it has been checked', isBlocker: false };
  }
  const fault = status.holds.find((hold) => isAutomatic(hold) && hold.budget === 'Hardware');
  if (fault)
    return { message: `the GPU is held for ${fault.reason}: ${fault.message}`, isBlocker: true };
  if (status.health === 'Healthy' || status.health === 'Degraded') return undefined;

  const findings = status.findings.filter(({ reason }) => reason !== 'ReadingPending');
  const message = `the GPU is ${status.health}: ${(findings.at(-1) ?? status.findings[0])?.message}`;
  return { message, isBlocker: findings.length > 0 };
}

async function check(run: ResourceRun, uuid: string): Promise<void> {
  const problem = objection(run, uuid);
  if (!problem) return run.proceed('Publish', "NVIDIA's DRA plugin has to publish the GPU");
  return run.awaitObstacle('Check', problem);
}

async function publish(run: ResourceRun, uuid: string): Promise<void> {
  const published = run.context.view.published(run.node);
  if (!published.isComplete || published.of(uuid).length === 0) {
    if ((await restartPlugin(run)) === 'absent') await blockOnAbsentPlugin(run);
    return;
  }
  // The restart takes a while, in which the GPU may have failed.
  if (objection(run, uuid)) return check(run, uuid);
  return run.finish('Online', `${uuid} is attached to ${run.node}, checked and published`);
}
