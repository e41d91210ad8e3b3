import { fail } from '../../../model/active-check-outcome.ts';
import { judgeValues, numbersIn, type Parser } from './parser.ts';

const SUMMARY = /^[ \t]*GPU #(\d+): +(\S+) Gflops\/s/gm;
const COMPLAINT = /^[ \t]*- (GPU (\d+) - .*)/gm;
const PROGRESS = /\((\d+) Gflops\/s\)/g;
/** The errors with which a device, and not the set-up around it, ends a worker. */
const DEVICE_FAILURE =
  /CUDA_ERROR_(LAUNCH_(FAILED|TIMEOUT)|ILLEGAL_|HARDWARE_|UNKNOWN)|EXECUTION_FAILED|UNCORRECTABLE/;

/** It exits with 1 for its own errors too, and passes a lone slow GPU unless there is a minimum. */
export const parseGpuFryer: Parser = ({ exitCode, output }, limits) => {
  const gpus = [...output.matchAll(SUMMARY)].map(([, id, gigaflops]) => ({
    id,
    teraflops: Number(gigaflops) / 1000,
  }));
  const idle = new Set(gpus.filter(({ teraflops }) => teraflops === 0).map(({ id }) => id));
  // A worker that lacks memory or a library leaves a zero too.
  const couldNotStart = output.includes('panicked at') && !DEVICE_FAILURE.test(output);
  // So does a run that ends within the first seconds, which are left out of the average.
  const wasTooShort =
    idle.size === gpus.length && numbersIn(output, PROGRESS).some((value) => value > 0);
  const isExcused = couldNotStart || wasTooShort;

  const complaint = [...output.matchAll(COMPLAINT)].find(
    ([, , id]) => !(isExcused && idle.has(id)),
  )?.[1];
  if (complaint) return fail(complaint);
  // Before 1.2.0, it says that such a GPU is healthy.
  const [firstIdle] = idle;
  if (firstIdle) return isExcused ? undefined : fail(`GPU ${firstIdle} did no work: 0 TFLOPS`);
  if (!output.includes('All GPUs seem healthy')) return undefined;
  const values = gpus.map(({ teraflops }) => teraflops);
  return judgeValues(values, { unit: 'TFLOPS', exitCode }, limits);
};
