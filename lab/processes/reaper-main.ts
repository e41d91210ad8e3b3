// Outlives the lab however it ends, even by SIGKILL, and clears up what it left.
// Its input is a line for each process group: `+id` when it starts and `-id` when it has ended.
import { rm } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { killGroup } from './kill-group.ts';

const groups = new Set<number>();
for await (const line of createInterface({ input: process.stdin })) {
  const id = Number(line.slice(1));
  if (line.startsWith('+')) groups.add(id);
  else groups.delete(id);
}
for (const id of groups) killGroup(id);

const [folder] = process.argv.slice(2);
if (folder) await rm(folder, { recursive: true, force: true, maxRetries: 5 });
