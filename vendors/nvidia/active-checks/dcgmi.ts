import { listSome } from '../../../model/text.ts';
import { causeOf, type Cause } from './dcgmi-errors.ts';
import { diagnosticsInJson } from './dcgmi-json.ts';
import { hasFailed, type Diagnostic, type Test, type Warning } from './dcgmi-results.ts';
import { diagnosticsInTables } from './dcgmi-table.ts';
import { error, fail, pass, type Outcome } from '../../../model/active-check-outcome.ts';
import type { Parser } from './parser.ts';

export { DIAGNOSTIC_KEY } from './dcgmi-json.ts';

/** Failures that hold no GPU, and are no pass either. */
const HEADINGS: [Cause, string][] = [
  ['configuration', 'Configuration, not hardware'],
  ['notRun', 'A test could not run'],
  ['harmlessXid', 'A test met an Xid that needs no repair'],
];

const JOINT = /(?<=\. ?), *(?=[A-Z])|, *(?=GPU \d+ ?[A-Z])/;

/** One thing that a test says against a GPU, or against none in particular. */
interface Complaint {
  test: Test;
  gpu?: string;
  warning?: Warning;
}

/** The exit code says too little: it is the same for a bad GPU and for persistence mode being off. */
export const parseDcgmi: Parser = ({ exitCode, output }) => {
  const outcome = judgeDiagnostic(output);
  return outcome?.result === 'pass' && exitCode !== 0 ? undefined : outcome;
};

/** Reads `dcgmi diag` of DCGM 2 to 4, as JSON or as a table, with other lines around it or without. */
export function judgeDiagnostic(output: string): Outcome | undefined {
  return judgeDiagnostics([...diagnosticsInJson(output), ...diagnosticsInTables(output)]);
}

/** A run that is cut short gives a verdict only if it shows a fault. */
export function judgeDiagnostics(runs: Diagnostic[]): Outcome | undefined {
  const tests = runs.flatMap((run) => run.tests);
  const failures = tests
    .flatMap(failuresOf)
    .map((failure) => ({ ...failure, cause: causeOf(failure.test, failure.warning) }));
  const describeAll = (cause: Cause) =>
    listSome(failures.filter((failure) => failure.cause === cause).map(describe));

  if (failures.some(({ cause }) => cause === 'hardware')) return fail(describeAll('hardware'));
  if (runs.length === 0 || runs.some(({ isCut }) => isCut)) return undefined;
  const runtimeError = runs.find((run) => run.runtimeError)?.runtimeError;
  if (runtimeError) return error(`dcgmi could not run: ${runtimeError}`);
  if (failures.length === 0) return judgeWithoutFailures(tests);
  const parts = HEADINGS.filter(([kind]) => failures.some(({ cause }) => cause === kind));
  return error(parts.map(([cause, heading]) => `${heading}: ${describeAll(cause)}`).join('; '));
}

function judgeWithoutFailures(tests: Test[]): Outcome {
  const results = tests.flatMap((test) => test.results.map((result) => ({ ...result, test })));
  const unknown = results.find(({ status }) => !/^(pass|warn|skip|not run)$/.test(status));
  if (unknown) return error(`${unknown.test.name} has the status "${unknown.status}"`);
  const passed = results.filter(({ status }) => status === 'pass');
  const warned = results
    .filter(({ status }) => status === 'warn')
    .map(({ test, gpu, warnings }) =>
      describe({ test, gpu, warning: warnings[0] ?? test.warnings[0] }),
    );
  if (passed.length + warned.length === 0) return error('dcgmi ran no test');
  const warnings = warned.length > 0 ? `; warnings: ${listSome(warned)}` : '';
  return pass(`${passed.length} results passed${warnings}`);
}

/** Each warning is judged alone, so that one of configuration hides no fault beside it. */
function failuresOf(test: Test): Complaint[] {
  const failed = test.results.filter(hasFailed);
  if (failed.length === 0) return [];
  const ofGpus = failed.flatMap(({ gpu, warnings }): Complaint[] => {
    const isUnexplained = warnings.length + test.warnings.length === 0;
    return isUnexplained ? [{ test, gpu }] : warnings.map((warning) => ({ test, gpu, warning }));
  });
  return [...ofGpus, ...test.warnings.map((warning) => ({ test, warning }))].flatMap(splitJoined);
}

/** DCGM 2 has room for one message a GPU, and joins its errors with commas. */
function splitJoined(complaint: Complaint): Complaint[] {
  const { warning } = complaint;
  if (!warning || warning.id) return [complaint];
  return warning.text.split(JOINT).map((text) => ({ ...complaint, warning: { ...warning, text } }));
}

function describe({ test, gpu, warning }: Complaint): string {
  const place = gpu === undefined ? '' : ` on DCGM's GPU ${gpu}`;
  return `${test.name}${place}${warning?.text ? ` (${warning.text})` : ''}`;
}
