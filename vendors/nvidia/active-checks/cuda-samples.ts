import { fail, pass } from '../../../model/active-check-outcome.ts';
import { lineMatching, numbersIn, type Parser } from './parser.ts';

const LARGEST_DIFFERENCE = 1e-5;

/** vectorAdd, deviceQuery, simpleMultiGPU and p2pBandwidthLatencyTest, alone or one after another. */
export const parseCudaSamples: Parser = ({ exitCode, output }) => {
  const wrongSum = lineMatching(output, /Result verification failed/);
  if (wrongSum) return fail(wrongSum);
  const differences = numbersIn(output, /Relative difference: *(\S+)/g);
  const excess = differences.find((difference) => !(difference < LARGEST_DIFFERENCE));
  if (excess !== undefined) return fail(`The GPUs' sum differs from the CPU's by ${excess}`);

  // deviceQuery says FAIL when it cannot reach the driver, which is no verdict on the GPU.
  if (exitCode !== 0 || output.includes('Result = FAIL')) return undefined;
  const success = /Test PASSED|Result = PASS|Relative difference|P2P Connectivity Matrix/;
  const line = lineMatching(output, success);
  return line ? pass(line) : undefined;
};
