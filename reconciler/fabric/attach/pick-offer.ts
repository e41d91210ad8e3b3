import { FabricError, type FabricMachine, type Offer } from '../../../adapters/fabric/fabric.ts';
import type { FabricContext } from '../context.ts';
import type { ResourceRun } from '../machines/resource-run.ts';
import { knownFault } from '../swap/faults.ts';

/** Chooses among what the fabric offers. The caller takes the device out of `picked` again. */
export async function pickOffer(
  context: Pick<FabricContext, 'fabric' | 'picked'>,
  run: ResourceRun,
  before: FabricMachine,
): Promise<Offer> {
  const { fabric, picked } = context;
  const { view } = run;
  const offers = await fabric.offers(run.machine(), run.resource.spec.model, before);

  // No await from here on, or two machines could pick the same device.
  const isTaken = (device: string) =>
    picked.has(device) ||
    view.resourcesByDevice
      .get(device)
      .some(({ metadata }) => metadata.uid !== run.resource.metadata.uid);
  const isBad = (device: string) =>
    view.gpusByFabricDevice.get(device).some(({ status }) => knownFault(status));
  const free = offers.filter(({ device }) => !device || !isTaken(device));
  const good = free.filter(({ device }) => !device || !isBad(device));
  if (good.length === 0) {
    const why =
      free.length > 0
        ? `those that are free (${free.length}) are known to be bad`
        : 'none is unused and healthy';
    throw new FabricError('NotSent', why, 'PoolEmpty');
  }

  // One that this request has had to return comes last, or it would be picked every time.
  const returned = run.request?.status?.backoff?.returned ?? [];
  const lastReturn = ({ device = '' }: Offer) => returned.lastIndexOf(device);
  const [leastRecentlyReturned = {}] = good.toSorted((a, b) => lastReturn(a) - lastReturn(b));
  // The same device again, so that a late call and its repeat add one GPU between them.
  const earlier = run.operation.abandonedCall?.device;
  const offer = good.find(({ device }) => earlier && device === earlier) ?? leastRecentlyReturned;
  if (offer.device) picked.add(offer.device);
  return offer;
}
