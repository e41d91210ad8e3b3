import { lstatSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { attempt } from '../../model/errors.ts';
import { LIMITS, limitText } from '../../model/limits.ts';
import { plainLine } from '../../model/text.ts';
import { TIMED_OUT, within } from '../timing.ts';

const FOLDERS = ['/usr/bin', '/usr/local/bin', '/usr/sbin', '/bin', '/sbin', '/opt/bin'];

export const TOO_MUCH_OUTPUT = `printed more than the limit of ${limitText('toolOutputSize')}`;

export type Command = [program: string, ...args: string[]];

/** How to run a program that is installed below a root, with that root's libraries. */
export function findProgram(root: string, name: string): Command | undefined {
  const path = pathOfProgram(root, name);
  return path ? inRoot(root, [path]) : undefined;
}

/** As it is named inside that root. */
export function pathOfProgram(root: string, name: string): string | undefined {
  return FOLDERS.map((folder) => join(folder, name)).find((path) => exists(join(root, path)));
}

export function inRoot(root: string, command: Command): Command {
  return resolve(root) === '/' ? command : ['chroot', resolve(root), ...command];
}

// A link is not followed, since an absolute one means something else inside the root.
export function exists(path: string): boolean {
  return attempt(() => lstatSync(path, { throwIfNoEntry: false })) !== undefined;
}

/** Throws, with what the program said, unless it succeeds. */
export async function runProgram(
  root: string,
  [name, ...args]: Command,
  timeoutMs: number,
): Promise<void> {
  const [program, ...prefix] = findProgram(root, name) ?? [];
  if (!program) throw new Error(`there is no ${name} below ${root}`);
  const child = execa(program, [...prefix, ...args], {
    all: true,
    reject: false,
    stdin: 'ignore',
    maxBuffer: LIMITS.toolOutputSize,
    // Without this, systemctl in a chroot does nothing and reports success.
    env: { SYSTEMD_IGNORE_CHROOT: '1' },
  });
  const result = await within(timeoutMs, child);
  const command = [name, ...args].join(' ');
  if (result === TIMED_OUT) {
    child.kill('SIGKILL');
    throw new Error(`${command} did not return within ${timeoutMs / 1000}s`);
  }
  if (result.isMaxBuffer) throw new Error(`${command} ${TOO_MUCH_OUTPUT}`);
  if (result.failed)
    throw new Error(`${command} failed: ${plainLine(result.all || (result.shortMessage ?? ''))}`);
}
