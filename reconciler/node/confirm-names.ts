import { ExpectedError } from '../../model/errors.ts';
import { holdsInForce, type GpuStatus } from '../../model/resources/gpu.ts';
import type { ClusterView } from '../cache/cluster-view.ts';
import { readPublishedAfresh } from '../cache/fresh-slices.ts';
import type { Sources } from '../cache/sources.ts';
import type { GpuPlan } from '../policy/plan-node.ts';

/**
 * A reboot can pass a GPU's name to its neighbour. So an eviction under a name that does not match
 * the GPU's minor starts only after a fresh look.
 */
export async function confirmNames(
  context: Pick<Sources, 'view' | 'reader'>,
  { gpu, status }: GpuPlan,
): Promise<void> {
  const { uuid, node, devices } = status;
  if (!isEvicting(status) || isEvicting(gpu?.status)) return;
  if (isNamedByMinor(context.view, status)) return;

  const published = await readPublishedAfresh(context, node);
  const passedOn = devices.find((device) => published.namesAnother(device, uuid));
  if (passedOn) throw new ExpectedError(`${passedOn.device} on ${node} is no longer ${uuid}`);
}

export function isNamedByMinor(view: ClusterView, { node, minor, devices }: GpuStatus): boolean {
  const { minorIn } = view.vendorOf(node).devices;
  return devices.every(({ device }) => minor !== undefined && minorIn(device) === minor);
}

function isEvicting(status: GpuStatus | undefined): boolean {
  return holdsInForce(status).some(({ evictingSince }) => evictingSince);
}
