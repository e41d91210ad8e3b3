import { randomInt } from 'node:crypto';
import { FabricError, type FabricMachine, type Offer } from '../../adapters/fabric/fabric.ts';
import type { ResourceRun } from '../machines/resource-run.ts';
import { knownFault } from '../swap/faults.ts';

/** Chooses among what the fabric offers. The caller takes the device out of `picked` again. */
export async function pickOffer(run: ResourceRun, before: FabricMachine): Promise<Offer> {
  const { fabric, view, picked } = run.context;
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

  // The same device again, so that a late call and its repeat add one GPU between them.
  // Otherwise at random, so that one which never arrives is not picked every time.
  const earlier = run.operation.abandonedCall?.device;
  const offer = good.find(({ device }) => device === earlier) ?? good[randomInt(good.length)] ?? {};
  if (offer.device) picked.add(offer.device);
  return offer;
}
