// What the controller would tell the alerts, for one host.
import { faultOf, openFindingsOn, unnamedGpus, type Decisions } from '../../model/open-findings.ts';
import type { FindingsSnapshot, HostSnapshot } from '../../model/snapshots.ts';
import type { StandaloneState } from '../../model/standalone-state.ts';

/** Only an agent that applies the policy, for Slurm, has `planned` holds and releases. */
export function localFindings(
  node: string,
  host: Pick<HostSnapshot, 'gpus' | 'unnamed' | 'findings'>,
  planned: Pick<StandaloneState, 'gpus' | 'releasedAt'> | undefined,
): FindingsSnapshot {
  const decisions: Decisions = {
    isSilenced: () => false,
    isAcknowledged: (time) => time <= (planned?.releasedAt ?? ''),
  };
  const known = planned?.gpus.filter(({ retiredAt }) => !retiredAt) ?? host.gpus;
  const gpus = [...known, ...unnamedGpus(host.unnamed, known)];
  return {
    faults: known.flatMap((gpu) => faultOf({ ...gpu, node }, decisions) ?? []),
    nodeFindings: host.findings.map(({ reason, since }) => ({ node, reason, since })),
    ...openFindingsOn(node, host.findings, gpus, decisions),
  };
}
