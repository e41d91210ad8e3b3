import { ExpectedError } from '../../model/errors.ts';
import { holdsInForce, type GpuStatus } from '../../model/resources/gpu.ts';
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
  const { uuid, node, minor, devices } = status;
  if (!isEvicting(status) || isEvicting(gpu?.status)) return;
  const { minorIn } = context.view.vendorOf(node).devices;
  if (devices.every(({ device }) => minor !== undefined && minorIn(device) === minor)) return;

  const published = await readPublishedAfresh(context, node);
  const passedOn = devices.find((device) => published.namesAnother(device, uuid));
  if (passedOn) throw new ExpectedError(`${passedOn.device} on ${node} is no longer ${uuid}`);
}

function isEvicting(status: GpuStatus | undefined): boolean {
  return holdsInForce(status).some(({ evictingSince }) => evictingSince);
}
