import { hash } from 'node:crypto';
import { gpuName } from '../../model/gpu-uuid.ts';
import type { IncidentSpec } from '../../model/resources/incident.ts';
import { faultKeyOf } from './faults.ts';

/**
 * Such as `20260601-120000-gpu-0a1b2c3d-5f2c`. Whichever controller sees the fault gives it the same
 * name, so it cannot be stored twice. A list comes oldest first.
 */
export function incidentName(incident: IncidentSpec): string {
  const { startedAt, uuid, node } = incident;
  const time = startedAt.slice(0, 19).replace(/[-:]/g, '').replace('T', '-');
  const subject = uuid ? gpuName(uuid).slice(0, 12) : node.slice(0, 40).replace(/[.-]+$/, '');
  const digest = hash('sha256', `${faultKeyOf(incident)} ${startedAt}`);
  return `${time}-${subject}-${digest.slice(0, 6)}`;
}
