import type { SmiRow } from '../vendors/nvidia/smi/row.ts';
import { observe, type Observation } from '../model/finding.ts';

export const CORRUPT_INFOROM = observe(
  'inforom',
  'InforomCorrupt',
  "nvidia-smi says that the GPU's infoROM is corrupt",
);

export function checkInforom(row: SmiRow): Observation[] {
  return /^invalid$/i.test(row.text('inforom.checksum_validation') ?? '') ? [CORRUPT_INFOROM] : [];
}
