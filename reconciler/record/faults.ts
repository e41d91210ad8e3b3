// Sorts a node's findings and holds into faults, so that one cause is one incident.
import { healthOf, worstFirst, type Finding } from '../../model/finding.ts';
import { isBroken } from '../../model/health.ts';
import { unnamedGpus } from '../../model/open-findings.ts';
import type { HoldReason } from '../../model/reasons.ts';
import { isAutomatic, type Deferral, type Hold } from '../../model/resources/hold.ts';
import type { IncidentSpec } from '../../model/resources/incident.ts';
import { SYMPTOMS } from '../../model/symptoms.ts';
import { isAcknowledged } from '../policy/acknowledgement.ts';
import type { RecordFacts, StoredGpu } from './facts.ts';

/** What one fault does to one GPU. */
export interface Effect {
  gpu: StoredGpu;
  holds: Hold[];
  deferred: Deferral[];
}

export interface Fault {
  /** Absent for a fault of the node. */
  uuid?: string;
  /** The cause comes first. */
  findings: Finding[];
  effects: Effect[];
}

/** These holds follow a fault, and are none themselves. */
const LATER_HOLDS: HoldReason[] = ['NodeReboot', 'Retesting', 'Acceptance', 'SwappedOut'];
/** What the node says when one of its GPUs has failed. */
const FOLLOW_A_GPU: HoldReason[] = ['NodeRebootRequired', 'GpuCountLow', 'UnnamedGpuFault'];

const nodeKey = (node: string, reason: HoldReason | undefined) => `${node}/${reason}`;
const isOfNode = (key: string) => key.includes('/');

/** At most one incident with a key is open. */
export function faultKeyOf({ uuid, node, findings }: IncidentSpec): string {
  return uuid ?? nodeKey(node, findings[0]?.reason);
}

/** The faults that the node has now, by key. What an open incident already has stays with it. */
export function faultsOn(facts: RecordFacts, open: IncidentSpec[]): Map<string, Fault> {
  const gpus = facts.gpus.filter(({ status }) => !status.retiredAt);
  const ofNode = nodeFindings(facts, gpus);
  const keys = new FaultKeys(facts.name, gpus, ofNode, open);
  const faults = new Map<string, Fault>();
  const faultFor = (key: string) => {
    const fault = faults.get(key) ?? {
      uuid: isOfNode(key) ? undefined : key,
      findings: [],
      effects: [],
    };
    faults.set(key, fault);
    return fault;
  };

  for (const gpu of gpus) {
    const findings = gpuFindings(gpu, facts.now);
    const holds = gpu.status.holds.filter(isAutomatic);
    const deferred = gpu.status.deferred.filter(({ budget }) => budget);
    const keyOf = ({ reason }: { reason: HoldReason }) => keys.onGpu(gpu, reason);
    for (const key of new Set([...findings, ...holds, ...deferred].map(keyOf))) {
      if (!key) continue;
      const isIts = (item: { reason: HoldReason }) => keyOf(item) === key;
      const fault = faultFor(key);
      fault.findings.push(...findings.filter(isIts));
      fault.effects.push({ gpu, holds: holds.filter(isIts), deferred: deferred.filter(isIts) });
    }
  }
  for (const finding of ofNode) {
    const key = keys.onNode(finding.reason);
    // It must not keep the incident of a GPU open that a person has released.
    if (isOfNode(key) || faults.has(key)) faultFor(key).findings.push(finding);
  }
  for (const [key, fault] of faults) fault.findings = causeFirst(key, fault, facts.name);
  return faults;
}

function causeFirst(key: string, { findings, effects, uuid }: Fault, node: string): Finding[] {
  const own = effects.find(({ gpu }) => gpu.status.uuid === uuid)?.gpu.status.findings ?? [];
  const isCause = (finding: Finding) =>
    uuid
      ? finding.reason !== 'RebootRequired' && own.some(({ reason }) => reason === finding.reason)
      : nodeKey(node, finding.reason) === key;
  const sorted = worstFirst(findings.toSorted((a, b) => a.since.localeCompare(b.since)));
  return [...sorted.filter(isCause), ...sorted.filter((finding) => !isCause(finding))];
}

function isFault(finding: Finding, gpus: StoredGpu[]): boolean {
  const isActedOn = gpus.some(({ status }) =>
    [...status.holds, ...status.deferred].some(({ reason }) => reason === finding.reason),
  );
  return isActedOn || isBroken(healthOf([finding]));
}

