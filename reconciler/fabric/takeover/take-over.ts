// Resources whose device gpuwarden did not attach: those that CoHDI's operator left, and orphans.
import type { Fabric, FabricDevice, FabricMachine } from '../../../adapters/fabric/fabric.ts';
import { clock } from '../../../model/clock.ts';
import { uuidOfSerial } from '../../../model/gpu-uuid.ts';
import {
  isLeaving,
  READY_TO_DETACH_ID,
  type ComposableResource,
} from '../../../model/resources/composability.ts';
import { showsGpu } from '../../../model/resources/gpu-node.ts';
import { sameJson } from '../../../model/same-json.ts';
import { isoTime } from '../../../model/time.ts';
import type { FabricContext } from '../context.ts';
import { whyFabricWouldRefuse } from '../detach/fabric-refusal.ts';
import type { FabricReachability } from '../fabric-reachability.ts';
import { fabricHealthOf } from '../machines/device-health.ts';
import { mayAskFabric, readMachine } from '../machines/fabric-access.ts';
import { identify } from '../machines/identity.ts';
import { whyNoAgent, whyNodeIsGone } from '../machines/node-presence.ts';
import type { ResourceRun, Step } from '../machines/resource-run.ts';
import { markedDevice, type Ids } from './recorded-devices.ts';

const STEP = 'TakeOver';
const NEXT_STEPS: Record<string, Step> = { Attaching: 'WaitForHost', Detaching: 'WaitForTaint' };

/** gpuwarden stores the machine with every device, and an operation with every attach. */
export function isInherited(resource: ComposableResource): boolean {
  const { state = '', machine, operation, device_id, cdi_device_id } = resource.status ?? {};
  if (machine) return false;
  if (device_id || cdi_device_id || operation?.step === STEP) return true;
  if (state === 'Deleting') return false;
  const mayHaveCalled = ['Attaching', 'Online'].includes(state) && !operation;
  return mayHaveCalled || markedDevice(resource) !== undefined;
}

/** Checks what the resource says against the fabric, and carries on from there. No GPU moves for it. */
export async function takeOver(
  context: Pick<FabricContext, 'fabric' | 'reachability'>,
  run: ResourceRun,
): Promise<void> {
  const { type } = run.resource.spec;
  // The labels come first, since a person may still be correcting them.
  const ids = markedDevice(run.resource) ?? storedIds(run);
  const state = stateFor(run, ids);
  const isCurrent = run.status.state === state && sameJson(ids, storedIds(run));
  if (run.status.operation?.step !== STEP || !isCurrent)
    return run.start(state, STEP, 'its device is being looked up on the fabric', ids);
  if (type !== 'gpu') return run.block(STEP, `type ${type} is not supported; only gpu is`);
  if (!ids) return resumeAttach(context.reachability, run);

  const machine = await readMachine(context, run, STEP);
  if (!machine) return;
  const uuid = uuidOfSerial(ids.device_id);
  const byUuid = machine.gpus.find((gpu) => uuid && gpu.uuid === uuid);
  const device = ids.cdi_device_id
    ? machine.gpus.find(({ id }) => id === ids.cdi_device_id)
    : byUuid;
  if (markedDevice(run.resource) && !(await mayDetach(context.fabric, run, device, byUuid))) return;
  return adopt(context.fabric, run, machine, device);
}

function storedIds({ status: { device_id, cdi_device_id } }: ResourceRun): Ids | undefined {
  return device_id || cdi_device_id ? { device_id, cdi_device_id } : undefined;
}

function stateFor({ resource, status }: ResourceRun, ids: Ids | undefined) {
  if (!ids) return 'Attaching';
  if (isLeaving(resource) || markedDevice(resource)) return 'Detaching';
  return status.state === 'Online' ? 'Online' : 'Attaching';
}

/** The operator stores nothing before a call, so a GPU that no resource records may be its result. */
async function resumeAttach(reachability: FabricReachability, run: ResourceRun): Promise<void> {
  if (!(await mayAskFabric(reachability, run, STEP))) return;
  const abandonedCall = {
    kind: 'Attach' as const,
    startedAt: isoTime(clock.now()),
    devicesBefore: [],
  };
  await run.proceed('AttachOnFabric', 'an attach may have been under way', {
    operation: { abandonedCall },
    status: { machine: run.mapping.machine },
  });
}

