import type { SmiRow } from '../vendors/nvidia/smi/row.ts';
import { observe, type Observation } from '../model/finding.ts';

export const LICENCE_FIELD = 'vgpu.license_status';

/** Only a vGPU needs one. Others read N/A, or have no such line. */
export function checkLicence(row: SmiRow): Observation[] {
  const status = row.text(LICENCE_FIELD) ?? '';
  if (!/^unlicensed/i.test(status)) return [];
  const message = 'The vGPU has no licence, and the driver slows it down';
  return [observe('licence', 'VgpuUnlicensed', message, `${LICENCE_FIELD}: ${status}`)];
}
