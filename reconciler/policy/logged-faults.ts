// A GpuNode goes with its Node. An agent that starts without one reads the boot's log again, and
// only the Gpu can tell it which lines have been dealt with.
import { findingKey, type Finding } from '../../model/finding.ts';
import { actionFor, isHeldByProfile } from '../../model/policy.ts';
import type { NodeReport } from '../../model/resources/gpu-node.ts';
import { hasHold, type GpuStatus, type LoggedFault } from '../../model/resources/gpu.ts';
import { hasBeenReset } from '../../model/resources/repair.ts';
import { isAcknowledged } from './acknowledgement.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';

interface MergedFindings {
  /** The agent's findings, corrected for any state that it has lost. */
  ofGpu: Finding[];
  ofNode: Finding[];
  kernelLog: GpuStatus['kernelLog'];
}

export function mergeLoggedFaults(placement: Placement, facts: NodeFacts): MergedFindings {
  const { lastStatus, reported } = placement;
  const report = facts.gpuNode?.status;
  if (!report || !facts.isAgentAlive)
    return { ofGpu: [], ofNode: [], kernelLog: lastStatus?.kernelLog };

  const known = lastStatus?.kernelLog?.bootId === report.bootId ? lastStatus.kernelLog : undefined;
  // A deferral is no sign, since it goes while the agent is silent.
  const awaitsRepair = ({ reason, since, lastSeen = since }: Finding) =>
    hasHold(lastStatus, reason)
      ? !hasBeenReset(lastStatus?.repair)
      : !isAcknowledged(lastSeen, placement, facts.now);
  // The agent drops the lines of a GPU that it does not find, and one of those can ask for a reboot.
  const isKnownToBeOver = (finding: Finding) =>
    reported !== undefined && finding.reason !== 'NodeRebootRequired' && hasRead(report, finding);
  const merge = (findings: Finding[], faults: LoggedFault[] = []) =>
    compare(findings, faults, report, {
      matters: (finding) =>
        actionFor(finding, facts.settings.policy) !== 'Observe' ||
        isHeldByProfile(finding, facts.settings),
      isUnrepaired: (finding) => awaitsRepair(finding) && !isKnownToBeOver(finding),
    });
  const gpu = merge(reported?.findings ?? [], known?.gpu);
  const node = merge(report.findings, known?.node);
  const isEmpty = gpu.faults.length + node.faults.length === 0;
  return {
    ofGpu: gpu.findings,
    ofNode: node.findings,
    kernelLog: isEmpty ? undefined : { bootId: report.bootId, gpu: gpu.faults, node: node.faults },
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

/** An agent that has read a fault's line, and does not report it, has also read of its end. */
function hasRead({ kernelLog }: NodeReport, { sequence = -1 }: Finding): boolean {
  const { firstSequence = Infinity, sequence: lastSequence = -1 } = kernelLog ?? {};
  return firstSequence <= sequence && sequence <= lastSequence;
}

function compare(
  reported: Finding[],
  known: LoggedFault[],
  report: NodeReport,
  { matters, isUnrepaired }: Record<'matters' | 'isUnrepaired', (finding: Finding) => boolean>,
): { findings: Finding[]; faults: LoggedFault[] } {
  if (reported.length + known.length === 0) return { findings: [], faults: [] };
  const agentSince = report.bootSeenAt;
  const current = reported
    .filter((finding) => !known.some((fault) => isReplayed(finding, fault, report)))
    .map((finding) => withFirstTimes(finding, known));
  const active = current
    .filter((finding) => finding.sequence !== undefined && matters(finding))
    .map((finding) => ({ finding, agentSince }));

  const unreported = known.filter(
    (fault) => !active.some(({ finding }) => findingKey(finding) === findingKey(fault.finding)),
  );
  // Its line has wrapped out of the log, and a quiet log is no recovery.
  const droppedFromLog = unreported.filter(
    (fault) =>
      fault.endedAt === undefined && fault.agentSince !== agentSince && isUnrepaired(fault.finding),
  );
  const ended = unreported
    .filter((fault) => !droppedFromLog.includes(fault))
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
      ...droppedFromLog.map(({ finding }) => ({ ...finding, provisional: undefined })),
    ],
    faults: [...active, ...droppedFromLog, ...ended],
  };
}

/** A line that is read twice keeps its time, so that an acknowledgement of it holds. */
function withFirstTimes(finding: Finding, known: LoggedFault[]): Finding {
  const first = known.find((fault) => findingKey(fault.finding) === findingKey(finding))?.finding;
  if (first?.sequence === undefined || first.sequence !== finding.sequence) return finding;
  return { ...finding, since: first.since, lastSeen: first.lastSeen, historic: first.historic };
}