/** One that a person has acknowledged is a new fault from when it is logged again. */
function unacknowledged(finding: Finding, gpus: StoredGpu[], now: number): Finding[] {
  const isKnown = (time: string) =>
    gpus.length > 0 && gpus.every((gpu) => isAcknowledged(time, { gpu }, now));
  const { since, lastSeen = since } = finding;
  if (isKnown(lastSeen)) return [];
  return [isKnown(since) ? { ...finding, since: lastSeen } : finding];
}

function gpuFindings(gpu: StoredGpu, now: number): Finding[] {
  return gpu.status.findings
    .filter((finding) => isFault(finding, [gpu]))
    .flatMap((finding) => unacknowledged(finding, [gpu], now));
}

function nodeFindings({ gpuNode, now }: RecordFacts, gpus: StoredGpu[]): Finding[] {
  const { findings = [], gpus: reported = [] } = gpuNode?.status ?? {};
  const statuses = gpus.map(({ status }) => status);
  const ofUnnamed = unnamedGpus(reported, statuses).flatMap((gpu) => gpu.findings);
  return [
    ...findings.filter((finding) => isFault(finding, gpus)),
    ...ofUnnamed.filter((finding) => isFault(finding, [])),
  ].flatMap((finding) => unacknowledged(finding, gpus, now));
}

/** Says which fault a reason belongs to. */
class FaultKeys {
  readonly #node: string;
  readonly #gpus: StoredGpu[];
  readonly #ofNode: Finding[];
  readonly #open: IncidentSpec[];

  constructor(node: string, gpus: StoredGpu[], ofNode: Finding[], open: IncidentSpec[]) {
    this.#node = node;
    this.#gpus = gpus;
    this.#ofNode = ofNode;
    this.#open = open;
  }

  onNode(reason: HoldReason): string {
    const known = this.#open.find((incident) => !incident.uuid && lists(incident, reason));
    if (known) return faultKeyOf(known);
    const cause = this.#causeOf(reason);
    if (cause) return this.onNode(cause);
    return (FOLLOW_A_GPU.includes(reason) && this.#failedGpu()) || nodeKey(this.#node, reason);
  }

  onGpu({ status }: StoredGpu, reason: HoldReason): string | undefined {
    const { uuid, holds, findings } = status;
    if (LATER_HOLDS.includes(reason)) return this.#beforeHold(uuid, reason);
    const isNodes =
      reason === 'NodeTestFailed' ||
      holds.some((hold) => hold.reason === reason && hold.owner === 'NodeCheck') ||
      ![...holds, ...findings].some((own) => own.reason === reason);
    if (isNodes) return this.onNode(reason);
    if (this.#open.some((incident) => incident.uuid === uuid && lists(incident, reason)))
      return uuid;
    const cause = this.#causeOf(reason);
    return cause ? this.onNode(cause) : uuid;
  }

  /** An open incident counts too, since a symptom can outlast its cause. */
  #causeOf(symptom: HoldReason): HoldReason | undefined {
    const open = this.#open.flatMap(({ uuid, findings }) => (uuid ? [] : findings));
    const causes: Partial<Record<HoldReason, HoldReason[]>> = SYMPTOMS;
    return [...this.#ofNode, ...open].find(({ reason }) => causes[reason]?.includes(symptom))
      ?.reason;
  }

  /** The driver shows its request for a reboot on every GPU, so that marks one only if it is alone. */
  #failedGpu(): string | undefined {
    const broken = this.#gpus.flatMap(({ status: { uuid, findings } }) =>
      findings.filter((finding) => isBroken(healthOf([finding]))).map((one) => ({ ...one, uuid })),
    );
    const others = broken.filter(({ reason }) => reason !== 'RebootRequired');
    const isAlone = new Set(broken.map(({ uuid }) => uuid)).size === 1;
    return worstFirst(isAlone ? broken : others)[0]?.uuid;
  }

  #beforeHold(uuid: string, reason: HoldReason): string | undefined {
    const asker = this.#gpus.find(({ status }) => status.rebootRequest?.state === 'Open');
    const cause = asker?.status.rebootRequest?.reason;
    if (reason === 'NodeReboot' && asker && cause)
      return cause === 'ResetFailed' ? asker.status.uuid : this.onGpu(asker, cause);
    const earlier = this.#open.find(({ outages }) =>
      outages.some((outage) => outage.uuid === uuid && !outage.until),
    );
    return earlier && faultKeyOf(earlier);
  }
}

function lists({ findings }: IncidentSpec, reason: HoldReason): boolean {
  return findings.some((finding) => finding.reason === reason);
}
