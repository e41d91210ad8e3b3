import type { CheckResult } from './resources/gpu.ts';
import { plainLine } from './text.ts';

export interface RunResult {
  exitCode: number;
  output: string;
  /** Part of the output is missing, for its length. */
  isCut?: boolean;
}

export type Outcome = Pick<CheckResult, 'result' | 'message'>;

export const pass = (message: string): Outcome => ({ result: 'pass', message: plainLine(message) });
export const fail = (message: string): Outcome => ({ result: 'fail', message: plainLine(message) });
export const error = (message: string): Outcome => ({
  result: 'error',
  message: plainLine(message),
});

export function summariseRun({ exitCode, output }: RunResult): string {
  const lastLine = output.trimEnd().split('\n').at(-1);
  return `exit code ${exitCode}${lastLine ? `: ${lastLine}` : ''}`;
}

/** For a command of the user's own. */
export function judgeExitCode(run: RunResult, spec: { failExitCodes: number[] }): Outcome {
  const summary = summariseRun(run);
  if (run.exitCode === 0) return pass(summary);
  return spec.failExitCodes.includes(run.exitCode) ? fail(summary) : error(summary);
}
