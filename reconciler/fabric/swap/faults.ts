import { isLoss, POLICY_TABLE } from '../../../model/reasons.ts';
import { FABRIC_HEALTHY, type Fault } from '../../../model/resources/composability.ts';
import { showsGpu } from '../../../model/resources/gpu-node.ts';
import type { GpuStatus } from '../../../model/resources/gpu.ts';
import {
  isBraked,
  isForHardware,
  isForProfile,
  isForServer,
  type Hold,
} from '../../../model/resources/hold.ts';
import { findCondition } from '../../../model/resources/metadata.ts';
import { waitsForPerson } from '../../policy/release.ts';
import type { ResourceRun } from '../machines/resource-run.ts';
import { whyUnsupported } from '../machines/unsupported.ts';

export type Cause = Pick<Fault, 'reason' | 'message'>;

/** Only a request asks for a replacement. */
export function maySwap({ request, view, settings, node, resource }: ResourceRun): boolean {
  if (whyUnsupported(view, resource.spec)) return false;
  const labels = view.nodes.get(node)?.metadata.labels;
  return request !== undefined && !view.whyPaused && settings.swapping(labels);
}

/** A hold that stays with a GPU on any node. */
export function knownFault(status: GpuStatus | undefined): Hold | undefined {
  return status?.holds.find(waitsForPerson);
}

/** Why the resource's GPU has to be swapped, if it has. */
export function faultOf(run: ResourceRun): Cause | undefined {
  const { view } = run;
  const { state, device_id: uuid, cdi_device_id: deviceId } = run.status;
  if (!deviceId || !maySwap(run)) return undefined;
  // What is unknown takes no GPU out.
  const gpu = view.liveReport(run.node) && view.gpuOn(run.node, uuid);
  const isSilenced = gpu?.deferred.some(
    (deferral) => deferral.cause === 'Silenced' && !isForProfile(deferral),
  );
  if (isSilenced && state !== 'Online') return undefined;
  // A reset that the host blocks says nothing against the GPU, and asks for a reboot instead.
  if (gpu?.repair?.step === 'Failed' && !gpu.repair.isBlocked && !isSilenced)
    return { reason: 'ResetFailed', message: gpu.repair.message };
  return state === 'Online' ? gpu && faultInService(gpu) : faultOnArrival(run, gpu);
}

/** A swap follows a hold that is in full force, so that the policy and the brakes govern it too. */
function faultInService({ holds, deferred, health }: GpuStatus): Cause | undefined {
  return holds
    .filter((hold) => hold.owner === 'Check' && !isBraked(deferred, hold))
    .find(({ reason, remedy }) => (isLoss(reason) ? health === 'Lost' : remedy === 'Replace'));
}

function faultOnArrival(run: ResourceRun, gpu: GpuStatus | undefined): Cause | undefined {
  const verdict = findCondition(run.status, FABRIC_HEALTHY);
  if (verdict?.reason === 'Critical') return { reason: 'FabricCritical', message: verdict.message };
  if (verdict?.reason === 'AddFailed') return verdict;
  // A driver that wants a reboot says so of every GPU of the node.
  const finding = gpu?.findings.find(
    ({ reason }) =>
      ['Reboot', 'Replace'].includes(POLICY_TABLE[reason].remedy) && reason !== 'RebootRequired',
  );
  return knownFault(run.view.gpu(run.status.device_id ?? '')?.status) ?? finding;
}

/** As after a reboot that brought it back, or a person's release. */
export function hasRecovered(run: ResourceRun): boolean {
  const { view } = run;
  const gpu = view.gpuOn(run.node, run.status.device_id);
  if (!gpu || !showsGpu(view.liveReport(run.node), gpu.uuid)) return false;
  const isHeld = gpu.holds.some((hold) => isForHardware(hold) && !isForServer(hold));
  const isUsable = gpu.health === 'Healthy' || gpu.health === 'Degraded';
  return isUsable && !isHeld && !gpu.repair && !faultOnArrival(run, gpu);
}
