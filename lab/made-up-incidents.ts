// Made-up incidents, for tests and benchmarks of what reads them.
import { labelsOf } from '../model/resources/incident-labels.ts';
import type { IncidentSpec } from '../model/resources/incident.ts';
import { isoTime, MINUTE } from '../model/time.ts';

const MODEL = 'NVIDIA H100 80GB HBM3';

/** An Xid 95 that evicted one pod of a Job, and ended with a reset. */
export function madeUpIncident(
  { node, uuid }: { node: string; uuid: string },
  start: number,
  lastedMs = 2 * MINUTE,
): IncidentSpec {
  const [startedAt, endedAt] = [isoTime(start), isoTime(start + lastedMs)];
  const message = 'Xid 95: uncontained ECC error';
  const line = `NVRM: Xid (PCI:0000:18:00): 95, pid=4242, name=python, Uncontained: FBHUB. RST: Yes, D-RST: No`;
  const job = { apiVersion: 'batch/v1', kind: 'Job', name: 'train', uid: 'made-up-job' };
  const pod = { namespace: 'team', name: 'train-x7k2p', uid: 'made-up-pod', owners: [job] };
  return {
    ...{ node, uuid, serial: '1650000000001', model: MODEL, pciAddress: '0000:18:00.0' },
    ...{ reason: 'FatalXid', xid: 95, message, health: 'Faulty', faultClass: 'Hardware' },
    ...{ remedy: 'Reset', action: 'ForceEvict', startedAt, endedAt, outcome: 'Reset' },
    findings: [{ reason: 'FatalXid', xid: 95, message, since: startedAt }],
    kernelLines: [`${startedAt} ${line}`],
    readings: {
      serial: '1650000000001',
      vbios_version: '96.00.74.00.01',
      driver_version: '570.86.15',
      'ecc.errors.uncorrected.volatile.total': '1',
      'ecc.errors.uncorrected.aggregate.total': '1',
      'remapped_rows.uncorrectable': '1',
      'remapped_rows.pending': 'No',
    },
    steps: [
      { at: startedAt, event: 'FatalXid', message },
      { at: startedAt, event: 'Held', message: `ForceEvict for FatalXid: ${message}` },
      { at: startedAt, event: 'Evicting', message: `Evicting team/${pod.name}` },
      { at: endedAt, event: 'Resetting', message: `Reset of ${uuid} is under way` },
      { at: endedAt, event: 'Undrained', message: 'The hold for FatalXid has ended' },
    ],
    outages: [{ uuid, model: MODEL, since: startedAt, until: endedAt }],
    pods: [{ ...pod, seenAt: startedAt, leftAt: startedAt, isEvicted: true }],
    interventions: [],
  };
}

export function incidentManifest(name: string, spec: IncidentSpec) {
  const metadata = { name, labels: labelsOf(spec) };
  return { apiVersion: 'gpuwarden.dev/v1alpha1', kind: 'GpuIncident', metadata, spec };
}
