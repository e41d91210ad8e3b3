import * as z from 'zod';
import type { CommandOutcome } from '../adapters/host/custom-command.ts';
import type { CustomCheck } from '../model/settings/custom-checks.ts';

const resultSchema = z.object({
  status: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['pass', 'fail', 'error'])),
  message: z.string().nullish(),
  gpus: z.array(z.string()).nullish(),
});

export interface CustomResult {
  status: 'pass' | 'fail' | 'error';
  message: string;
  /** UUIDs or PCI addresses, where the command blames only some GPUs. */
  gpus?: string[];
}

const error = (message: string): CustomResult => ({ status: 'error', message });
const lastLine = (text: string) => text.trim().split('\n').at(-1) ?? '';

/** Whatever is not plainly a pass or a failure is the check's own error, and never the GPU's. */
export function resultOf(check: CustomCheck, outcome: CommandOutcome): CustomResult {
  if ('problem' in outcome) return error(outcome.problem);
  const { exitCode, stdout, stderr } = outcome;
  const said = lastLine(stdout) || lastLine(stderr);
  const ending = said ? `exited with ${exitCode}: ${said}` : `exited with ${exitCode}`;
  if (check.result === 'json') {
    const expected = 'JSON such as {"status":"pass"}';
    return fromJson(lastLine(stdout)) ?? error(`its last line is not ${expected}; it ${ending}`);
  }
  if (exitCode === 0) return { status: 'pass', message: said };
  if (!check.failExitCodes.includes(exitCode)) return error(ending);
  return { status: 'fail', message: said || ending };
}

function fromJson(line: string): CustomResult | undefined {
  try {
    const { status, message, gpus } = resultSchema.parse(JSON.parse(line));
    return { status, message: message || `it reports "${status}"`, gpus: gpus ?? undefined };
  } catch {
    return undefined;
  }
}
