import { fail, judgeValues, lineMatching, numbersIn, type Parser } from './outcome.ts';

/** It exits with 1 for its own errors too, and passes a lone slow GPU unless there is a minimum. */
export const parseGpuFryer: Parser = ({ exitCode, output }, limits) => {
  const complaint = lineMatching(output, /^\s*- GPU \d+ - /);
  if (complaint) return fail(complaint.replace(/^\s*- /, ''));
  const gigaflops = numbersIn(output, /^GPU #\d+: +(\d+) Gflops\/s/gm);
  // A worker that crashed leaves zeros, and the verdict that all is well.
  if (!output.includes('All GPUs seem healthy') || gigaflops.includes(0)) return undefined;
  const teraflops = gigaflops.map((value) => value / 1000);
  return judgeValues(teraflops, { unit: 'TFLOPS', exitCode }, limits);
};
