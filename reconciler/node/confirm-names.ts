import { ExpectedError } from '../../model/errors.ts';
import { holdsInForce, type GpuStatus } from '../../model/resources/gpu.ts';
import type { Context } from '../context.ts';
import type { GpuPlan } from '../policy/plan-node.ts';

/**
 * A reboot can pass a GPU's name to its neighbour, and the cache of slices may be the last to know.
 * So an eviction under a name that the GPU's minor does not bear out starts only after a fresh look.
 */
export async function confirmNames(
  { client, view }: Context,
  { gpu, status }: GpuPlan,
): Promise<void> {
  const { uuid, node, minor, devices } = status;
  const isBorneOut = devices.every(
    ({ device }) => minor !== undefined && view.vendor.devices.minorIn(device) === minor,
  );
  if (isBorneOut || !isEvicting(status) || isEvicting(gpu?.status)) return;

  const fieldSelector = `spec.nodeName=${node},spec.driver=${view.vendor.draDriver}`;
  const published = view.published(
    node,
    await client.list(view.slices.resource, { fieldSelector }),
  );
  const passedOn = devices.find((device) => published.namesAnother(device, uuid));
  if (passedOn) throw new ExpectedError(`${passedOn.device} on ${node} is no longer ${uuid}`);
}

function isEvicting(status: GpuStatus | undefined): boolean {
  return holdsInForce(status).some(({ evictingSince }) => evictingSince);
}
