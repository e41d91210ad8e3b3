// Some values have no `--query-gpu` field, and show only in `nvidia-smi -q`, which is slower.
import type { NvidiaSmi } from './run.ts';
import { SmiRow } from './row.ts';
import type { Observation } from '../../../model/finding.ts';
import { LICENCE_FIELD } from '../../../checks/licence.ts';
import { QueryText } from '../saved/query-text.ts';

export const DETAIL_FIELDS = [
  'ecc.channel_repair_pending',
  'ecc.tpc_repair_pending',
  'ecc.unrepairable_memory',
  'temperature.gpu.max_operating',
  'temperature.memory.max_operating',
  LICENCE_FIELD,
];

/** By PCI address. `-d` cannot select the licence, so that takes the whole report. */
export async function readDetails(
  smi: NvidiaSmi,
  { withLicence, timeoutMs }: { withLicence: boolean; timeoutMs: number },
): Promise<Map<string, SmiRow>> {
  const run = await smi.run(withLicence ? ['-q'] : ['-q', '-d', 'ECC,TEMPERATURE'], timeoutMs);
  const rows = new Map<string, SmiRow>();
  const addRow = (row: SmiRow) => {
    const fields = DETAIL_FIELDS.filter((field) => row.has(field));
    const cells = fields.map((field) => row.text(field) ?? '');
    if (row.pciAddress) rows.set(row.pciAddress, new SmiRow(fields, cells));
  };
  const reader = new QueryText({ evidence: { addRow, addToNode() {} }, problem() {} });
  for (const line of run.outcome === 'exited' ? run.output.split('\n') : [])
    reader.read(line.trim());
  reader.end();
  return rows;
}

/** What an earlier agent found in them stands until they have been read again. */
export function detailsBehind(findings: Observation[]): SmiRow | undefined {
  const known = findings
    .map(({ evidence = '' }) => evidence.split(': '))
    .filter(([field = '']) => DETAIL_FIELDS.includes(field));
  if (known.length === 0) return undefined;
  return new SmiRow(
    known.map(([field = '']) => field),
    known.map(([, cell = '']) => cell),
  );
}
