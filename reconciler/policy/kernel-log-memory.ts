// A GpuNode goes with its Node. An agent that starts without one reads the boot's log again, and
// only the Gpu can tell it which lines have been dealt with.
import { findingKey, type Finding } from '../../model/finding.ts';
import { actionFor } from '../../model/policy.ts';
import type { NodeReport } from '../../model/resources/gpu-node.ts';
import { hasHold, type GpuStatus, type LoggedFault } from '../../model/resources/gpu.ts';
import { hasBeenReset } from '../../model/resources/repair.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';

interface Recalled {
  /** The agent's findings, as they would be had it lost nothing. */
  ofGpu: Finding[];
  ofNode: Finding[];
  memory: GpuStatus['kernelLog'];
}

export function recallKernelLog({ stay, reported }: Placement, facts: NodeFacts): Recalled {
  const report = facts.gpuNode?.status;
  if (!report || !facts.isAgentAlive) return { ofGpu: [], ofNode: [], memory: stay?.kernelLog };

  const known = stay?.kernelLog?.bootId === report.bootId ? stay.kernelLog : undefined;
  const deferred = stay?.deferred.map(({ reason }) => reason) ?? [];
  const recall = (findings: Finding[], faults: LoggedFault[] = []) =>
    compare(findings, faults, report, {
      matters: (finding) => actionFor(finding, facts.settings.policy) !== 'Observe',
      isUnrepaired: ({ reason }) =>
        (hasHold(stay, reason) && !hasBeenReset(stay?.repair)) ||
        (!hasHold(stay, reason) && deferred.includes(reason)),
    });
  const gpu = recall(reported?.findings ?? [], known?.gpu);
  const node = recall(report.findings, known?.node);
  const isEmpty = gpu.faults.length + node.faults.length === 0;
  return {
    ofGpu: gpu.findings,
    ofNode: node.findings,
    memory: isEmpty ? undefined : { bootId: report.bootId, gpu: gpu.faults, node: node.faults },
  };
}

/** Whether the line is one that had been dealt with before the agent lost its state. */
export function isReplayed(finding: Finding, fault: LoggedFault, report: NodeReport): boolean {
  return (
    findingKey(finding) === findingKey(fault.finding) &&
    fault.agentSince !== report.bootSeenAt &&
    (finding.sequence ?? Infinity) <= (fault.endedAt ?? -1)
  );
}

function compare(
  reported: Finding[],
  known: LoggedFault[],
  report: NodeReport,
  { matters, isUnrepaired }: Record<'matters' | 'isUnrepaired', (finding: Finding) => boolean>,
): { findings: Finding[]; faults: LoggedFault[] } {
  const agentSince = report.bootSeenAt;
  const current = reported
    .filter((finding) => !known.some((fault) => isReplayed(finding, fault, report)))
    .map((finding) => withFirstTimes(finding, known));
  const standing = current
    .filter((finding) => finding.sequence !== undefined && matters(finding))
    .map((finding) => ({ finding, agentSince }));

  const unreported = known.filter(
    (fault) => !standing.some(({ finding }) => findingKey(finding) === findingKey(fault.finding)),
  );
  // Its line has wrapped out of the log, and a quiet log is no recovery.
  const forgotten = unreported.filter(
    (fault) =>
      fault.endedAt === undefined && fault.agentSince !== agentSince && isUnrepaired(fault.finding),
  );
  const ended = unreported
    .filter((fault) => !forgotten.includes(fault))
    .filter(
      (fault) => !current.some((finding) => findingKey(finding) === findingKey(fault.finding)),
    )
    .map((fault) => ({
      ...fault,
      endedAt:
        fault.endedAt ?? Math.max(report.kernelLog?.sequence ?? -1, fault.finding.sequence ?? -1),
    }));
  return {
    findings: [
      ...current,
      ...forgotten.map(({ finding }) => ({ ...finding, provisional: undefined })),
    ],
    faults: [...standing, ...forgotten, ...ended],
  };
}

/** A line that is read twice keeps its time, so that an acknowledgement of it holds. */
function withFirstTimes(finding: Finding, known: LoggedFault[]): Finding {
  const first = known.find((fault) => findingKey(fault.finding) === findingKey(finding))?.finding;
  if (first?.sequence === undefined || first.sequence !== finding.sequence) return finding;
  return { ...finding, since: first.since, lastSeen: first.lastSeen, historic: first.historic };
}
