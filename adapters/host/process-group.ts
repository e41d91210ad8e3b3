/** Ends a child that was started with `detached`, and all that it has started in turn. */
export function killGroup(leader: number | undefined): void {
  if (leader === undefined) return;
  try {
    process.kill(-leader, 'SIGKILL');
  } catch {
    // The whole group has gone already.
  }
}
