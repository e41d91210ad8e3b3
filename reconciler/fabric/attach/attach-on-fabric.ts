import type {
  Fabric,
  FabricDevice,
  FabricMachine,
  Offer,
} from '../../../adapters/fabric/fabric.ts';
import { isSameWord } from '../../../adapters/fabric/replies.ts';
import type { ComposableResource, FabricCall } from '../../../model/resources/composability.ts';
import type { NodeReport } from '../../../model/resources/gpu-node.ts';
import type { OrderContext } from '../../node/context.ts';
import { findSilentAgent } from '../../node/orders/obstacles.ts';
import { isBackingOff } from '../../node/orders/progress.ts';
import type { FabricContext } from '../context.ts';
import { fabricHealthOf } from '../machines/device-health.ts';
import { isMachineBusy, isMachineLocked, readMachine } from '../machines/fabric-access.ts';
import {
  awaitEffect,
  callFabric,
  claimedSuccess,
  describeEmptySuccess,
  isMachineUnchanged,
  recordAcceptance,
  recordFailure,
} from '../machines/fabric-call.ts';
import { hostGpus } from '../machines/identity.ts';
import { whyNodeIsGone } from '../machines/node-presence.ts';
import type { ResourceRun } from '../machines/resource-run.ts';
import { records } from '../takeover/recorded-devices.ts';
import { pickOffer } from './pick-offer.ts';
import { rescan } from './wait-for-host.ts';

const STEP = 'AttachOnFabric';

/** Asks the fabric for one GPU, once nothing else could be mistaken for it. */
export async function attachOnFabric(
  context: OrderContext & Pick<FabricContext, 'fabric' | 'reachability' | 'picked'>,
  run: ResourceRun,
): Promise<void> {
  const { fabric, picked } = context;
  if (await mustWait(run)) return;
  const before = await readMachine(context, run, STEP);
  if (!before) return;
  const late = lateArrival(run, before);
  if (late) return record(run, late);
  const { abandonedCall } = run.operation;
  if (abandonedCall && claimedSuccess(abandonedCall))
    return run.fail(STEP, describeEmptySuccess(abandonedCall));
  if (await isMachineBusy(run, STEP, before)) return;
  // Now, since the agent may fall silent while the fabric is asked for its offers.
  const report = run.view.liveReport(run.node);
  const mayLackUuid = !fabric.knowsUuids || before.gpus.some(({ uuid }) => !uuid);
  if (mayLackUuid && !(await isHostKnown(context, run, before))) return;

  let offer: Offer;
  try {
    offer = await pickOffer(context, run, before);
  } catch (error) {
    return recordFailure(run, 'Attach', error);
  }
  try {
    await ask(fabric, run, offer, { before, report });
  } finally {
    picked.delete(offer.device ?? '');
  }
}

async function mustWait(run: ResourceRun): Promise<boolean> {
  const { type } = run.resource.spec;
  const until = run.request?.status?.backoff?.until;
  let blocker = type === 'gpu' ? whyNodeIsGone(run) : `type ${type} is not supported; only gpu is`;
  blocker ??= run.view.whyPaused;
  if (!blocker && isBackingOff({ retryAt: until }, run.requeueAfter))
    blocker = `the fabric has handed out only bad GPUs, and is not asked again until ${until}`;
  if (blocker) {
    await run.block(STEP, blocker);
    return true;
  }
  const other = run.siblings().find(couldBeConfusedWith);
  if (other)
    await run.proceed(
      STEP,
      `${other.metadata.name} has to finish its ${other.status?.operation?.step} first`,
    );
  return other !== undefined || isMachineLocked(run, STEP);
}

/** A GPU that has no UUID yet, or one that the fabric could hand back while it is still published. */
function couldBeConfusedWith({ status }: ComposableResource): boolean {
  const { device_id: uuid, cdi_device_id: deviceId, operation } = status ?? {};
  if (!operation) return false;
  const isUnidentified = deviceId && !uuid && operation.hostBefore;
  return Boolean(isUnidentified) || ['Unpublish', 'Release'].includes(operation.step);
}

/**
 * The new GPU is recognised by not having been there before, so every other has to be on the host's
 * bus first.
 */
