// Some values have no `--query-gpu` field, and show only in `nvidia-smi -q`, which is slower.
import type { ReportedGpu } from '../../../model/resources/gpu-node.ts';
import type { DriverSettings } from '../../gpu-vendor.ts';
import type { Topic } from '../readings/topic.ts';
import { LICENCE_FIELD } from '../readings/topics.ts';
import { QueryText } from '../saved/query-text.ts';
import { SmiRow } from './row.ts';
import type { NvidiaSmi } from './run.ts';

/** The whole report is the slowest call there is, so the others show only some sections. */
const REPORTS_PER_WHOLE = 5;

interface Kept {
  uuid?: string;
  values?: SmiRow;
  /** Absent when they have to be read again. */
  readAt?: number;
  /** A report that began before this is about the GPU as it was. */
  validFrom?: number;
}

/** Keeps those values from one report to the next, and adds them to each GPU's row. */
export class SmiDetails {
  readonly #smi: NvidiaSmi;
  readonly #settings: DriverSettings;
  readonly #fields: string[];
  readonly #sections: string[];
  readonly #fieldsOfNoSection: string[];
  /** By PCI address. */
  readonly #kept = new Map<string, Kept>();
  #reports = 0;

  constructor(smi: NvidiaSmi, settings: DriverSettings, topics: Topic<unknown>[]) {
    this.#smi = smi;
    this.#settings = settings;
    this.#fields = topics.flatMap(({ report = [] }) => report);
    this.#sections = topics.flatMap(({ section }) => section ?? []);
    this.#fieldsOfNoSection = topics.flatMap(({ section, report = [] }) => (section ? [] : report));
  }

  /** What an earlier agent found in them stands until they have been read again. */
  restore({ pciAddress, uuid, findings }: ReportedGpu): void {
    const known = findings
      .map(({ evidence = '' }) => evidence.split(': '))
      .filter(([field = '']) => this.#fields.includes(field));
    const values = new SmiRow(
      known.map(([field = '']) => field),
      known.map(([, cell = '']) => cell),
    );
    this.#kept.set(pciAddress, { uuid, values });
  }

  expire(pciAddress?: string): void {
    const validFrom = performance.now();
    for (const address of pciAddress ? [pciAddress] : this.#kept.keys())
      this.#kept.set(address, { ...this.#kept.get(address), readAt: undefined, validFrom });
  }

  isDue(rows: SmiRow[], now: number): boolean {
    const { linkCheckInterval } = this.#settings;
    return rows.some((row) => now - (this.#keptFor(row).readAt ?? -Infinity) >= linkCheckInterval);
  }

  async read(rows: SmiRow[], readAt: number): Promise<void> {
    const isWhole =
      this.#reports++ % REPORTS_PER_WHOLE === 0 ||
      rows.some((row) => needsWholeReport(this.#keptFor(row)));
    const reported = await this.#report(isWhole ? [] : ['-d', this.#sections.join()]);
    for (const row of rows) {
      const { pciAddress = '', uuid } = row;
      const { values, validFrom = 0 } = this.#keptFor(row);
      if (readAt < validFrom) continue;
      const fresh = reported.get(pciAddress);
      if (values && !isWhole) fresh?.absorb(only(this.#fieldsOfNoSection, values));
      this.#kept.set(pciAddress, { uuid, values: fresh ?? values, readAt });
    }
  }

  addTo(row: SmiRow): void {
    const { values } = this.#keptFor(row);
    if (values) row.absorb(values);
  }

  /** Nothing of a predecessor at the same address. */
  #keptFor({ pciAddress = '', uuid }: SmiRow): Kept {
    const kept = this.#kept.get(pciAddress) ?? {};
    return uuid && kept.uuid && uuid !== kept.uuid ? {} : kept;
  }

  async #report(selection: string[]): Promise<Map<string, SmiRow>> {
    const run = await this.#smi.run(['-q', ...selection], this.#settings.probeTimeout);
    const rows = new Map<string, SmiRow>();
    const addRow = (row: SmiRow) => {
      if (row.pciAddress) rows.set(row.pciAddress, only(this.#fields, row));
    };
    const reader = new QueryText({ addRow, addToNode() {}, problem() {} });
    for (const line of run.outcome === 'exited' ? run.output.split('\n') : [])
      reader.read(line.trim());
    reader.end();
    return rows;
  }
}

/** At first, after a change, and always on a vGPU, whose licence `-d` cannot select. */
function needsWholeReport({ values, readAt }: Kept): boolean {
  return !values || readAt === undefined || Boolean(values.text(LICENCE_FIELD));
}

function only(wanted: string[], row: SmiRow): SmiRow {
  const fields = wanted.filter((field) => row.has(field));
  return new SmiRow(
    fields,
    fields.map((field) => row.text(field) ?? ''),
  );
}
