// What a run of `dcgmi diag` says, whether it was printed as JSON or as a table.

/** The numbers are there only in the JSON of DCGM 3.3 and later. */
export interface Warning {
  text: string;
  id?: number;
  category?: number;
  severity?: number;
}

export interface Result {
  /** In lower case. */
  status: string;
  /** DCGM's own ids, which are neither minors nor addresses. */
  gpu?: string;
  warnings: Warning[];
}

export interface Test {
  category: string;
  name: string;
  results: Result[];
  /** Those that belong to no one GPU. */
  warnings: Warning[];
}

export interface Diagnostic {
  tests: Test[];
  runtimeError?: string;
  /** What is missing may be a failure. */
  isCut?: boolean;
}

export const hasFailed = ({ status }: Pick<Result, 'status'>) => status === 'fail';

/** DCGM 4's summary of a test says more than its results only for a failure that belongs to no GPU. */
export function withSummary(results: Result[], status: string | undefined): Result[] {
  const addsFailure = status === 'fail' && !results.some(hasFailed);
  return addsFailure ? [...results, { status, warnings: [] }] : results;
}
