// What an incident says after one more look at its node: pure functions.
import { healthOf, type Finding } from '../../model/finding.ts';
import { ACTIONS, isBroken, REMEDIES, worstOf, type Remedy } from '../../model/health.ts';
import { LIMITS } from '../../model/limits.ts';
import { HOLD_ONLY_REASONS, POLICY_TABLE, type Reason } from '../../model/reasons.ts';
import type { IncidentSpec } from '../../model/resources/incident.ts';
import { plainLine } from '../../model/text.ts';
import { isoTime } from '../../model/time.ts';
import { endOf } from './end.ts';
import type { RecordFacts } from './facts.ts';
import type { Effect, Fault } from './faults.ts';
import { interventionsIn } from './interventions.ts';
import { podsHit } from './pods.ts';
import { stepsOf } from './steps.ts';
import { strandedTimes } from './stranded.ts';

type Recorded = IncidentSpec['findings'][number];

const NO_FAULT: Fault = { findings: [], effects: [] };

export function isProvisional(fault: Fault | undefined): boolean {
  return fault?.findings.some(({ provisional }) => provisional) ?? false;
}

/** A hold can outlast its finding, as over a reboot, and then stands for it. */
function findingsOf({ findings, effects }: Fault): Recorded[] {
  const holds = effects
    .flatMap(({ holds }) => holds)
    .filter(({ reason }) => reason === 'RepeatOffender' || !(reason in HOLD_ONLY_REASONS));
  return [
    ...findings.map(({ reason, xid, message, since }) => ({ reason, xid, message, since })),
    ...holds
      .filter((hold) => findings.every(({ reason }) => reason !== hold.reason))
      .map(({ reason, message, since }) => ({ reason, message, since })),
  ];
}

export function openIncident(fault: Fault, facts: RecordFacts): IncidentSpec | undefined {
  const findings = findingsOf(fault);
  const [first] = findings;
  if (!first) return undefined;
  const start = Math.min(...findings.map(({ since }) => Date.parse(since)));
  const empty: IncidentSpec = {
    ...{ node: facts.name, uuid: fault.uuid, startedAt: isoTime(start), remedy: 'None' },
    ...headline(first),
    ...{ findings: [], kernelLines: [], steps: [], outages: [], pods: [], interventions: [] },
  };
  return nextIncident(empty, fault, facts);
}

/** `fault` is absent if nothing shows it now. */
export function nextIncident(
  known: IncidentSpec,
  fault: Fault | undefined,
  facts: RecordFacts,
): IncidentSpec {
  const current = fault ?? NO_FAULT;
  const findings = mergeFindings(known.findings, current);
  const incident: IncidentSpec = {
    ...known,
    ...identity(known, facts),
    ...headline(causeOf(known, findings)),
    ...actions(known, current, facts),
    ...evidence(known, current.findings, facts),
    findings,
    outages: outages(known, fault, facts),
    stranded: strandedTimes(known, current, facts),
  };
  incident.steps = stepsOf(known, incident, fault, facts);
  incident.interventions = interventionsIn(known, incident, current, facts);
  Object.assign(incident, podsHit(known, incident, current, facts));

  const end = fault ? undefined : endOf(known, incident, facts);
  if (!end) return incident;
  const ended = incident.outages.map((outage) => ({
    ...outage,
    until: outage.until ?? end.endedAt,
  }));
  return { ...incident, ...end, outages: ended };
}

/** A provisional finding takes the meaning that it ends up with. */
function mergeFindings(known: Recorded[], fault: Fault): Recorded[] {
  const merged = [...known];
  const current = findingsOf(fault);
  for (const finding of current) {
    const isSame = ({ reason, xid }: Recorded) =>
      reason === finding.reason && (finding.xid === undefined || xid === finding.xid);
    if (merged.some(isSame)) continue;
    const isReread = (old: Recorded) =>
      old.xid !== undefined &&
      old.xid === finding.xid &&
      old.since === finding.since &&
      !current.some(({ reason, xid }) => reason === old.reason && xid === old.xid);
    const place = fault.uuid ? merged.findIndex(isReread) : -1;
    merged[place < 0 ? merged.length : place] = finding;
  }
  return merged.slice(0, LIMITS.incidentFindings);
}

function rowOf({ reason }: Pick<Recorded, 'reason'>) {
  return POLICY_TABLE[reason as Reason];
}

/** A node's incident is for one cause. A GPU's is named after the worst that happened to it. */
function causeOf(known: IncidentSpec, findings: Recorded[]): Recorded {
  const rank = (finding: Recorded) => {
    if (!known.uuid || !(finding.reason in POLICY_TABLE)) return 0;
    const { health, faultClass } = rowOf(finding);
    return [faultClass === 'Hardware', isBroken(health), health === 'Lost'].filter(Boolean).length;
  };
  const fallback = { ...known, since: known.startedAt };
  return findings.toSorted((a, b) => rank(b) - rank(a))[0] ?? fallback;
}

function headline({ reason, xid, message }: Recorded) {
  const { health, faultClass } = rowOf({ reason });
  return { reason, xid, message, health, faultClass };
}

