// What may leave the company. Each field is picked by name, so that a new one stays inside.
import type { Incident } from '../../model/incidents.ts';
import { isKnown } from '../../model/open-enum.ts';
import { REASONS } from '../../model/reasons.ts';
import { WORKLOAD_REASONS } from '../../model/reasons/workloads.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';

export interface GpuRecord {
  uuid: string;
  status: GpuStatus | undefined;
  /** Newest first. */
  incidents: Incident[];
  /** What could not be read. */
  gaps: string[];
}

export type VendorRecord = ReturnType<typeof forVendor>;

/** Their messages are about pods, or come from the site's own scripts. */
const PRIVATE_REASONS = [
  ...Object.keys(WORKLOAD_REASONS),
  ...['HardwareCheckFailed', 'WorkloadCheckFailed', 'CustomCheckError', 'AllocationsUnreadable'],
];
/** Any other step may quote a pod, a budget or a person, and keeps only its time and its event. */
const HARDWARE_EVENTS = [
  ...REASONS.filter((reason) => !PRIVATE_REASONS.includes(reason)),
  ...['Resetting', 'ResetFailed', 'RetestFailed', 'CheckPassed', 'CheckFailed', 'DriverTaint'],
  ...['Deferred', 'Released', 'Undrained', 'Retired'],
];

/** `namespace/name`, but no path, unit or fraction; and what is called a pod or a claim. */
const OBJECT_NAME =
  /(?<![\w/.-])[a-z][a-z0-9-]+\/[a-z0-9][a-z0-9.-]*[a-z0-9](?![\w/])|(?<=\b(?:pod|claim) )[\w/.-]*[\w/]/g;
const NO_NAME = '[name left out]';

/** The message as far as the vendor may read it. */
function publicMessage(event: string, message: string): string | undefined {
  // "ForceEvict for FatalXid", without the finding's message or the person's reason.
  if (event === 'Held') return /^\w+ for \w+/.exec(message)?.[0];
  return isKnown(HARDWARE_EVENTS, event) ? message.replace(OBJECT_NAME, NO_NAME) : undefined;
}

const publicStep = ({ at, event, message }: Incident['steps'][number]) => ({
  ...{ at, event },
  message: publicMessage(event, message),
});

const publicFinding = ({ reason, xid, since, message }: Incident['findings'][number]) => ({
  ...{ reason, xid, since },
  message: publicMessage(reason, message),
});

function publicIncident(incident: Incident) {
  const { name, node, pciAddress, reason, xid, health, faultClass, remedy, action } = incident;
  const { startedAt, endedAt, outcome, kernelLines, readings, bugReport } = incident;
  return {
    ...{ name, node, pciAddress, isOfWholeNode: !incident.uuid },
    ...{ reason, xid, message: publicMessage(reason, incident.message) },
    ...{ health, faultClass, remedy, action, startedAt, endedAt, outcome },
    findings: incident.findings.map(publicFinding),
    steps: incident.steps.map(publicStep),
    interventions: incident.interventions.map(({ at, action }) => ({ at, action })),
    podsHit: incident.pods.length,
    ...{ kernelLines, readings, bugReport },
  };
}

export function forVendor({ uuid, status, incidents, gaps }: GpuRecord) {
  const own = incidents.filter((incident) => incident.uuid === uuid);
  const outages = incidents.flatMap(({ outages }) => outages).filter((gpu) => gpu.uuid === uuid);
  const newestFirst = [...(status ? [status] : []), ...own];
  const findings = status?.findings ?? [];
  return {
    identity: {
      uuid,
      serial: newestFirst.find(({ serial }) => serial)?.serial,
      model: [...newestFirst, ...outages].find(({ model }) => model)?.model,
      node: (status ?? incidents[0])?.node,
      pciAddress: [...newestFirst, ...(status?.evidence ?? []).toReversed()].find(
        ({ pciAddress }) => pciAddress,
      )?.pciAddress,
      fabricDevice: status?.fabricDevice,
      isInCluster: status !== undefined && !status.retiredAt,
      retiredAt: status?.retiredAt,
      health: status?.health,
      remedy: status?.remedy,
    },
    incidents: incidents.map(publicIncident),
    stored: {
      findings: findings.map((finding) => ({
        ...publicFinding(finding),
        kernelLine: finding.check === 'kernel-log' ? finding.evidence : undefined,
      })),
      checks: (status?.checks ?? []).map(({ name, result, endedAt, message }) => ({
        ...{ name, result, endedAt },
        message: result === 'fail' ? publicMessage('CheckFailed', message) : undefined,
      })),
      evidence: (status?.evidence ?? []).map(
        ({ since, readAt, node, pciAddress, readings, kernelLines, bugReport }) => ({
          ...{ since, readAt, node, pciAddress, readings, kernelLines, bugReport },
        }),
      ),
      history: (status?.history ?? []).map(publicStep),
    },
    gaps,
  };
}
