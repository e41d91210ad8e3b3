// The first line of an explanation: was it the hardware?
import { healthOf, worstFirst, type Finding } from '../../model/finding.ts';
import type { FleetState } from '../../model/fleet-state.ts';
import { isBroken } from '../../model/health.ts';
import type { IncidentSummary } from '../../model/incidents.ts';
import { needsAttention } from '../../model/open-findings.ts';
import type { Pending } from '../../model/pending-pod.ts';
import { HOLD_ONLY_REASONS, POLICY_TABLE, type Reason } from '../../model/reasons.ts';
import type { Gpu, GpuStatus } from '../../model/resources/gpu.ts';
import type { IncidentPod, Owner } from '../../model/resources/incident.ts';
import { MINUTE } from '../../model/time.ts';
import { fateOf, reasonText } from './incident-sections.ts';
import { shortUuid } from './layout.ts';

/** Strongest first. */
const CAUSES = ['Hardware', 'Unknown', 'NotHardware'] as const;

const OPENINGS = {
  Hardware: 'It was the hardware',
  Unknown: 'It is unknown whether it was the hardware',
  NotHardware: 'It was not the hardware',
};

/** A check that polls can find a fault this long after it has ended a pod. */
const DETECTION_MS = 2 * MINUTE;

export interface Verdict {
  cause: (typeof CAUSES)[number];
  text: string;
  /** The incident that it rests on. */
  incident?: string;
}

/** A pod as the Kubernetes API has it. */
export interface ListedPod {
  namespace: string;
  name: string;
  owners: Owner[];
  node?: string;
  createdAt: string;
  endedAt?: string;
  hasFailed?: boolean;
  /** Set while it waits for a node. */
  pending?: Pending;
}

export function verdict(cause: Verdict['cause'], why: string, incident?: string): Verdict {
  return { cause, text: `${OPENINGS[cause]}: ${why}.`, incident };
}

/** Among equals, the first. */
export function strongest(verdicts: Verdict[]): Verdict | undefined {
  return verdicts.toSorted((a, b) => CAUSES.indexOf(a.cause) - CAUSES.indexOf(b.cause))[0];
}

function faultIn(incident: IncidentSummary): string {
  const { uuid, node, startedAt } = incident;
  return `${uuid ? `${shortUuid(uuid)} on ${node}` : node} had ${reasonText(incident)} at ${startedAt}`;
}

export function ofIncident(incident: IncidentSummary): Verdict {
  const cause = incident.faultClass === 'Hardware' ? 'Hardware' : 'NotHardware';
  return verdict(cause, faultIn(incident), incident.name);
}

/** A pod that an incident lists. A fault of the server need not have harmed it. */
export function ofHitPod(pod: IncidentPod, incident: IncidentSummary): Verdict {
  const why = `${faultIn(incident)}, and pod ${pod.name} ${fateOf(pod, incident)}`;
  if (incident.faultClass !== 'Hardware')
    return verdict('NotHardware', `${why}. That comes from a workload`, incident.name);
  const isSure = incident.uuid ?? pod.isEvicted ?? pod.wouldBeEvicted;
  return verdict(isSure ? 'Hardware' : 'Unknown', why, incident.name);
}

/** An eviction with no incident: for a drain, or from before incidents were recorded. */
export function ofEviction(
  name: string,
  { uuid, node }: GpuStatus,
  { reason, at }: NonNullable<GpuStatus['evicted']>[number],
): Verdict {
  const why = `pod ${name} was evicted from ${shortUuid(uuid)} on ${node} at ${at}, for ${reason}`;
  if (reason === 'NodeReboot') return verdict('Hardware', why);
  if (reason in HOLD_ONLY_REASONS) return verdict('NotHardware', why);
  const { faultClass } = POLICY_TABLE[reason as Reason];
  return verdict(faultClass === 'Hardware' ? 'Hardware' : 'NotHardware', why);
}

function nodeFindings(node: string, { gpuNodes }: FleetState): Finding[] {
  return gpuNodes.find(({ metadata }) => metadata.name === node)?.status?.findings ?? [];
}

/** What some GPUs and their nodes show now. `what` names them. */
export function ofPresent(what: string, gpus: GpuStatus[], nodes: string[], state: FleetState) {
  const own = gpus.flatMap(({ findings }) => findings);
  const [worst] = worstFirst([...own, ...nodes.flatMap((node) => nodeFindings(node, state))]);
  const health = healthOf(worst ? [worst] : []);
  if (worst && health !== 'Healthy') {
    const why = `${what} is ${health}, with ${reasonText(worst)} since ${worst.since}`;
    if (!needsAttention(worst))
      return verdict('Unknown', `${what} cannot be checked (${worst.reason})`);
    return verdict(isBroken(health) ? 'Hardware' : 'Unknown', why);
  }
  const hold = gpus.flatMap(({ holds }) => holds).find(({ budget }) => budget === 'Hardware');
  if (hold) return verdict('Hardware', `${what} is held for ${hold.reason} since ${hold.since}`);
  const application = own.find(isOfApplication);
  const remark = application
    ? `. The driver logged ${loggedAs(application)} at ${application.lastSeen ?? application.since}, which points to an application`
    : '';
  return verdict('NotHardware', `${what} shows no fault${remark}`);
}

