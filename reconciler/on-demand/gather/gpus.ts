// Which GPUs a pod could get. A held GPU is no supply, and a check's claim is no use.
import { clock } from '../../../model/clock.ts';
import { isBroken } from '../../../model/health.ts';
import type { Obstacle } from '../../../model/on-demand.ts';
import {
  hasAskedFabric,
  isLeaving,
  type ComposableResource,
} from '../../../model/resources/composability.ts';
import { keepsPodsAway } from '../../../model/resources/dra.ts';
import type { GpuStatus } from '../../../model/resources/gpu.ts';
import { MANAGED_BY_LABEL } from '../../../model/resources/metadata.ts';
import { IDLE_SINCE_ANNOTATION, isOnDemand } from '../../../model/resources/pool-offer.ts';
import { msSince, parseTime } from '../../../model/time.ts';
import type { VendorProfile } from '../../../vendors/vendor-profile.ts';
import type { ClusterView } from '../../cache/cluster-view.ts';
import type { Sources } from '../../cache/sources.ts';
import { isForAcceptance } from '../../policy/acceptance.ts';
import { isIdle, type GpuState, type KnownGpu } from '../facts.ts';
import { hasFailedGate, isStalledAtGate, longestAttachMs } from './lasting-holds.ts';
import { hasBriefCordon } from './nodes.ts';

/** A fabric that fails this often is not expected to do better for this node soon. */
const MOST_FAILURES = 3;

type Context = Pick<Sources, 'view' | 'settings'>;

export function gatherAttached(
  context: Context,
  isCounted: (resource: ComposableResource) => boolean,
): KnownGpu[] {
  const { view } = context;
  return view.resources.all().map((resource) => {
    const { metadata, spec, status } = resource;
    const request = view.requests.get(metadata.labels?.[MANAGED_BY_LABEL] ?? '');
    const gpu = view.gpuOn(spec.target_node, status?.device_id);
    const normal = stateOfResource(context, resource, gpu);
    const isOnItsWay = normal === 'Queued' || normal === 'Attaching';
    const failure = isOnItsWay
      ? (failureOf(context, resource) ?? stallAtGate(context, gpu))
      : undefined;
    const state = failure ? 'Failed' : normal;
    const progress = status?.error ?? status?.operation?.message ?? gpu?.holds[0]?.message;
    return {
      node: spec.target_node,
      state,
      product: gpu?.model,
      isUnpublished: state === 'AlmostReady' && gpu && !isPublished(view, gpu),
      hasFailedGate: hasFailedGate(gpu),
      resource: {
        name: metadata.name,
        model: spec.model,
        isOwn: request !== undefined && isOnDemand(request),
        isCounted: isCounted(resource),
        idleSince: parseTime(metadata.annotations?.[IDLE_SINCE_ANNOTATION] ?? ''),
        progress:
          progress ??
          (state === 'Queued' ? 'the attach is starting' : 'the GPU is being made free'),
        failure,
        willBeFree: state === 'Leaving' && !status?.fault && !status?.error,
      },
    };
  });
}

/** Those that are built in, and idle. One by one, since a quiet pass needs only the first. */
export function* gatherBuiltIn(context: Context, vendor: VendorProfile): Generator<KnownGpu> {
  const { view } = context;
  for (const { status } of view.gpus.all()) {
    const [device] = status?.devices ?? [];
    if (!status || status.retiredAt || device?.driver !== vendor.draDriver) continue;
    if (status.holds.length > 0 || vendor.devices.isPartition(device.device)) continue;
    const { node, uuid, model: product } = status;
    if (isInUse(view, status) || status.isolation?.cause === 'DevicePlugin') continue;
    if (view.resourcesByNode.get(node).some((one) => one.status?.device_id === uuid)) continue;
    const gpu = {
      node,
      product,
      state: stateInService(context, status),
      isUnpublished: !isPublished(view, status),
    };
    if (isIdle(gpu) && !view.nodes.get(node)?.spec.unschedulable) yield gpu;
  }
}

