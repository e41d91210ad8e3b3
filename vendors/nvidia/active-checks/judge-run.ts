import type { Tool } from '../../../model/active-tools.ts';
import { limitText } from '../../../model/limits.ts';
import type { ActiveCheckSpec } from '../../../model/resources/active-check.ts';
import { parseIbBandwidth, parseIbLatency, parseNccl, parseNvbandwidth } from './bandwidth.ts';
import { parseCudaSamples } from './cuda-samples.ts';
import { parseDcgmi } from './dcgmi.ts';
import { parseGpuFryer } from './gpu-fryer.ts';
import {
  error,
  fail,
  judgeExitCode,
  summariseRun,
  type RunResult,
  type Outcome,
} from '../../../model/active-check-outcome.ts';
import { HARDWARE_ERROR, lineMatching, type Parser } from './parser.ts';

const PARSERS: Record<Tool, Parser> = {
  'dcgmi-diag': parseDcgmi,
  'gpu-fryer': parseGpuFryer,
  'cuda-samples': parseCudaSamples,
  nvbandwidth: parseNvbandwidth,
  'nccl-all-reduce': parseNccl,
  'ib-write-bw': parseIbBandwidth,
  'ib-write-lat': parseIbLatency,
};

/** A pass and a fail both take the tool's own word. All else is an error, and says nothing of the GPU. */
export function judgeRun(
  runResult: RunResult,
  spec: Pick<ActiveCheckSpec, 'tool' | 'failExitCodes' | 'minimum' | 'maximum'>,
): Outcome {
  const { output, isCut } = runResult;
  if (!spec.tool) return judgeExitCode(runResult, spec);
  const outcome = PARSERS[spec.tool](runResult, spec);
  // What is missing from the output may be a failure.
  if (outcome && (outcome.result === 'fail' || !isCut)) return outcome;
  const fault = lineMatching(output, HARDWARE_ERROR);
  if (fault) return fail(fault);
  const lack = isCut
    ? `printed more than the limit of ${limitText('activeCheckLogSize')}`
    : 'gave no verdict';
  return error(`${spec.tool} ${lack}; ${summariseRun(runResult)}`);
}
