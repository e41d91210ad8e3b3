import type { GpuStatus } from '../../model/resources/gpu.ts';
import type { HoldDraft } from './admission.ts';
import type { Placement } from './placement.ts';

const INCIDENTS_KEPT = 5;

/** Copies the agent's evidence to the Gpu, where it outlives a reboot, a swap and the Node. */
export function keepEvidence(
  { gpu, lastStatus, reported }: Placement,
  draft: Pick<HoldDraft, 'holds' | 'deferred'> | undefined,
  node: string,
): GpuStatus['evidence'] {
  const kept = gpu?.status?.evidence;
  if (!reported?.evidence) return kept;
  const { evidence, pciAddress } = reported;
  const others = (kept ?? []).filter(({ since }) => since !== evidence.since);
  // The agent also takes evidence before it removes a healthy GPU.
  const isIncident = [lastStatus, draft]
    .flatMap((known) => [...(known?.holds ?? []), ...(known?.deferred ?? [])])
    .some(({ budget }) => budget === 'Hardware');
  if (!isIncident && !evidence.bugReport) return kept;
  return [...others, { ...evidence, node, pciAddress }].slice(-INCIDENTS_KEPT);
}
