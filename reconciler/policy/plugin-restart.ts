import type { GpuStatus } from '../../model/resources/gpu.ts';
import { isForHardware, type Hold } from '../../model/resources/hold.ts';
import { isoTime } from '../../model/time.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';

/** The vendor's plugins mark a fault until they restart, so a repair has to end with that. */
export function pluginRestartFor(
  { uuid, lastStatus }: Placement,
  holds: Hold[],
  facts: NodeFacts,
): GpuStatus['pluginRestart'] {
  if (!lastStatus || holds.some(isFault)) return undefined;
  const isForced =
    lastStatus.pluginRestart?.isForced ??
    (lastStatus.holds.some(({ reason }) => reason === 'PrepareFailed') || undefined);
  if (!isForced && !lastStatus.pluginRestart?.pods && !stillMarksFault(uuid, facts))
    return undefined;
  if (lastStatus.pluginRestart || !lastStatus.holds.some(isFault)) return lastStatus.pluginRestart;
  const message = `${facts.vendor.name}'s plugin still marks the fault`;
  return { since: isoTime(facts.now), isForced, message };
}

/** A re-test needs the plugin to offer the GPU again. */
function isFault(hold: Hold): boolean {
  return isForHardware(hold) && hold.reason !== 'Retesting';
}

function stillMarksFault(uuid: string, { isolation, published, gpuNode }: NodeFacts): boolean {
  if (isolation.cause !== 'DevicePlugin') return published.remembersFaultOf(uuid);
  const kubelet = gpuNode?.status?.podResources;
  return !kubelet || kubelet.problem !== undefined || !kubelet.allocatable.includes(uuid);
}
