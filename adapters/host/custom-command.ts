import { resolve } from 'node:path';
import { execa } from 'execa';
import { LIMITS, limitText } from '../../model/limits.ts';
import type { CustomCheck } from '../../model/settings/custom-checks.ts';
import { TIMED_OUT, within } from '../timing.ts';
import { killGroup } from './process-group.ts';

/** What chroot exits with when it could not start the program. */
const CHROOT_FAILURES = [125, 126, 127];

export type CommandOutcome =
  { exitCode: number; stdout: string; stderr: string } | { problem: string };

/** One run of a command from the settings, in a process group that ends with it. */
export class CustomCommand {
  readonly outcome: Promise<CommandOutcome>;
  /** A process that is stuck in the driver outlives the outcome. */
  readonly gone: Promise<unknown>;
  readonly processGroup: number | undefined;
  #hasEnded = false;

  constructor(
    check: Pick<CustomCheck, 'command' | 'onHost' | 'timeout'>,
    hostRoot: string,
    env: Record<string, string>,
  ) {
    const root = resolve(hostRoot);
    const isChrooted = check.onHost && root !== '/';
    const [program = '', ...args] = isChrooted ? ['chroot', root, ...check.command] : check.command;
    const child = execa(program, args, {
      env: { ...env, HOST_ROOT: isChrooted ? '/' : root },
      detached: true,
      reject: false,
      stdin: 'ignore',
      maxBuffer: LIMITS.customCheckOutputSize,
    });
    this.processGroup = child.pid;
    // What it left in the background would keep its output open, and perhaps a GPU.
    void child.once('exit', () => this.kill());
    this.gone = child;

    this.outcome = within(check.timeout, child).then((result): CommandOutcome => {
      this.kill();
      if (result === TIMED_OUT) return { problem: `did not end within ${check.timeout / 1000}s` };
      if (result.isMaxBuffer)
        return { problem: `printed more than ${limitText('customCheckOutputSize')}` };
      if (result.signal) return { problem: `was ended by ${result.signal}` };
      const { exitCode, stdout, stderr, code } = result;
      if (exitCode === undefined) return { problem: `could not start ${program}: ${code}` };
      if (isChrooted && CHROOT_FAILURES.includes(exitCode))
        return { problem: `could not start on the host: ${stderr}` };
      return { exitCode, stdout, stderr };
    });
  }

  /** Only once, since the group's id may later be someone else's. */
  kill(): void {
    if (!this.#hasEnded) killGroup(this.processGroup);
    this.#hasEnded = true;
  }
}
