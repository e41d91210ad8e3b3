import type { Evidence } from '../../model/evidence.ts';
import { CORDON_CAUSES } from '../../model/isolation.ts';
import { describeTaint } from '../../model/resources/dra.ts';
import { describeHolder } from '../../model/resources/gpu-node.ts';
import { WHY_DEFERRED } from '../../model/resources/hold.ts';
import type { ExplainedFinding, Explanation, ExplainedGpu, ExplainedNode } from './explanation.ts';
import { incidentSections, incidentTable } from './incident-sections.ts';
import { age, nodeLink, shortUuid, terms, type Row, type Section } from './layout.ts';
import { lemonSection } from './lemon-sections.ts';
import { gpuTable, operationTable } from './overview-sections.ts';
import { summarise } from './overview.ts';
import { waitSections } from './pod-waits.ts';

const MOST_INCIDENTS = 10;

const TITLES = {
  gpu: 'GPU',
  node: 'Node',
  pod: 'Pod',
  workload: 'Workload',
  incident: 'GpuIncident',
  resource: 'ComposableResource',
  request: 'ComposabilityRequest',
};

export function titleOf({ subject: { kind, name } }: Explanation): string {
  return kind === 'gpu' ? name : `${TITLES[kind]} ${name}`;
}

/** Of a node's or a request's GPUs, only those with a finding or a hold are shown in full. */
export function explanationSections(explanation: Explanation): Section[] {
  const { at, subject, operations, nodes, gpus, incidents, incident, keptEvidence } = explanation;
  const isGroup = subject.kind === 'node' || subject.kind === 'request';
  const shown = gpus.filter(({ reason }) => !isGroup || reason);
  const sections = [
    ...waitSections(explanation.waits ?? [], at),
    ...(incident && incidents.length === 1 ? [] : [incidentTable(incidents, at, MOST_INCIDENTS)]),
    ...(incident ? incidentSections(incident, at) : []),
    ...explanation.lemons.map((lemon) => lemonSection(lemon, at)),
    operationTable(operations, at),
    ...(isGroup ? [gpuTable(gpus.map(summarise), at)] : []),
    ...nodes.map((node) => nodeSection(node, at)),
    ...shown.flatMap((gpu) => gpuSections(incident ? { ...gpu, history: [] } : gpu, at)),
    evidenceSection('Kept from the fault', keptEvidence),
  ];
  return sections.filter(({ rows }) => rows.length > 0);
}

function findingRows(finding: ExplainedFinding, at: string): Row[] {
  const { reason, since, message, evidence, policy, nextStep } = finding;
  const inTraining = policy.holdsInTraining ? ' The training profile holds the node for it.' : '';
  return [
    ['Finding', `${reason} (${age(since, at)} ago): ${message}`],
    ['Evidence', evidence],
    [
      'Policy',
      `${policy.meaning} It counts as ${policy.health}, with the remedy ${policy.remedy} and by default the action ${policy.action}.${inTraining}`,
    ],
    ['By hand', nextStep],
  ];
}

function nodeSection({ name, cordonedBy, findings, orphans }: ExplainedNode, at: string): Section {
  return terms(`The node ${name} as a whole`, [
    ['Cordoned', cordonedBy && `by ${cordonedBy}`],
    ['Orphans', orphans.join(', ')],
    ...findings.flatMap((finding) => findingRows(finding, at)),
  ]);
}

function gpuSections(gpu: ExplainedGpu, at: string): Section[] {
  const name = shortUuid(gpu.uuid);
  const timeline = gpu.history.map((entry) => [entry.at, entry.event, entry.message]).reverse();
  return [
    terms(`${name}: ${headline(gpu)}`, stateRows(gpu)),
    terms(`Holds on ${name}`, holdRows(gpu, at)),
    terms(
      `Findings on ${name}`,
      gpu.findings.flatMap((finding) => findingRows(finding, at)),
    ),
    { title: `Timeline of ${name}`, header: ['At', 'Event', 'What happened'], rows: timeline },
    evidenceSection(`Kept from the last incident of ${name}`, gpu.evidence?.at(-1)),
  ];
}

function evidenceSection(title: string, evidence: Evidence | undefined): Section {
  return terms(title, [
    ['Began', evidence?.since],
    ...Object.entries(evidence?.readings ?? {}),
    ...(evidence?.kernelLines ?? []).map((line): Row => ['Kernel', line]),
    ['Bug report', evidence?.bugReport?.path ?? evidence?.bugReport?.problem],
  ]);
}

function headline({ health, holds, retiredAt }: ExplainedGpu): string {
  if (retiredAt) return `retired since ${retiredAt}`;
  return `${health}, and ${holds.length > 0 ? 'out of service' : 'in service'}`;
}

function stateRows(gpu: ExplainedGpu): Row[] {
  const {
    uuid,
    node,
    model,
    pciAddress,
    devices,
    isolation,
    pods,
    evicted = [],
    holders,
    checks = [],
  } = gpu;
  return [
    ['UUID', uuid],
    ['Node', nodeLink(node)],
    ['Model', model],
    ['Serial', gpu.serial],
    ['Place', [pciAddress, ...devices.map(({ device }) => device)].filter(Boolean).join(', ')],
    [
      'Isolation',
      isolation?.cause && `A hold cordons the node, since ${CORDON_CAUSES[isolation.cause]}.`,
    ],
    ['Profile', gpu.profile && 'Under the training profile, a hold keeps new work off the node.'],
    ['Pods', pods.join(', ')],
    ['Processes', holders.map((holder) => describeHolder(holder)).join(', ')],
    ...evicted.map(({ pod, at, reason }): Row => ['Evicted', `${pod} at ${at}, for ${reason}`]),
    ...checks.map(({ name, result, endedAt, message }): Row => [
      'Check',
      `${name}: ${result} at ${endedAt} (${message})`,
    ]),
    ['Driver taints', gpu.driverTaints?.map(describeTaint).join(', ')],
    ['Past faults', gpu.faultTimes.join(', ')],
  ];
}

function holdRows({ holds, deferred, rules }: ExplainedGpu, at: string): Row[] {
  return [
    ...holds.flatMap(({ action, reason, since, message, releasedBy }): Row[] => [
      ['Hold', `${action} for ${reason} (${age(since, at)} ago): ${message}`],
      ['Released by', releasedBy],
    ]),
    ...deferred.map(({ action, reason, cause }): Row => [
      'Deferred',
      `Would ${action} for ${reason}, but ${WHY_DEFERRED[cause]}.`,
    ]),
    ...rules.map(({ name, device, taint }): Row => ['Rule', `${taint} on ${device} (${name})`]),
  ];
}