function failureOf(
  { view, settings }: Context,
  resource: ComposableResource,
): Obstacle | undefined {
  const { metadata, spec, status } = resource;
  const { refusal, failures = 0, startedAt = '' } = status?.operation ?? {};
  if (status?.state !== 'Attaching') return undefined;
  const message = `the attach to ${spec.target_node} fails at ${status.error ?? status.operation?.step}`;
  const request = view.requests.get(metadata.labels?.[MANAGED_BY_LABEL] ?? '');
  if (!hasAskedFabric(resource)) {
    if (refusal) return { cause: refusal === 'PoolEmpty' ? 'PoolEmpty' : 'NoRoom', message };
    // Until then the request waits, and remembers which GPUs not to ask for again.
    if ((request?.status?.backoff?.rounds ?? 0) >= MOST_FAILURES)
      return {
        cause: 'AttachFailed',
        message: `the fabric has handed ${spec.target_node} only bad GPUs`,
      };
    if (failures >= MOST_FAILURES) return { cause: 'AttachFailed', message };
  }
  const isOverdue = msSince(startedAt, clock.now()) > longestAttachMs(settings);
  return isOverdue && status.error ? { cause: 'AttachFailed', message } : undefined;
}

function stallAtGate(context: Context, gpu: GpuStatus | undefined): Obstacle | undefined {
  const hold = gpu?.holds.find(isForAcceptance);
  if (!gpu || !hold || !isStalledAtGate(context, gpu, hold)) return undefined;
  return {
    cause: 'AttachFailed',
    message: `no check gives a verdict on the new GPU of ${gpu.node}: ${hold.message}`,
  };
}

function isPublished(view: ClusterView, { node, devices, pluginRestart }: GpuStatus): boolean {
  const listed = view.slicesOn(node).flatMap(({ spec }) => spec.devices ?? []);
  return !pluginRestart && listed.some(({ name }) => name === devices[0]?.device);
}

function isPartitioned(view: ClusterView, { node, uuid, devices }: GpuStatus): boolean {
  const { isPartition } = view.vendorOf(node).devices;
  if (!devices.some(({ device }) => isPartition(device))) return false;
  const published = view.published(node).of(uuid);
  return published.length > 0 && published.every(({ device }) => isPartition(device));
}

function stateOfResource(
  context: Context,
  resource: ComposableResource,
  gpu: GpuStatus | undefined,
): GpuState {
  const { view } = context;
  if (isLeaving(resource)) return 'Leaving';
  const holds = gpu?.holds.filter((hold) => hold.owner !== 'Attach') ?? [];
  if (gpu && isInUse(view, gpu)) return 'InUse';
  if (hasFailedGate(gpu) || !holds.every(isForAcceptance)) return 'Held';
  if (resource.status?.state !== 'Online') return hasAskedFabric(resource) ? 'Attaching' : 'Queued';
  if (!gpu) return 'Held';
  // Neither the pod nor the gate's check could get it.
  if (view.hasForeignRuleOn(gpu.devices)) return 'Unusable';
  return holds.length > 0 ? 'Attaching' : stateInService(context, gpu);
}

function isInUse(view: ClusterView, gpu: GpuStatus): boolean {
  return (
    view.claimsOn(gpu.devices).some((claim) => !view.isCheckClaim(claim)) ||
    view.pluginPodsOn(gpu.node, gpu.uuid).length > 0
  );
}

/** For a GPU that no workload has, and that no hold is going to keep. */
function stateInService(context: Context, gpu: GpuStatus): GpuState {
  const { view } = context;
  const { node, uuid, devices, holds, deferred, health } = gpu;
  if (isBroken(health)) return holds.length + deferred.length > 0 ? 'Held' : 'Unusable';
  if (gpu.driverTaints?.some(keepsPodsAway)) return 'Held';
  if (isPartitioned(view, gpu)) return 'Unusable';
  const kubeNode = view.nodes.get(node);
  const isOnItsWay =
    holds.length > 0 ||
    (kubeNode && hasBriefCordon(context, kubeNode)) ||
    view.claimsOn(devices).length > 0 ||
    view.rulesOf(node, uuid).length > 0 ||
    !isPublished(view, gpu);
  return isOnItsWay ? 'AlmostReady' : 'Ready';
}
