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
