import type { Evidence } from '../../model/evidence.ts';
import type { Finding } from '../../model/finding.ts';
import type { FleetState } from '../../model/fleet-state.ts';
import { whatReleases } from '../../model/hold-release.ts';
import type { Incident, IncidentSummary } from '../../model/incidents.ts';
import type { Lemon } from '../../model/lemons.ts';
import { meaningOf, nextStepFor, type Place } from '../../model/next-step.ts';
import { POLICY_TABLE, type PolicyRow } from '../../model/reasons.ts';
import { isCordonOurs } from '../../model/resources/core.ts';
import type { Holder } from '../../model/resources/gpu-node.ts';
import { GPU_LABEL, type Gpu, type GpuStatus } from '../../model/resources/gpu.ts';
import type { Hold } from '../../model/resources/hold.ts';
import { isoTime } from '../../model/time.ts';
import { lemonsAmong } from './lemon-sections.ts';
import { operationsIn, type Operation } from './operations.ts';
import type { ExplainedWait } from './pod-waits.ts';
import type { Subject } from './subject.ts';
import type { Verdict } from './verdict.ts';

export interface ExplainedFinding extends Finding {
  /** The default row. A hold has the action that was taken. */
  policy: Omit<PolicyRow, 'nextStep'>;
  nextStep: string;
}

export interface ExplainedGpu extends Omit<GpuStatus, 'findings' | 'holds'> {
  findings: ExplainedFinding[];
  holds: (Hold & { releasedBy: string })[];
  rules: { name: string; device: string; taint: string }[];
  holders: Holder[];
}

export interface ExplainedNode {
  name: string;
  cordonedBy?: 'gpuwarden' | 'someone else';
  findings: ExplainedFinding[];
  orphans: string[];
}

export interface Explanation {
  at: string;
  subject: Pick<Subject, 'kind' | 'name' | 'remarks'>;
  verdict?: Verdict;
  /** Newest first. */
  incidents: IncidentSummary[];
  /** The one that the verdict rests on, in full. */
  incident?: Incident;
  keptEvidence?: Evidence;
  /** Its pods that have no node yet. */
  waits?: ExplainedWait[];
  operations: Operation[];
  /** Its nodes, and their GPUs, that are lemons. */
  lemons: Lemon[];
  nodes: ExplainedNode[];
  gpus: ExplainedGpu[];
}

export function explain(subject: Subject, state: FleetState, now: number): Explanation {
  const { kind, name, remarks, gpus, resources, verdict, incidents = [], keptEvidence } = subject;
  const names = new Set([...subject.nodes, ...gpus.flatMap(({ status }) => status?.node ?? [])]);
  const gpuNodes = state.gpuNodes.filter(({ metadata }) => names.has(metadata.name));
  return {
    at: isoTime(now),
    subject: { kind, name, remarks },
    ...{ verdict, incidents, keptEvidence, waits: subject.waits },
    operations: operationsIn({ resources, gpus, gpuNodes }),
    lemons: lemonsAmong(state.nodes.filter(({ metadata }) => names.has(metadata.name))),
    nodes: [...names].map((node) => explainNode(node, state)),
    gpus: gpus.flatMap((gpu) => explainGpu(gpu, state) ?? []),
  };
}

function explainFinding(finding: Finding, place: Place): ExplainedFinding {
  const { health, remedy, action, holdsInTraining, faultClass } = POLICY_TABLE[finding.reason];
  const meaning = meaningOf(finding, place);
  const policy = { health, remedy, action, holdsInTraining, faultClass, meaning };
  return { ...finding, policy, nextStep: nextStepFor(finding, place) };
}

function explainNode(name: string, { nodes, gpuNodes }: FleetState): ExplainedNode {
  const node = nodes.find(({ metadata }) => metadata.name === name);
  const gpuNode = gpuNodes.find(({ metadata }) => metadata.name === name);
  const owner = node && isCordonOurs(node) ? 'gpuwarden' : 'someone else';
  const place = { node: name, vendor: gpuNode?.status?.vendor };
  return {
    name,
    cordonedBy: node?.spec.unschedulable ? owner : undefined,
    findings: (gpuNode?.status?.findings ?? []).map((one) => explainFinding(one, place)),
    orphans: (gpuNode?.spec?.orphans ?? []).map(({ device, uuid }) =>
      uuid ? `${device} (${uuid})` : device,
    ),
  };
}

function explainGpu(
  { metadata, status }: Gpu,
  { rules, gpuNodes }: FleetState,
): ExplainedGpu | undefined {
  if (!status) return undefined;
  const report = gpuNodes.find((gpuNode) => gpuNode.metadata.name === status.node)?.status;
  return {
    ...status,
    findings: status.findings.map((finding) => explainFinding(finding, status)),
    holds: status.holds.map((hold) => ({ ...hold, releasedBy: whatReleases(hold, status) })),
    rules: rules
      .filter((rule) => rule.metadata.labels?.[GPU_LABEL] === metadata.name)
      .map(({ metadata: { name }, spec: { deviceSelector, taint } }) => ({
        name,
        device: String(deviceSelector?.device),
        taint: `${taint.key}=${taint.value}:${taint.effect}`,
      })),
    holders: report?.gpus.find(({ uuid }) => uuid === status.uuid)?.holders ?? [],
  };
}
