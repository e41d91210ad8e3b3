import type { IncidentSpec } from '../../model/resources/incident.ts';
import { objectKey } from '../../model/resources/metadata.ts';

function union<T>(stored: T[], current: T[], keyOf: (item: T) => string): T[] {
  return [...new Map([...stored, ...current].map((item) => [keyOf(item), item])).values()];
}

/**
 * The same fault is stored already: the reply to a write was lost, or the fault has come back into
 * sight, as with its Node. Nothing that is stored is lost.
 */
export function rejoin(stored: IncidentSpec, current: IncidentSpec): IncidentSpec {
  const whole = (item: object) =>
    JSON.stringify(
      Object.entries(item)
        .filter(([, v]) => v)
        .sort(),
    );
  const pods = current.pods.map((pod) => {
    const earlier = stored.pods.find((other) => objectKey(other) === objectKey(pod));
    return { ...earlier, ...pod, owners: pod.owners ?? earlier?.owners };
  });
  const isNotIn = (all: { namespace: string; name: string }[]) => (pod: IncidentSpec['pods'][0]) =>
    all.every((other) => objectKey(other) !== objectKey(pod));
  const timeKey = ({ uuid, since }: IncidentSpec['outages'][0]) => `${uuid}/${since}`;
  const stranded = union(stored.stranded ?? [], current.stranded ?? [], timeKey);
  return {
    ...current,
    serial: current.serial ?? stored.serial,
    action: current.action ?? stored.action,
    wouldHave: current.wouldHave ?? stored.wouldHave,
    readings: stored.readings ?? current.readings,
    bugReport: current.bugReport ?? stored.bugReport,
    findings: union(stored.findings, current.findings, ({ reason, xid }) => `${reason}/${xid}`),
    kernelLines: union(stored.kernelLines, current.kernelLines, String),
    steps: union(stored.steps, current.steps, whole).sort((a, b) => a.at.localeCompare(b.at)),
    outages: union(stored.outages, current.outages, timeKey),
    stranded: stranded.length > 0 ? stranded : undefined,
    pods: [...stored.pods.filter(isNotIn(pods)), ...pods],
    interventions: union(stored.interventions, current.interventions, whole),
  };
}
