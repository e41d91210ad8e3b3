import { readBootId, readUptimeMs } from '../adapters/host/procfs.ts';
import type { HostStart } from './host/host-state.ts';
import { clock } from '../model/clock.ts';
import type { NodeReport } from '../model/resources/gpu-node.ts';
import { isoTime } from '../model/time.ts';

export type Boot = HostStart & Pick<NodeReport, 'bootId' | 'bootSeenAt'>;

/** Works out how much of an earlier agent's report still applies. `vendor` is as a report names it. */
export async function readBoot(
  hostRoot: string,
  last: NodeReport | undefined,
  vendor?: string,
): Promise<Boot> {
  // Whoever read the log for another vendor has passed over this one's lines.
  const stored = last && last.vendor !== vendor ? { ...last, kernelLog: undefined } : last;
  const bootId = await readBootId(hostRoot);
  const restored = stored?.bootId === bootId ? stored : undefined;
  return {
    bootId,
    bootSeenAt: restored?.bootSeenAt ?? isoTime(clock.now()),
    stored,
    restored,
    isFirstSight: !stored?.kernelLog,
    uptimeMs: await readUptimeMs(hostRoot),
  };
}
