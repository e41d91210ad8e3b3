import { canonicalPciAddress } from '../../../model/pci-address.ts';
import type { HostSettings } from '../../../model/settings/definitions.ts';
import { REMAP_FIELDS } from '../readings/memory.ts';
import { INFOROM_FIELD } from '../readings/topics.ts';
import { GpuListing, type ListedGpu } from './gpu-listing.ts';
import { describeRun, succeeded, type NvidiaSmi, type SmiRun } from './run.ts';
import { corruptInforomIn, lostAddressIn, saysNoDevices } from './messages.ts';
import { SmiRow } from './row.ts';

const BAD_ARGUMENT = 2;
const CSV = '--format=csv,noheader,nounits';

const IDENTITY_FIELDS = ['uuid', 'pci.bus_id', 'name'];

/** Every driver so far knows these, so they are asked for where its help cannot be read. */
export const BASIC_FIELDS = [
  ...IDENTITY_FIELDS,
  'driver_version',
  'persistence_mode',
  'pstate',
  'temperature.gpu',
  'power.draw',
  'utilization.gpu',
  'memory.used',
  'memory.total',
  'ecc.errors.corrected.volatile.total',
  'ecc.errors.uncorrected.volatile.total',
];

/** What nvidia-smi says of one PCI address. */
export type SmiAnswer =
  | { kind: 'row'; row: SmiRow }
  | { kind: 'lost' | 'omitted' | 'hung' | 'failed'; message: string }
  | { kind: 'draining' };

export function listedFields(help: string): Set<string> {
  const headings = help.split('\n').filter((line) => line.startsWith('"'));
  return new Set(headings.flatMap((line) => line.split('"').filter((_, part) => part % 2 === 1)));
}

/** Reads the answer to `nvidia-smi drain -q`. */
export function saysDraining({ output }: SmiRun): boolean {
  return /is: *draining/i.test(output);
}

export class SmiQuery {
  readonly #smi: NvidiaSmi;
  readonly #settings: HostSettings;
  readonly #wanted: string[];
  #fields: string[] | undefined;
  #driverVersion: string | undefined;

  constructor(smi: NvidiaSmi, settings: HostSettings, wanted: string[]) {
    this.#wanted = [...new Set(wanted)];
    this.#smi = smi;
    this.#settings = settings;
  }

  /** Answers for each expected address, and for any other that nvidia-smi lists. */
  async read(expected: string[], timeoutMs?: number): Promise<Map<string, SmiAnswer>> {
    const answers = new Map<string, SmiAnswer>();
    const run = await this.#query([], answers, timeoutMs);
    const sawLoss = [...answers.values()].some(({ kind }) => kind === 'lost');
    for (const address of expected.filter((address) => !answers.has(address))) {
      // One lost GPU can silence the rest, so each is asked by itself.
      const own = sawLoss ? await this.#query(['-i', address], answers, timeoutMs) : run;
      if (!answers.has(address)) answers.set(address, await this.#explainAbsence(address, own));
    }
    await this.#addRemappedRows(answers);
    return answers;
  }

  /** Only the GPUs for which it gave an answer. Nothing if it did not run to its end. */
  async readNvLinks(): Promise<ListedGpu[] | undefined> {
    return (await this.#list(['nvlink', '-s']))?.filter(({ nvlinks }) => nvlinks);
  }

  /** Nothing if it did not run to its end. */
  readLinkErrors(): Promise<ListedGpu[] | undefined> {
    return this.#list(['nvlink', '-e']);
  }

  /** Nothing if it did not run to its end. */
  readLinkTraffic(): Promise<ListedGpu[] | undefined> {
    return this.#list(['nvlink', '-gt', 'd']);
  }

  /** Nothing if it did not run to its end. */
  listWithMigDevices(): Promise<ListedGpu[] | undefined> {
    return this.#list(['-L']);
  }

  /** For when the driver may have been replaced. */
  forgetFields(): void {
    this.#fields = undefined;
  }

  async #list(args: string[]): Promise<ListedGpu[] | undefined> {
    const { outcome, output } = await this.#run(args);
    if (outcome !== 'exited') return undefined;
    const listing = new GpuListing();
    return [...new Set(output.split('\n').flatMap((line) => listing.read(line) ?? []))];
  }

  #run(args: string[], timeoutMs = this.#settings.probeTimeout): Promise<SmiRun> {
    return this.#smi.run(args, timeoutMs);
  }

