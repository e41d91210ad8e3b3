// scontrol is the one way to change a node that works across Slurm's versions.
import { execa } from 'execa';
import { ExpectedError } from '../../model/errors.ts';
import { LIMITS } from '../../model/limits.ts';
import { plainLine } from '../../model/text.ts';
import { TOO_MUCH_OUTPUT } from '../host/programs.ts';

const TIMEOUT_MS = 30_000;

export interface SlurmNode {
  /** The base state and its flags, such as IDLE and DRAIN. */
  states: string[];
  reason: string | undefined;
}

/** Reads `scontrol show node`. Nothing if it shows no state. */
export function parseSlurmNode(output: string): SlurmNode | undefined {
  // Each pattern is tied to a line's start, since a reason or a comment can hold anything.
  const state = /^ +State=(\S+)/m.exec(output)?.[1];
  if (!state) return undefined;
  const reason = /^ +Reason=(.*)$/m.exec(output)?.[1]?.replace(/ \[[^[\]]*\]$/, '');
  return { states: state.match(/[A-Z_]+/g) ?? [], reason };
}

export class Scontrol {
  readonly #program: string;
  readonly #node: string;

  constructor(program: string, node: string) {
    this.#program = program;
    this.#node = node;
  }

  async read(): Promise<SlurmNode> {
    const output = await this.#run(['show', 'node', this.#node]);
    const node = parseSlurmNode(output);
    if (!node)
      throw new ExpectedError(`scontrol shows no state for ${this.#node}: ${plainLine(output)}`);
    return node;
  }

  /** Running jobs finish. */
  async drain(reason: string): Promise<void> {
    await this.#run(['update', `NodeName=${this.#node}`, 'State=DRAIN', `Reason=${reason}`]);
  }

  /** Unlike RESUME, this does not bring back a node that is down, and such a node keeps a reason. */
  async undrain(reasonLeft?: string): Promise<void> {
    const reason = reasonLeft ? [`Reason=${reasonLeft}`] : [];
    await this.#run(['update', `NodeName=${this.#node}`, 'State=UNDRAIN', ...reason]);
  }

  async #run(args: string[]): Promise<string> {
    const result = await execa(this.#program, args, {
      all: true,
      reject: false,
      stdin: 'ignore',
      timeout: TIMEOUT_MS,
      maxBuffer: LIMITS.toolOutputSize,
    });
    if (result.code === 'ENOENT')
      throw new ExpectedError(`${this.#program} was not found; give its path with --scontrol`);
    if (result.isMaxBuffer) throw new ExpectedError(`scontrol ${args[0]} ${TOO_MUCH_OUTPUT}`);
    if (!result.failed) return result.stdout;
    throw new ExpectedError(
      `scontrol ${args[0]} failed: ${plainLine(result.all || (result.shortMessage ?? ''))}`,
    );
  }
}
