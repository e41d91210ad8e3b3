import { observe, type Finding } from '../../model/finding.ts';
import type { Gpu, GpuStatus } from '../../model/resources/gpu.ts';
import { isAcknowledged } from './acknowledgement.ts';

export interface StaleEviction {
  pod: string;
  at: string;
}

/**
 * With pods kept away, nothing shows whether Kubernetes has stopped, and to try it would cost a pod.
 * So the finding stays until a person releases the GPU.
 */
export function staleEvictionFindings(
  { gpu, lastStatus }: { gpu: Gpu | undefined; lastStatus: GpuStatus | undefined },
  latest: StaleEviction | undefined,
  now: number,
): Finding[] {
  const fresh = latest && {
    since: latest.at,
    message: `Kubernetes evicted pod ${latest.pod} for a NoExecute taint that is gone; restart kube-controller-manager`,
  };
  // While the agent is silent a GPU has no other finding, so the hold is read too.
  const stored = [...(lastStatus?.findings ?? []), ...(lastStatus?.holds ?? [])].filter(
    ({ reason }) => reason === 'StaleEviction',
  );
  const open = [...stored, fresh].find(
    (evidence) => evidence && !isAcknowledged(evidence.since, { gpu }, now),
  );
  return open
    ? [{ ...observe('evictions', 'StaleEviction', open.message), since: open.since }]
    : [];
}
