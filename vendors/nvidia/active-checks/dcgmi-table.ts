import {
  hasFailed,
  withSummary,
  type Diagnostic,
  type Result,
  type Test,
  type Warning,
} from './dcgmi-results.ts';

const HEADER = /^\|\s*Diagnostic\s*\|\s*Result\s*\|$/;
const SECTION = /^[|+]-+\s+([a-z][a-z ]{0,30}[a-z])\s+-+\+-+[|+]$/i;
const KNOWN_SECTION = /^(Metadata|Deployment|Integration|Hardware|Stress|Performance)$/;
const FOOTER = /^\+-+\+-+\+$/;
const RULE = /^[|+][-=+|]+$/;
const NOTE = /^(Warning|Error|Info)\b/;
const GPU_ID = /\bGPU ?(\d+)/;
/** DCGM 2 and 3: `Pass - All`, `Fail - GPUs: 0, 2`. */
const GROUP_STATUS = /^(pass|fail|warn|skip) - (?:all|GPUs?: ([\d, ]+))$/i;
/** DCGM 4: `GPU0: Pass`, below a row that sums the test up. */
const ENTITY_STATUS = /^[a-z]+ ?(\d+): (pass|fail|warn|skip|not run)$/i;
/** A message is cut after this many characters, even in mid-word. */
const WRAP_WIDTH = 45;

/** The rows of one test. */
interface Rows {
  category: string;
  name: string;
  /** A status that stands alone in the first row. */
  summary?: string;
  results: Result[];
  notes: { label: string; text: string }[];
}

/** Takes in one table, as `dcgmi diag` prints it without `-j`. */
export class DcgmiTable {
  readonly #hasHeader: boolean;
  readonly #tests: Rows[] = [];
  #category = '';
  #note: { text: string } | undefined;
  #hasFooter = false;

  /** A section's heading starts one too, since people paste only the part that failed. */
  static startingAt(line: string): DcgmiTable | undefined {
    const section = SECTION.exec(line)?.[1] ?? '';
    if (!HEADER.test(line) && !KNOWN_SECTION.test(section)) return undefined;
    return new DcgmiTable(section);
  }

  private constructor(section: string) {
    this.#hasHeader = section === '';
    this.#category = section;
  }

  /** Takes a trimmed line, and returns whether it is still this table's. */
  read(line: string): boolean {
    if (this.#hasFooter || HEADER.test(line)) return false;
    const section = SECTION.exec(line)?.[1];
    const divide = line.startsWith('|') ? line.indexOf('|', 1) : -1;
    if (section || RULE.test(line)) {
      this.#category = section ?? this.#category;
      this.#hasFooter = FOOTER.test(line);
      this.#note = undefined;
    } else if (divide > 0 && divide < line.length - 1) {
      this.#readRow(line.slice(1, divide).trim(), line.slice(divide + 1).replace(/^ |\|$/g, ''));
    } else if (this.#note && line.endsWith('|') && !line.startsWith('|')) {
      // The rest of a row whose message has a line break in it.
      this.#note.text += line.slice(0, -1).trimEnd();
    } else {
      return line === '';
    }
    return true;
  }

  get diagnostic(): Diagnostic {
    const last = this.#tests.at(-1);
    const tests = this.#tests.map((rows) =>
      rows === last && !this.#hasFooter ? cutTestOf(rows) : testOf(rows),
    );
    return { tests, isCut: !this.#hasHeader || !this.#hasFooter };
  }

  #readRow(label: string, cell: string): void {
    if (this.#category === 'Metadata') return;
    const text = cell.trimEnd().padEnd(WRAP_WIDTH);
    const result = resultIn(cell.trim());
    const test = this.#tests.at(-1);
    if (NOTE.test(label)) {
      const note = { label, text };
      this.#note = note;
      if (!label.startsWith('Info')) test?.notes.push(note);
    } else if (label !== '') {
      const status = result ? { results: [result] } : { results: [], summary: cell.trim() };
      this.#tests.push({ category: this.#category, name: label, notes: [], ...status });
      this.#note = undefined;
    } else if (result) {
      test?.results.push(result);
      this.#note = undefined;
    } else if (this.#note) {
      this.#note.text += text;
    }
  }
}

/** Every table in a tool's output, which has one for each run. */
export function diagnosticsInTables(output: string): Diagnostic[] {
  const tables: DcgmiTable[] = [];
  let open: DcgmiTable | undefined;
  for (const line of output.split('\n').map((raw) => raw.trim())) {
    if (open?.read(line)) continue;
    open = DcgmiTable.startingAt(line);
    if (open) tables.push(open);
  }
  return tables.map((table) => table.diagnostic);
}

function resultIn(cell: string): Result | undefined {
  const [, groupStatus, gpus] = GROUP_STATUS.exec(cell) ?? [];
  const [, entity, entityStatus] = ENTITY_STATUS.exec(cell) ?? [];
  const status = (groupStatus ?? entityStatus)?.toLowerCase();
  return status ? { status, gpu: gpus ?? entity, warnings: [] } : undefined;
}

/** Gives each message to the GPU that it names, so that one GPU's warning explains no other's failure. */
function testOf({ category, name, summary, results: given, notes }: Rows): Test {
  const own = given.map((result): Result => ({ ...result, warnings: [] }));
  const byGpu = new Map(
    own.flatMap((result) => (result.gpu?.match(/\d+/g) ?? []).map((id) => [id, result] as const)),
  );
  const warnings: Warning[] = [];
  for (const { label, text } of notes) {
    const [, id = ''] = GPU_ID.exec(label) ?? GPU_ID.exec(text) ?? [];
    (byGpu.get(id)?.warnings ?? warnings).push({ text: text.trim() });
  }
  const status = summary?.toLowerCase();
  const isAlone = status !== undefined && own.length === 0;
  const results = isAlone ? [{ status, warnings: [] }] : withSummary(own, status);
  return { category, name, results, warnings };
}

/** A failure whose message was cut off may be one of configuration. The first sentence tells. */
function cutTestOf(rows: Rows): Test {
  const notes = rows.notes.filter(
    (note) => note !== rows.notes.at(-1) || /\.(\s|$)/.test(note.text),
  );
  const test = testOf({ ...rows, notes });
  const isExplained = (result: Result) => result.warnings.length + test.warnings.length > 0;
  const results = test.results.filter((result) => !hasFailed(result) || isExplained(result));
  return { ...test, results };
}