/** For pods that run now. What a person has acknowledged, and a fault of the server, may not touch them. */
export function ofGpusInUse(gpus: (Gpu & { status: GpuStatus })[], state: FleetState): Verdict {
  const what = 'the hardware that it has now';
  const statuses = gpus.map((gpu) => ({ ...gpu.status, findings: unacknowledged(gpu) }));
  const own = ofPresent(what, statuses, [], state);
  if (own.cause === 'Hardware') return own;
  const released = gpus.find((gpu) => isBroken(healthOf(gpu.status.findings)))?.status;
  if (released)
    return verdict(
      'Unknown',
      `a person put ${shortUuid(released.uuid)} back after an earlier fault`,
    );
  const [ofServer] = worstFirst(statuses.flatMap(({ node }) => nodeFindings(node, state)));
  return ofServer && healthOf([ofServer]) !== 'Healthy'
    ? verdict('Unknown', `its node has had ${reasonText(ofServer)} since ${ofServer.since}`)
    : own;
}

export function unacknowledged({ spec, status }: Gpu): Finding[] {
  const releasedAt = Date.parse(spec?.releasedAt ?? '');
  return (status?.findings ?? []).filter(
    (finding) =>
      !isBroken(healthOf([finding])) ||
      !(Date.parse(finding.lastSeen ?? finding.since) <= releasedAt),
  );
}

/**
 * A pod that has no GPU now, and that no incident lists. Which GPU it had is no longer known, so all
 * of its node has to have been watched and well.
 */
export function ofPastPod(
  { name, node, createdAt, endedAt, pending }: ListedPod,
  onNode: IncidentSummary[],
  state: FleetState,
  now: number,
): Verdict {
  if (pending?.obstacle) {
    const { cause, message } = pending.obstacle;
    return {
      cause: cause === 'AttachFailed' || cause === 'FabricDown' ? 'Unknown' : 'NotHardware',
      text: `Pod ${name} waits for a GPU from the fabric's pool (${cause}): ${message.replace(/\.$/, '')}.`,
    };
  }
  if (!node) return verdict('NotHardware', `pod ${name} has not been given a node`);
  const [start, end] = [Date.parse(createdAt), endedAt ? Date.parse(endedAt) : now];
  const gpus = state.gpus.filter(({ status }) => status?.node === node);
  if (!gpus.some(({ metadata }) => Date.parse(metadata.creationTimestamp) <= start))
    return verdict('Unknown', `gpuwarden did not know a GPU on ${node} when pod ${name} began`);

  const isNearEnd = (time: string) =>
    Date.parse(time) >= Math.max(start, end - DETECTION_MS) &&
    Date.parse(time) <= end + DETECTION_MS;
  const near = endedAt ? onNode.find(({ startedAt }) => isNearEnd(startedAt)) : undefined;
  if (near)
    return verdict(
      'Unknown',
      `${faultIn(near)}, near the end of pod ${name}, but the pod was not seen on it`,
    );
  const full = onNode.find(
    (one) =>
      one.hasMorePods &&
      Date.parse(one.startedAt) <= end &&
      !(Date.parse(one.endedAt ?? '') < start),
  );
  if (full)
    return verdict('Unknown', `${faultIn(full)}, and hit more pods than its incident lists`);
  const statuses = gpus.flatMap(({ status }) => status ?? []);
  const doubts = [
    ...statuses.flatMap(({ history }) => history).filter(({ at }) => isNearEnd(at)),
    ...[...statuses.flatMap(({ findings }) => findings), ...nodeFindings(node, state)]
      .filter((finding) => Date.parse(finding.since) <= end && !isBroken(healthOf([finding])))
      .map(({ reason, since }) => ({ event: reason, at: since })),
  ];
  const doubt = doubts.find(
    ({ event }) => event in POLICY_TABLE && POLICY_TABLE[event as Reason].health !== 'Healthy',
  );
  if (doubt)
    return verdict(
      'Unknown',
      `${node} had ${doubt.event} at ${doubt.at}, while pod ${name} was there`,
    );
  const application = statuses
    .flatMap(({ findings }) => findings)
    .find((finding) => isOfApplication(finding) && isNearEnd(finding.lastSeen ?? finding.since));
  const remark = application
    ? `. The driver logged ${loggedAs(application)}, which points to an application`
    : '';
  return verdict('NotHardware', `gpuwarden saw no fault that hit pod ${name} on ${node}${remark}`);
}

function isOfApplication({ reason }: Finding): boolean {
  return reason === 'ApplicationXid' || reason === 'ApplicationFault';
}

function loggedAs({ xid }: Finding): string {
  return xid === undefined ? 'a page fault' : `Xid ${xid}`;
}
