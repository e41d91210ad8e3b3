// The tools that measure a link. They have no notion of too slow, so the check brings the limit.
import { fail } from '../../../model/active-check-outcome.ts';
import { judgeValues, lineMatching, numbersIn, type Parser } from './parser.ts';

/** The GPU prints the first, which can get lost. The host then asserts the second. */
const WRONG_COPY = /Invalid value when checking the pattern|ASSERT in expression h_errorFlag == 0/i;

/** With one GPU, each test's sum is that GPU's figure. */
export const parseNvbandwidth: Parser = ({ exitCode, output }, limits) => {
  const wrongCopy = lineMatching(output, WRONG_COPY);
  if (wrongCopy) return fail(`A copy came back with other data: ${wrongCopy}`);
  const sums = numbersIn(output, /^SUM (?!\S*latency)\S+ (\d[\d.]*)\s*$/gm);
  return judgeValues(sums, { unit: 'GB/s', exitCode }, limits);
};

export const parseNccl: Parser = ({ exitCode, output }, limits) => {
  const [wrong] = numbersIn(output, /^# Out of bounds values *: *(\d+)/gm);
  if (wrong === undefined) return undefined;
  if (wrong > 0) return fail(`The all-reduce gave ${wrong} wrong values`);
  // Its own limit, from NCCL_TESTS_MIN_BW.
  const tooSlow = lineMatching(output, /^# Avg bus bandwidth.*FAILED/);
  if (tooSlow) return fail(tooSlow);
  const averages = numbersIn(output, /^# Avg bus bandwidth *: *(\d[\d.]*)/gm);
  return judgeValues(averages, { unit: 'GB/s', exitCode }, limits);
};

const GIGABITS_PER_UNIT: Record<string, number> = {
  'Gb/sec': 1,
  'MB/sec': 8 * 2 ** 20 * 1e-9,
  'MiB/sec': 8 * 2 ** 20 * 1e-9,
};

export const parseIbBandwidth: Parser = ({ exitCode, output }, limits) => {
  const scale = GIGABITS_PER_UNIT[/BW average\[(\S+?)\]/.exec(output)?.[1] ?? ''];
  const averages = scale ? perftestColumn(output, 3).map((value) => value * scale) : [];
  return transferError(output) ?? judgeValues(averages, { unit: 'Gb/s', exitCode }, limits);
};

export const parseIbLatency: Parser = ({ exitCode, output }, limits) => {
  const typical = output.includes('t_typical[usec]') ? perftestColumn(output, 4) : [];
  const scale = { unit: 'µs', exitCode, isLowerBetter: true };
  return transferError(output) ?? judgeValues(typical, scale, limits);
};

function transferError(output: string) {
  const line = lineMatching(output, /Completion with error/i);
  return line ? fail(line) : undefined;
}

/** Results are the lines that hold only numbers. */
function perftestColumn(output: string, column: number): number[] {
  return output
    .split('\n')
    .map((line) => line.trim().split(/\s+/).map(Number))
    .filter((cells) => cells.length >= 5 && cells.every(Number.isFinite))
    .flatMap((cells) => cells[column] ?? []);
}
