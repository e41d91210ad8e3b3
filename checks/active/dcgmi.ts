import * as z from 'zod';
import { jsonOrNothing } from '../../adapters/http.ts';
import { listSome } from '../../model/text.ts';
import { error, fail, pass, type Outcome, type Parser } from './outcome.ts';

export const DIAGNOSTIC_KEY = /"DCGM (GPU )?Diagnostic"\s*:/;

/** DCGM's error categories for configuration, libraries, CUDA calls, other software and itself. */
const SOFTWARE_CATEGORIES = [3, 4, 6, 8, 16];
/** The other Deployment tests look at how the host is set up. */
const HARDWARE_DEPLOYMENT_TESTS = /page retirement|row remap|inforom/i;

const warningSchema = z.union([
  z.string().transform((warning) => ({ warning, error_category: 0 })),
  z.object({ warning: z.string(), error_category: z.number().default(0) }),
]);

const resultSchema = z.object({
  status: z.string().transform((status) => status.toLowerCase()),
  warnings: z.preprocess((given) => [given ?? []].flat(), z.array(warningSchema)).default([]),
  entity_id: z.number().optional(),
  gpu_id: z.union([z.string(), z.number()]).optional(),
  gpu_ids: z.string().optional(),
});

const testSchema = z.object({
  name: z.string(),
  results: z.array(resultSchema).default([]),
  test_summary: resultSchema.optional(),
});

const diagnosticSchema = z.object({
  runtime_error: z.string().optional(),
  test_categories: z
    .array(z.object({ category: z.string(), tests: z.array(testSchema) }))
    .default([]),
});

const reportSchema = z.object({
  'DCGM Diagnostic': diagnosticSchema.optional(),
  'DCGM GPU Diagnostic': diagnosticSchema.optional(),
  runtime_error: z.string().optional(),
});

type Result = z.infer<typeof resultSchema> & { category: string; test: string };

/** The exit code says too little: it is the same for a bad GPU and for persistence mode being off. */
export const parseDcgmi: Parser = ({ exitCode, output }) => {
  const outcome = judgeDiagnostic(output);
  return outcome?.result === 'pass' && exitCode !== 0 ? undefined : outcome;
};

/** Reads `dcgmi diag -j` of DCGM 2 to 4, with other lines around it or without. */
export function judgeDiagnostic(output: string): Outcome | undefined {
  const text = output.slice(Math.max(output.search(/^[ \t]*\{/m), 0), output.lastIndexOf('}') + 1);
  const json = jsonOrNothing(text);
  // This stops at the first flaw, where a parse would gather them all.
  const report = z.validate(reportSchema, json) ? reportSchema.parse(json) : undefined;
  const diagnostic = report?.['DCGM Diagnostic'] ?? report?.['DCGM GPU Diagnostic'];
  if (!diagnostic) return undefined;
  const results = diagnostic.test_categories.flatMap(({ category, tests }) =>
    tests.flatMap((test) =>
      resultsOf(test).map((result) => ({ ...result, category, test: test.name })),
    ),
  );
  const having = (status: string) => results.filter((result) => result.status === status);
  const describeAll = (some: Result[]) => listSome(some.map(describe));

  const faults = having('fail').filter(isOfHardware);
  if (faults.length > 0) return fail(describeAll(faults));
  const runtimeError = diagnostic.runtime_error ?? report?.runtime_error;
  if (runtimeError) return error(`dcgmi could not run: ${runtimeError}`);
  if (having('fail').length > 0)
    return error(`Configuration, not hardware: ${describeAll(having('fail'))}`);
  const unknown = results.find(({ status }) => !/^(pass|warn|skip|not run)$/.test(status));
  if (unknown) return error(`${unknown.test} has the status "${unknown.status}"`);
  if (having('pass').length + having('warn').length === 0) return error('dcgmi ran no test');
  const warnings = having('warn').length > 0 ? `; warnings: ${describeAll(having('warn'))}` : '';
  return pass(`${having('pass').length} results passed${warnings}`);
}

/** A summary says more than its results only for a failure that belongs to no GPU. */
function resultsOf({ results, test_summary: summary }: z.infer<typeof testSchema>) {
  const addsFailure =
    summary?.status === 'fail' && results.every(({ status }) => status !== 'fail');
  return addsFailure ? [...results, summary] : results;
}

function isOfHardware({ category, test, warnings }: Result): boolean {
  const categories = warnings.map((warning) => warning.error_category).filter(Boolean);
  if (categories.length > 0) return categories.some((id) => !SOFTWARE_CATEGORIES.includes(id));
  return !/^deployment$/i.test(category) || HARDWARE_DEPLOYMENT_TESTS.test(test);
}

function describe({ test, warnings: [first], entity_id, gpu_id, gpu_ids }: Result): string {
  const gpu = entity_id ?? gpu_id ?? gpu_ids;
  const place = gpu === undefined ? '' : ` on DCGM's GPU ${gpu}`;
  return `${test}${place}${first ? ` (${first.warning})` : ''}`;
}
