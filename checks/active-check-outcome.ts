import type { ActiveCheckSpec } from '../model/resources/active-check.ts';
import type { CheckResult } from '../model/resources/gpu.ts';
import { plainLine } from '../model/text.ts';

export interface Ending {
  exitCode: number;
  output: string;
  /** Part of the output is missing, for its length. */
  isCut?: boolean;
}

export type Outcome = Pick<CheckResult, 'result' | 'message'>;
export type Limits = Pick<ActiveCheckSpec, 'minimum' | 'maximum'>;

/** Nothing if the output holds no verdict. */
export type Parser = (ending: Ending, limits: Limits) => Outcome | undefined;

/** The CUDA errors that a correct program gets only from bad hardware. */
export const HARDWARE_ERROR = /uncorrectable (ECC|NVLink) error|(ECC|NVLINK)_?UNCORRECTABLE/i;

export const pass = (message: string): Outcome => ({ result: 'pass', message: plainLine(message) });
export const fail = (message: string): Outcome => ({ result: 'fail', message: plainLine(message) });
export const error = (message: string): Outcome => ({
  result: 'error',
  message: plainLine(message),
});

export function lineMatching(output: string, pattern: RegExp): string | undefined {
  return output.split('\n').find((line) => pattern.test(line));
}

/** The first group of each match. */
export function numbersIn(output: string, pattern: RegExp): number[] {
  return [...output.matchAll(pattern)].map(([, digits]) => Number(digits));
}

/** Judges the worst of some measurements. A run that broke off proves nothing by them. */
export function judgeValues(
  values: number[],
  {
    unit,
    exitCode,
    isLowerBetter = false,
  }: { unit: string; exitCode: number; isLowerBetter?: boolean },
  { minimum = 0, maximum = Infinity }: Limits,
): Outcome | undefined {
  if (exitCode !== 0 || values.length === 0 || !values.every(Number.isFinite)) return undefined;
  const worst = values.reduce((a, b) => (isLowerBetter ? Math.max(a, b) : Math.min(a, b)));
  const measured = `${Number(worst.toFixed(2))} ${unit}`;
  if (worst < minimum) return fail(`${measured} is below the minimum of ${minimum}`);
  return worst > maximum ? fail(`${measured} is above the maximum of ${maximum}`) : pass(measured);
}
