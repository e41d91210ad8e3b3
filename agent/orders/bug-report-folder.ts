// The folder may hold other people's files too. Only those with our names are ever removed.
import { lstat, mkdtemp, readdir, rm, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import { LIMITS, limitText } from '../../model/limits.ts';

const REPORT_NAME = /^gpuwarden-\d{8}T\d{6}Z-GPU-[0-9a-f-]{36}(-incomplete)?\.log(\.gz)?$/i;
const SCRATCH_PREFIX = '.gpuwarden-bug-report-';

/** Without its suffix. Such names sort by their time. */
export function reportName(uuid: string, at: string, isComplete: boolean): string {
  const time = at.replace(/[-:]|\.\d+/g, '');
  return `gpuwarden-${time}-${uuid}${isComplete ? '' : '-incomplete'}.log`;
}

/** Removes the oldest reports until one of this size fits into the folder's limit. */
export async function makeRoom(folder: string, size: number): Promise<void> {
  const newestFirst = (await readdir(folder))
    .filter((name) => REPORT_NAME.test(name))
    .sort()
    .reverse();
  let total = size;
  for (const name of newestFirst) {
    const file = await lstat(join(folder, name));
    if (!file.isFile()) continue;
    total += file.size;
    if (total > LIMITS.bugReportFolderSize) await rm(join(folder, name));
  }
}

export async function requireFreeSpace(folder: string): Promise<void> {
  const { bavail, bsize } = await statfs(folder);
  if (bavail * bsize < LIMITS.bugReportFreeSize)
    throw new Error(`the disk of ${folder} has less than ${limitText('bugReportFreeSize')} free`);
}

/** A private folder for one run. It first removes those that a crash has left. */
export async function makeScratch(parent: string): Promise<string> {
  const left = (await readdir(parent)).filter((name) => name.startsWith(SCRATCH_PREFIX));
  for (const path of left.map((name) => join(parent, name))) {
    // Anyone can make such a name in /tmp.
    if ((await lstat(path)).uid === process.geteuid?.()) await rm(path, { recursive: true });
  }
  return mkdtemp(join(parent, SCRATCH_PREFIX));
}

/** Of all its files, which come and go meanwhile. */
export async function sizeOf(folder: string): Promise<number> {
  const names = await readdir(folder, { recursive: true }).catch(() => []);
  const files = await Promise.all(
    names.map((name) => lstat(join(folder, name)).catch(() => undefined)),
  );
  return files.reduce((sum, file) => sum + (file?.isFile() ? file.size : 0), 0);
}
