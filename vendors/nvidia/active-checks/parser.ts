// What the parsers of the tools' output share.
import { fail, pass, type RunResult, type Outcome } from '../../../model/active-check-outcome.ts';
import type { ActiveCheckSpec } from '../../../model/resources/active-check.ts';

export type Limits = Pick<ActiveCheckSpec, 'minimum' | 'maximum'>;

/** Nothing if the output holds no verdict. */
export type Parser = (runResult: RunResult, limits: Limits) => Outcome | undefined;

/** The CUDA errors that a correct program gets only from bad hardware. */
export const HARDWARE_ERROR = /uncorrectable (ECC|NVLink) error|(ECC|NVLINK)_?UNCORRECTABLE/i;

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
