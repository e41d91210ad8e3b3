import { isPresent } from '../../model/resources/gpu-node.ts';
import { deviceKey, type Device, type GpuStatus } from '../../model/resources/gpu.ts';
import { isoTime, MINUTE, msSince } from '../../model/time.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';

/** A plugin that publishes other names for this long does not name devices by their minor. */
const PREDICTION_MS = 10 * MINUTE;

/**
 * A reboot can give a held GPU another minor. A pod that waits for a GPU is quicker than any rule
 * that follows the new slice, so the names that it will have are tainted in advance.
 */
export function namesAhead(
  { uuid, lastStatus, reported }: Placement,
  devices: Device[],
  facts: NodeFacts,
): GpuStatus['namesAhead'] {
  const { minorIn, withMinor } = facts.vendor.devices;
  const known = lastStatus?.namesAhead;
  if (!facts.isAgentAlive) return known;
  // It is not going to be published, and another GPU may get those names.
  if (!reported || !isPresent(reported)) return known && { minor: known.minor, devices: [] };
  const { minor } = reported;
  if (minor === undefined) return known;

  const hasOwnNumber = ({ device }: Device) => minorIn(device) === minor;
  const isConfirmed = (known ? facts.published.of(uuid) : devices).some(hasOwnNumber);
  if (isConfirmed || minor === known?.minor) return { minor, devices: [] };
  // Its names have never been seen to follow its minor.
  if (!known) return undefined;

  const renamed = [...devices, ...known.devices, ...(lastStatus?.devices ?? [])]
    .filter(({ device }) => minorIn(device) !== undefined)
    .map((device) => ({ ...device, device: withMinor(device.device, minor) }));
  const unique = new Map(renamed.map((device) => [deviceKey(device), device]));
  const publishedSince = facts.published.isEmpty
    ? undefined
    : (known.publishedSince ?? isoTime(facts.now));
  if (publishedSince && msSince(publishedSince, facts.now) >= PREDICTION_MS) return undefined;
  return { minor: known.minor, devices: [...unique.values()], publishedSince };
}
