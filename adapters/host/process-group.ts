/** Ends a child that was started with `detached`, and all that it has started in turn. */
export function killGroup(leader: number | undefined): void {
  if (leader === undefined) return;
  try {
    process.kill(-leader, 'SIGKILL');
  } catch {
    // The whole group has gone already.
  }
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
