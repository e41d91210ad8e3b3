import { isPresent, showsGpu } from '../../model/resources/gpu-node.ts';
import { deviceKey, type Device } from '../../model/resources/gpu.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';

/**
 * The names under which a GPU can be allocated. Slices vanish whenever the DRA plugin restarts,
 * so a name is forgotten only once it is seen with another UUID.
 */
export function deviceNames(placement: Placement, facts: NodeFacts): Device[] {
  const { uuid, lastStatus } = placement;
  const published = facts.published.of(uuid);
  const remembered = (lastStatus?.devices ?? []).filter(
    (device) => !facts.published.namesAnother(device, uuid),
  );
  const predicted = published.length === 0 ? predictedNames(placement, facts) : [];
  // A name that was only predicted goes when a reboot gives the GPU another minor.
  const { state, fault } = placement.resource?.status ?? {};
  const isNewGpu = (state === 'Attaching' || fault?.onArrival) && predicted.length > 0;
  const isOwn = ({ device }: Device) =>
    facts.vendor.devices.minorIn(device) === placement.reported?.minor;
  const known = [...published, ...(isNewGpu ? remembered.filter(isOwn) : remembered)];
  const names = [...(known.length > 0 ? known : predicted), ...facts.published.passthroughOf(uuid)];
  const unique = new Map(names.map((device) => [deviceKey(device), device]));
  return [...unique.values()].sort((a, b) => deviceKey(a).localeCompare(deviceKey(b)));
}

/** A new fabric GPU has to be held before the plugin publishes it, under the name it will get. */
function predictedNames({ reported, resource }: Placement, facts: NodeFacts): Device[] {
  if (!resource || reported?.minor === undefined || !isPresent(reported)) return [];
  const name = facts.vendor.devices.nameFor?.(reported.minor);
  if (!name || facts.isolation.cause === 'DevicePlugin') return [];
  const device = {
    driver: facts.vendor.draDriver,
    pool: facts.published.pool ?? facts.name,
    device: name,
  };
  const owner = facts.published.uuidOf(device);
  const isTaken = owner && showsGpu(facts.gpuNode?.status, owner);
  return isTaken ? [] : [device];
}
