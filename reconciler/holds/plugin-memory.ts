import { isForHardware, type GpuStatus, type Hold } from '../../model/resources/gpu.ts';
import { isoTime } from '../../model/time.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';

/** NVIDIA's DRA plugin marks a fault until it restarts, so a repair has to end with that. */
export function pluginRestartFor(
  { uuid, stay }: Placement,
  holds: Hold[],
  { published, now }: NodeFacts,
): GpuStatus['pluginRestart'] {
  if (!stay || holds.some(isForHardware) || !published.remembersFaultOf(uuid)) return undefined;
  if (stay.pluginRestart || !stay.holds.some(isForHardware)) return stay.pluginRestart;
  return { since: isoTime(now), message: "NVIDIA's DRA plugin still marks the fault" };
}
