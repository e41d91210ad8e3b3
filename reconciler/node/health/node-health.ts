// A node's health in one word, for schedulers, and the condition that says why.
import { healthOf, type Finding } from '../../../model/finding.ts';
import { isBroken, type Health } from '../../../model/health.ts';
import {
  isOpenOnNode,
  needsAttention,
  type Decisions,
  type GpuFindings,
} from '../../../model/open-findings.ts';
import { POLICY_TABLE } from '../../../model/reasons.ts';
import { HEALTH_CONDITION, type NodeCondition } from '../../../model/resources/core.ts';
import { listSome, plainLine } from '../../../model/text.ts';

export interface NodeFindings {
  ofNode: Finding[];
  gpus: (GpuFindings & { pciAddress?: string })[];
}

export interface NodeHealth {
  health: Health;
  condition: NodeCondition;
  /** When the oldest finding of that health began. */
  since?: string;
}

interface PlacedFinding extends Finding {
  place: string;
  isAcknowledged: boolean;
}

/** Nothing for a node that has no GPU, and should have none. */
export function nodeHealthOf(findings: NodeFindings, decisions: Decisions): NodeHealth | undefined {
  const lacksGpus = findings.ofNode.some(({ reason }) => reason === 'GpuCountLow');
  if (findings.gpus.length === 0 && !lacksGpus) return undefined;

  const all = placeFindings(findings, decisions).sort(
    (a, b) => a.since.localeCompare(b.since) || a.reason.localeCompare(b.reason),
  );
  const open = all.filter(({ isAcknowledged }) => !isAcknowledged);
  const health = healthOf(open);
  const worst = open.find((finding) => healthOf([finding]) === health);
  const type = HEALTH_CONDITION;
  if (!worst) {
    const why = all[0]
      ? { reason: 'Acknowledged', message: `A person has acknowledged ${describe(all[0], all)}` }
      : { reason: 'Healthy', message: 'No fault found' };
    return { health, condition: { type, status: 'True', ...why } };
  }
  const { reason, since } = worst;
  const status = health === 'Unknown' ? 'Unknown' : 'False';
  const message = `${health}: ${describe(worst, open)}. ${POLICY_TABLE[reason].meaning}`;
  return { health, since, condition: { type, status, reason, message } };
}

/** As for the alerts, `undrain` acknowledges a fault, and not what only makes a GPU slower. */
function placeFindings({ ofNode, gpus }: NodeFindings, decisions: Decisions): PlacedFinding[] {
  const matters = (finding: Finding) => healthOf([finding]) !== 'Healthy';
  const onGpus = gpus.flatMap(({ uuid, pciAddress, findings }) =>
    findings.filter(matters).map((finding) => ({
      ...finding,
      place: uuid ?? `the GPU at ${pciAddress}`,
      isAcknowledged:
        isBroken(healthOf([finding])) &&
        decisions.isAcknowledged(finding.lastSeen ?? finding.since, uuid),
    })),
  );
  const onNode = ofNode.filter(matters).map((finding) => ({
    ...finding,
    place: 'the node',
    isAcknowledged: needsAttention(finding) && !isOpenOnNode(finding, gpus, decisions),
  }));
  return [...onGpus, ...onNode];
}

/** Without the finding's own message, which can have a new value in each reading. */
function describe({ reason }: Finding, all: PlacedFinding[]): string {
  const places = all.filter((finding) => finding.reason === reason).map(({ place }) => place);
  return plainLine(`${reason} on ${listSome([...new Set(places)].sort())}`);
}
