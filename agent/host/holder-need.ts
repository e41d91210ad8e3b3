// Whether a process that has gone unnoticed on a GPU could change a decision.
import { healthOf, type Observation } from '../../model/finding.ts';
import type { GpuNode, Holder } from '../../model/resources/gpu-node.ts';

export interface GpuUse {
  /** Also those that have yet to last. */
  findings: Observation[];
  holders: Pick<Holder, 'kind'>[] | undefined;
  utilizationRatio: number | undefined;
  /** The controller looks for leftover processes on it, or is about to act on its node. */
  isWatched: boolean;
}

/** A fault of the node can take any GPU out of service. */
export function needsFullScan(gpus: GpuUse[], nodeFindings: Observation[]): boolean {
  return healthOf(nodeFindings) !== 'Healthy' || gpus.some(holdersMatter);
}

function holdersMatter({ findings, holders, utilizationRatio, isWatched }: GpuUse): boolean {
  if (isWatched || !holders || healthOf(findings) !== 'Healthy') return true;
  // A straggler is judged against its job's other GPUs, so work has to have a known owner.
  return utilizationRatio !== 0 && !holders.some(({ kind }) => kind === 'Workload');
}

/** An order is carried out only on a GPU that no pod has, so it needs no case of its own. */
export function isWatchedByController(spec: GpuNode['spec'], uuid: string | undefined): boolean {
  return spec?.reboot !== undefined || !spec?.users?.some((user) => user.uuid === uuid);
}
