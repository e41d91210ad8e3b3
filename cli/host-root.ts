import { statSync } from 'node:fs';
import { UsageError } from '../model/errors.ts';
import type { HostSettings } from '../model/settings/definitions.ts';

/** A mistyped root would otherwise look like a host without GPUs. */
export function requireHostRoot({ hostRoot }: HostSettings): void {
  if (statSync(hostRoot, { throwIfNoEntry: false })?.isDirectory()) return;
  throw new UsageError(
    `hostRoot is ${JSON.stringify(hostRoot)}; allowed: a folder with the host's sys, proc and dev`,
  );
}
