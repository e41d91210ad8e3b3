import { execa } from 'execa';
import PQueue from 'p-queue';
import { LIMITS } from '../../../model/limits.ts';
import type { HostSettings } from '../../../model/settings/definitions.ts';
import { plainLine } from '../../../model/text.ts';
import { TIMED_OUT, within } from '../../../adapters/timing.ts';
import { killGroup } from '../../../adapters/host/process-group.ts';
import { TOO_MUCH_OUTPUT } from '../../../adapters/host/programs.ts';
import { nvidiaSmiCommand } from './command.ts';

export type SmiRun =
  | { outcome: 'exited'; exitCode: number; output: string }
  | { outcome: 'hung' | 'unavailable'; output: string };

export function succeeded(run: SmiRun): boolean {
  return run.outcome === 'exited' && run.exitCode === 0;
}

export function describeRun(run: SmiRun): string {
  const output = plainLine(run.output);
  return run.outcome === 'exited' ? `nvidia-smi exited with ${run.exitCode}: ${output}` : output;
}

/** Runs nvidia-smi, one process at a time. While one hangs, no other is started. */
export class NvidiaSmi {
  /** While set, nothing is started, and this says why. */
  whySuspended: string | undefined;
  /** Of the process that runs or hangs, and of what a wrapper script has started for it. */
  processGroup: number | undefined;
  readonly #settings: HostSettings;
  readonly #queue = new PQueue({ concurrency: 1 });
  #hung: SmiRun | undefined;

  constructor(settings: HostSettings) {
    this.#settings = settings;
  }

  get isHung(): boolean {
    return this.#hung !== undefined;
  }

  run(args: string[], timeoutMs: number): Promise<SmiRun> {
    return this.#queue.add(async () => this.#hung ?? this.#start(args, timeoutMs));
  }

  async #start(args: string[], timeoutMs: number): Promise<SmiRun> {
    if (this.whySuspended) return { outcome: 'unavailable', output: this.whySuspended };
    const [program, ...prefix] = nvidiaSmiCommand(this.#settings);
    // Its messages go to either stream, whatever the exit code.
    const child = execa(program, [...prefix, ...args], {
      all: true,
      detached: true,
      reject: false,
      stdin: 'ignore',
      maxBuffer: LIMITS.toolOutputSize,
    });
    const kill = () => killGroup(child.pid);
    this.processGroup = child.pid;
    process.once('exit', kill);
    void child.then(() => {
      process.off('exit', kill);
      this.processGroup = undefined;
    });
    const result = await within(timeoutMs, child);
    if (result === TIMED_OUT) {
      const output = `nvidia-smi (process ${child.pid}) did not return within ${timeoutMs / 1000}s`;
      this.#hung = { outcome: 'hung', output };
      // On a wedged driver it outlives even this signal.
      kill();
      void child.then(() => (this.#hung = undefined));
      return { outcome: 'hung', output };
    }
    if (result.code === 'ENOENT') {
      return {
        outcome: 'unavailable',
        output: `${program} was not found; give its path with --nvidia-smi`,
      };
    }
    if (result.isMaxBuffer)
      return { outcome: 'unavailable', output: `${program} ${TOO_MUCH_OUTPUT}` };
    if (result.exitCode === undefined) {
      return {
        outcome: 'unavailable',
        output: `${program} could not run: ${result.code ?? result.signal}`,
      };
    }
    // Every line costs its readers time, however short it is.
    const output = result.all.replace(/\n[\r\n]+/g, '\n');
    if (output.split('\n', LIMITS.smiOutputLines + 1).length > LIMITS.smiOutputLines) {
      const tooMuch = `printed more than the limit of ${LIMITS.smiOutputLines} lines`;
      return { outcome: 'unavailable', output: `${program} ${tooMuch}` };
    }
    return { outcome: 'exited', exitCode: result.exitCode, output };
  }
}
