import { attempt } from '../../model/errors.ts';
import { pause } from '../timing.ts';

const POLL_MS = 20;

/** Ends a child that was started with `detached`, and all that it has started in turn. */
export function killGroup(leader: number | undefined): void {
  if (leader === undefined) return;
  try {
    process.kill(-leader, 'SIGKILL');
  } catch {
    // The whole group has gone already.
  }
}

/** A process that was killed takes a moment to close its files, and one that is stuck never does. */
export async function waitForGroup(leader: number | undefined, limitMs: number): Promise<void> {
  const deadline = performance.now() + limitMs;
  while (leader && attempt(() => process.kill(-leader, 0)) && performance.now() < deadline)
    await pause(POLL_MS);
}

const running = new Set<number | undefined>();

/** Ctrl-C and the end of this process do not reach a group of its own. */
export function killAtExit(leader: number | undefined, gone: Promise<unknown>): void {
  if (!process.listeners('exit').includes(killRunningGroups)) process.on('exit', killRunningGroups);
  running.add(leader);
  void gone.then(() => running.delete(leader));
}

/** Ends those that `killAtExit` was given. */
export function killRunningGroups(): void {
  for (const leader of running) killGroup(leader);
}