async function mayDetach(
  fabric: Fabric,
  run: ResourceRun,
  device: FabricDevice | undefined,
  byUuid: FabricDevice | undefined,
): Promise<boolean> {
  const { device_id: uuid, cdi_device_id: deviceId } = run.status;
  const owner = run
    .siblings()
    .find(
      ({ status }) =>
        device && status?.cdi_device_id === device.id && status.operation?.step !== STEP,
    );
  const cleared = { device_id: undefined, cdi_device_id: undefined };
  if (owner) {
    await run.finish(
      'Deleting',
      `the device is left alone, since ${owner.metadata.name} records it`,
      cleared,
    );
  } else if (!device && !deviceId && fabric.knowsUuids) {
    await run.finish('Deleting', `the machine of ${run.node} has no device ${uuid}`, cleared);
  } else if (!deviceId && !device) {
    await run.block(
      STEP,
      `this fabric knows no UUIDs, so the label ${READY_TO_DETACH_ID} is needed`,
    );
  } else if (uuid && (device?.uuid || byUuid) && device !== byUuid) {
    await run.fail(STEP, `on the fabric, device ${deviceId} is not ${uuid}; correct the labels`);
  } else {
    return true;
  }
  return false;
}

async function adopt(
  fabric: Fabric,
  run: ResourceRun,
  machine: FabricMachine,
  device: FabricDevice | undefined,
): Promise<void> {
  const { state, device_id: stated, cdi_device_id: deviceId } = run.status;
  const { knowsUuids } = fabric;
  const noAgent = whyNoAgent(run);
  if (!knowsUuids && noAgent && state !== 'Detaching' && !whyNodeIsGone(run))
    return run.block(STEP, `${noAgent}, and only it can confirm the GPU's UUID`);

  const status = {
    machine: run.machine(),
    device_id: knowsUuids ? (device?.uuid ?? uuidOfSerial(stated)) : confirmedUuid(run, machine),
    cdi_device_id: device?.id ?? (deviceId || stated),
    conditions: fabricHealthOf(run, device).conditions,
  };
  const message = `device ${status.cdi_device_id} on ${run.node} is taken over`;
  if (state === 'Online' && status.device_id) {
    await run.save({ ...run.status, ...status, operation: undefined, error: undefined }, message);
  } else {
    const mustStay = state === 'Detaching' && whyFabricWouldRefuse(run, machine);
    const step = mustStay ? 'WaitForFabric' : (NEXT_STEPS[state] ?? STEP);
    await run.proceed(step, message, { status, operation: { retryAt: undefined } });
  }
  run.announce('Normal', 'TakenOver', message);
}

/**
 * On NEC the operator gives every GPU the same UUID, which can be right only for a machine's only
 * one.
 */
function confirmedUuid(run: ResourceRun, { gpus }: FabricMachine): string | undefined {
  const uuid = uuidOfSerial(run.status.device_id);
  const isShown = uuid && showsGpu(run.view.liveReport(run.node), uuid);
  const hasOthers = gpus.some(({ id }) => id !== run.status.cdi_device_id);
  return isShown && !hasOthers ? uuid : undefined;
}

/** For a GPU that is Online, and was taken over with a UUID that could not be believed. */
export async function learnUuid(run: ResourceRun): Promise<void> {
  const noAgent = whyNoAgent(run);
  if (noAgent) return run.block(STEP, noAgent);
  const identity = identify(run);
  if (identity.state === 'Ambiguous') return run.block(STEP, identity.message);
  const device = `device ${run.status.cdi_device_id}`;
  if (identity.state === 'Unseen')
    return run.block(STEP, `${run.node} shows no GPU that could be ${device}`);
  const status = {
    ...run.status,
    device_id: identity.uuid,
    operation: undefined,
    error: undefined,
  };
  return run.save(status, `${device} is ${identity.uuid}`);
}