async function isHostKnown(
  context: OrderContext,
  run: ResourceRun,
  { gpus }: FabricMachine,
): Promise<boolean> {
  const silentAgent = findSilentAgent(run.view, run.node);
  if (silentAgent) {
    await run.block(STEP, `${silentAgent.message}, and only it can tell the new GPU's UUID`);
    return false;
  }
  const known = run
    .siblings()
    .flatMap(({ status }) => (status?.device_id ? [status.cdi_device_id] : []));
  const unrecordedIds = gpus.map(({ id }) => id).filter((id) => !known.includes(id));
  return unrecordedIds.length === 0 || rescan(context, run, STEP, unrecordedIds.join());
}

async function ask(
  fabric: Fabric,
  run: ResourceRun,
  offer: Offer,
  { before, report }: { before: FabricMachine; report: NodeReport | undefined },
): Promise<void> {
  // The GPU of a call that was given up may have reached the host by now.
  const earlier = run.operation.abandonedCall && run.operation.hostBefore;
  const intent = {
    device: offer.device,
    before,
    hostBefore: earlier ?? (report && hostGpus(report)),
  };
  const receipt = await callFabric(fabric, run, { kind: 'Attach', ...intent }, (machine) =>
    fabric.attach(machine, run.resource.spec.model, offer),
  );
  const { call } = run.operation;
  if (!receipt || !call) return;
  if (!receipt.gpus) return recordAcceptance(run, receipt);

  // What the reply names is ours, however it spells the model.
  const device =
    newDevice(run, call, receipt.gpus) ??
    unrecorded(run, call, receipt.gpus)[0] ??
    (await listedAlready(fabric, run, call, receipt.gpus));
  if (device) return record(run, device);
  // It claims success, so the device may yet appear on the machine.
  const error = "the fabric manager's reply names no new GPU";
  return run.fail(STEP, error, { operation: { call: { ...call, accepted: true, error } } });
}

/** A fabric manager can list a free GPU on a machine, and then hand out that very one. */
async function listedAlready(
  fabric: Fabric,
  run: ResourceRun,
  call: FabricCall,
  [only, ...more]: FabricDevice[],
): Promise<FabricDevice | undefined> {
  if (!only || more.length > 0 || run.siblings().some((sibling) => records(sibling, only)))
    return undefined;
  // The reply could also be the machine as it was, with a GPU that is someone else's.
  return (await isMachineUnchanged(fabric, run, call)) ? only : undefined;
}

export async function resolveAttach(
  context: Pick<FabricContext, 'fabric' | 'reachability'>,
  run: ResourceRun,
  call: FabricCall,
): Promise<void> {
  const device = await awaitEffect(context, run, call, ({ gpus }) => newDevice(run, call, gpus));
  if (device) await record(run, device);
}

/** One last look for the device of a call that was given up. */
export async function cancelAttach(
  context: Pick<FabricContext, 'fabric' | 'reachability'>,
  run: ResourceRun,
): Promise<void> {
  if (await isMachineLocked(run, STEP)) return;
  const machine = await readMachine(context, run, STEP);
  if (!machine || (await isMachineBusy(run, STEP, machine))) return;
  const late = lateArrival(run, machine);
  return late ? record(run, late) : run.finish('Deleting', 'no device was attached');
}

function lateArrival(run: ResourceRun, { gpus }: FabricMachine): FabricDevice | undefined {
  const { abandonedCall } = run.operation;
  return abandonedCall && newDevice(run, abandonedCall, gpus);
}

/** Devices carry no owner. Unless we named one, ours is the one that was not there before. */
function newDevice(
  run: ResourceRun,
  call: FabricCall,
  devices: FabricDevice[],
): FabricDevice | undefined {
  const { model: wanted } = run.resource.spec;
  return unrecorded(run, call, devices).find(({ id, model = wanted }) =>
    call.device ? id === call.device : isSameWord(wanted, model),
  );
}

function unrecorded(run: ResourceRun, call: FabricCall, devices: FabricDevice[]): FabricDevice[] {
  return devices
    .filter(({ id, health }) => !call.devicesBefore.includes(id) && health !== 'Changing')
    .filter((device) => !run.siblings().some((sibling) => records(sibling, device)));
}

// Even a faulty device is recorded, or it could never be given back.
function record(run: ResourceRun, device: FabricDevice): Promise<void> {
  const { conditions } = fabricHealthOf(run, device);
  return run.proceed('WaitForHost', `the fabric has attached ${device.uuid ?? device.id}`, {
    operation: {
      call: undefined,
      abandonedCall: undefined,
      refusal: undefined,
      failures: undefined,
      retryAt: undefined,
    },
    status: {
      machine: run.machine(),
      device_id: device.uuid,
      cdi_device_id: device.id,
      conditions,
    },
  });
}