  async #query(
    selection: string[],
    answers: Map<string, SmiAnswer>,
    timeoutMs?: number,
  ): Promise<SmiRun> {
    if (!this.#fields) {
      const help = await this.#run(['--help-query-gpu'], timeoutMs);
      if (help.outcome !== 'exited') return help;
      const listed = listedFields(help.output);
      // One unknown field fails the whole query. Newer drivers have `kmd_version` for `driver_version`.
      const isKnown = (field: string) =>
        listed.has(field) || (BASIC_FIELDS.includes(field) && field !== 'driver_version');
      if (listed.size > 0) this.#fields = [...IDENTITY_FIELDS, ...this.#wanted.filter(isKnown)];
    }
    const fields = this.#fields ?? BASIC_FIELDS;
    const run = await this.#run([`--query-gpu=${fields.join(',')}`, CSV, ...selection], timeoutMs);
    if (run.outcome !== 'exited') return run;
    if (run.exitCode === BAD_ARGUMENT) this.#fields = undefined;

    for (const line of run.output.split('\n')) {
      const address = lostAddressIn(line);
      if (address) answers.set(address, { kind: 'lost', message: line });
    }
    const corrupt = run.output.split('\n').flatMap((line) => corruptInforomIn(line) ?? []);
    for (const row of rowsOf(run, fields)) {
      if (corrupt.includes(row.pciAddress ?? ''))
        row.absorb(new SmiRow([INFOROM_FIELD], ['invalid']));
      if (row.pciAddress) answers.set(row.pciAddress, { kind: 'row', row });
      this.#noteDriverVersion(row.text('kmd_version') ?? row.text('driver_version'));
    }
    return run;
  }

  #noteDriverVersion(version: string | undefined): void {
    if (!version || version.startsWith('[')) return;
    if (this.#driverVersion && version !== this.#driverVersion) this.#fields = undefined;
    this.#driverVersion = version;
  }

  async #explainAbsence(address: string, run: SmiRun): Promise<SmiAnswer> {
    if (run.outcome === 'hung') return { kind: 'hung', message: run.output };
    const saidNone = saysNoDevices(run.output);
    // Output that cannot be read shows that we are blind, not that the GPU is absent.
    const listedOthers = succeeded(run) && listsLegibly(run) && !mentions(run, address);
    if (!saidNone && !listedOthers) return { kind: 'failed', message: describeRun(run) };
    const drainState = await this.#run(['drain', '-p', address, '-q']);
    if (drainState.outcome === 'hung') return { kind: 'hung', message: drainState.output };
    if (saysDraining(drainState)) return { kind: 'draining' };
    return {
      kind: 'omitted',
      message: saidNone ? 'No devices were found' : 'Other GPUs are listed',
    };
  }

  // Older drivers report remapping only through a query of its own.
  async #addRemappedRows(answers: Map<string, SmiAnswer>): Promise<void> {
    const rows = [...answers.values()].flatMap((answer) =>
      answer.kind === 'row' ? [answer.row] : [],
    );
    if (rows.every((row) => row.has('remapped_rows.pending'))) return;
    const fields = ['gpu_uuid', ...REMAP_FIELDS];
    const run = await this.#run([`--query-remapped-rows=${fields.join(',')}`, CSV]);
    for (const extra of rowsOf(run, fields)) {
      rows.find(({ uuid }) => uuid && uuid === extra.uuid)?.absorb(extra);
    }
  }
}

/** A row whose address is garbled could be any GPU's. */
function listsLegibly({ output }: SmiRun): boolean {
  const rows = output
    .split('\n')
    .map((line) => line.split(',', BASIC_FIELDS.length))
    .filter((cells) => cells[0]?.startsWith('GPU-') || cells.length >= BASIC_FIELDS.length / 2);
  return rows.length > 0 && rows.every(([, address = '']) => canonicalPciAddress(address));
}

function mentions({ output }: SmiRun, address: string): boolean {
  return output.toLowerCase().includes(address);
}

// Cells are matched by position, since a header may use another name than the one asked for.
function rowsOf({ output }: SmiRun, fields: string[]): SmiRow[] {
  return output
    .split('\n')
    .map((line) => line.split(',', fields.length + 1))
    .filter((cells) => cells.length === fields.length)
    .map((cells) => new SmiRow(fields, cells));
}