function identity(known: IncidentSpec, { name, gpus, gpuNode }: RecordFacts) {
  const own = gpus.find(({ status }) => status.uuid === known.uuid)?.status;
  return {
    node: name,
    serial: known.serial ?? own?.serial,
    model: known.model ?? (known.uuid ? own : gpus[0]?.status)?.model,
    pciAddress: known.pciAddress ?? own?.pciAddress,
    bootId: gpuNode?.status?.bootId ?? known.bootId,
  };
}

function actions(known: IncidentSpec, fault: Fault, { mayReset }: RecordFacts) {
  const holds = fault.effects.flatMap(({ holds }) => holds);
  const deferred = fault.effects.flatMap(({ deferred }) => deferred);
  const taken = [known, ...holds].flatMap(({ action }) => action ?? []);
  const own = fault.effects.find(({ gpu }) => gpu.status.uuid === known.uuid);
  const remedies = [
    ...holds.map(({ remedy }) => remedy),
    ...fault.findings.map((finding) => rowOf(finding).remedy),
    own?.gpu.status.remedy ?? 'None',
  ];
  const causes = [...new Set([...(known.deferredBy ?? []), ...deferred.map(({ cause }) => cause)])];
  const observed = isProvisional(fault) ? [] : deferred.filter(isObserved);
  const wouldHave = {
    action: worstOf(
      ACTIONS,
      [...observed, known.wouldHave].flatMap((would) => would?.action ?? []),
    ),
    reset: known.wouldHave?.reset === true || (mayReset && remedyUnderObserve(own) === 'Reset'),
  };
  return {
    remedy: worstOf(REMEDIES, [known.remedy, ...remedies]),
    action: taken.length > 0 ? worstOf(ACTIONS, taken) : undefined,
    deferredBy: causes.length > 0 ? causes : undefined,
    wouldHave: observed.length > 0 ? wouldHave : known.wouldHave,
  };
}

const isObserved = ({ cause }: Effect['deferred'][number]) => cause === 'ObserveMode';

/** An Xid that the policy has raised needs a reset, as other Xids do. */
function remedyUnderObserve(effect: Effect | undefined): Remedy {
  const observed = effect?.deferred.filter(isObserved) ?? [];
  const remedies = (effect?.gpu.status.findings ?? [])
    .filter((finding) => observed.some(({ reason }) => reason === finding.reason))
    .map((finding) => {
      const { remedy } = rowOf(finding);
      return remedy === 'None' && finding.xid !== undefined ? 'Reset' : remedy;
    });
  return worstOf(REMEDIES, remedies);
}

function evidence(known: IncidentSpec, findings: Finding[], { gpus, gpuNode }: RecordFacts) {
  const lines = findings
    .filter(({ check }) => check === 'kernel-log' || check === 'server-log')
    .toSorted((a, b) => a.since.localeCompare(b.since))
    .map(({ since, evidence, message }) => ({ since, text: plainLine(evidence ?? message, 1000) }))
    .filter(({ text }) => !known.kernelLines.some((line) => line.endsWith(text)))
    .map(({ since, text }) => `${since} ${text}`);
  const stored = gpus.find(({ status }) => status.uuid === known.uuid)?.status.evidence?.at(-1);
  const reported = gpuNode?.status?.gpus.find(({ uuid }) => uuid && uuid === known.uuid)?.evidence;
  const [taken] = [reported, stored].filter(
    (one) => one && [one.since, one.readAt ?? ''].some((time) => time >= known.startedAt),
  );
  // Evidence from after a reset or a reboot shows a GPU that has been wiped.
  const isWiped = known.steps.some(({ event }) => ['Resetting', 'Rebooted'].includes(event));
  return {
    kernelLines: [...new Set([...known.kernelLines, ...lines])].slice(0, LIMITS.evidenceLines),
    readings: isWiped ? (known.readings ?? taken?.readings) : (taken?.readings ?? known.readings),
    bugReport: known.bugReport?.path ? known.bugReport : (taken?.bugReport ?? known.bugReport),
  };
}

/** While nothing is known of a GPU, it stays out. */
function outages(known: IncidentSpec, fault: Fault | undefined, facts: RecordFacts) {
  const now = isoTime(facts.now);
  const isOut = (uuid: string) => fault?.effects.some(({ gpu }) => gpu.status.uuid === uuid);
  const earlier = known.outages.map((outage) => {
    if (outage.until || isOut(outage.uuid)) return outage;
    const status = facts.gpus.find((gpu) => gpu.status.uuid === outage.uuid)?.status;
    const isBack = fault && status && healthOf(status.findings) !== 'Unknown';
    return { ...outage, until: status?.retiredAt ?? (isBack ? now : undefined) };
  });
  const begun = (fault?.effects ?? [])
    .filter(({ gpu }) => !earlier.some(({ uuid, until }) => uuid === gpu.status.uuid && !until))
    .map(({ gpu: { status }, holds, deferred }) => {
      const { uuid, model } = status;
      const [heldSince] = [...holds, ...deferred].map(({ since }) => since).sort();
      const isFirst = known.outages.every((outage) => outage.uuid !== uuid);
      const since = uuid === known.uuid ? known.startedAt : heldSince;
      return { uuid, model, since: (isFirst && since) || now };
    });
  return [...earlier, ...begun].slice(0, LIMITS.incidentOutages);
}
