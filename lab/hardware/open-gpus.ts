// The driver counts who has opened a GPU. It does not search procfs, as the agent has to.
import { readFileSync } from 'node:fs';
import { attempt } from '../../model/errors.ts';
import type { HostTree } from './host-tree.ts';

const fileOf = (uuid: string) => `opened/${uuid}`;

export function noteOpened(tree: HostTree, uuid: string, pid: number): void {
  tree.write(fileOf(uuid), [...openers(tree, uuid), pid].join(' '));
}

export function isOpen(tree: HostTree, uuid: string): boolean {
  return openers(tree, uuid).length > 0;
}

function openers(tree: HostTree, uuid: string): string[] {
  return (tree.read(fileOf(uuid))?.split(' ') ?? []).filter(isRunning);
}

/** A process that has ended has closed its files, even before it is reaped. */
function isRunning(pid: string): boolean {
  return /^State:\s+[^ZX\s]/m.test(
    attempt(() => readFileSync(`/proc/${pid}/status`, 'utf8')) ?? '',
  );
}
