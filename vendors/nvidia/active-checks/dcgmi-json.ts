import * as z from 'zod';
import { jsonOrNothing } from '../../../adapters/http.ts';
import { withSummary, type Diagnostic, type Test } from './dcgmi-results.ts';

export const DIAGNOSTIC_KEY = /"DCGM (GPU )?Diagnostic"\s*:/;

/** dcgmi fills its lists by index, which leaves a null where it had nothing to say. */
const listOf = <Item extends z.ZodType>(item: Item) =>
  z.array(item.nullable()).transform((items) => items.filter((one) => one !== null));

const warningSchema = z.union([
  z.string().transform((text) => ({ text })),
  z
    .object({
      warning: z.string().optional(),
      // DCGM 3.3's spelling, for the Deployment tests.
      warnings: z.string().optional(),
      error_id: z.number().optional(),
      error_category: z.number().optional(),
      error_severity: z.number().optional(),
    })
    .transform((given) => ({
      text: given.warning ?? given.warnings ?? '',
      id: given.error_id,
      category: given.error_category,
      severity: given.error_severity,
    })),
]);

const gpuId = z.union([z.string(), z.number()]).optional();

const resultSchema = z
  .object({
    status: z.string(),
    warnings: z.preprocess((given) => [given ?? []].flat(), listOf(warningSchema)).default([]),
    entity_id: gpuId,
    gpu_id: gpuId,
    gpu_ids: gpuId,
  })
  .transform(({ status, warnings, entity_id, gpu_id, gpu_ids }) => ({
    status: status.toLowerCase(),
    gpu: (entity_id ?? gpu_id ?? gpu_ids)?.toString(),
    warnings,
  }));

const testSchema = z.object({
  name: z.string(),
  results: listOf(resultSchema).default([]),
  test_summary: resultSchema.optional(),
});

const diagnosticSchema = z.object({
  runtime_error: z.string().optional(),
  test_categories: listOf(z.object({ category: z.string(), tests: listOf(testSchema) })).default(
    [],
  ),
});

const runSchema = z.object({
  'DCGM Diagnostic': diagnosticSchema.optional(),
  'DCGM GPU Diagnostic': diagnosticSchema.optional(),
  runtime_error: z.string().optional(),
});

const reportSchema = runSchema.extend({ iterations: listOf(runSchema).default([]) });

/** Reads `dcgmi diag -j` of DCGM 2 to 4, with other lines around it or without. One for each run. */
export function diagnosticsInJson(output: string): Diagnostic[] {
  const text = output.slice(Math.max(output.search(/^[ \t]*\{/m), 0), output.lastIndexOf('}') + 1);
  const json = jsonOrNothing(text);
  // This stops at the first flaw, where a parse would gather them all.
  if (!z.validate(reportSchema, json)) return [];
  const report = reportSchema.parse(json);
  return [report, ...report.iterations].flatMap((run) => {
    const diagnostic = run['DCGM Diagnostic'] ?? run['DCGM GPU Diagnostic'];
    if (!diagnostic) return [];
    const runtimeError = diagnostic.runtime_error ?? run.runtime_error;
    return { tests: testsOf(diagnostic), runtimeError };
  });
}

function testsOf({ test_categories }: z.infer<typeof diagnosticSchema>): Test[] {
  return test_categories.flatMap(({ category, tests }) =>
    tests.map(({ name, results, test_summary: summary }) => ({
      category,
      name,
      results: withSummary(results, summary?.status),
      warnings: summary?.warnings ?? [],
    })),
  );
}
