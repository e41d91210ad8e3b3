import { chmod, constants, copyFile, mkdir, rm, stat } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import { CustomCommand } from '../../adapters/host/custom-command.ts';
import { killAtExit, waitForGroup } from '../../adapters/host/process-group.ts';
import { TIMED_OUT, within } from '../../adapters/timing.ts';
import { clock } from '../../model/clock.ts';
import { messageOf } from '../../model/errors.ts';
import type { BugReport } from '../../model/evidence.ts';
import { LIMITS, limitText } from '../../model/limits.ts';
import { plainLine } from '../../model/text.ts';
import { isoTime, SECOND } from '../../model/time.ts';
import type { BugReportTool } from '../../vendors/gpu-vendor.ts';
import {
  makeRoom,
  makeScratch,
  reportName,
  requireFreeSpace,
  sizeOf,
} from './bug-report-folder.ts';

const SIZE_POLL_MS = 50;
const EXIT_WAIT_MS = 2 * SECOND;
/** For the work on files, since a disk can hang too. */
const FILE_WAIT_MS = 30 * SECOND;
const QUOTED_LENGTH = 200;

export interface BugReportRequest {
  tool: BugReportTool;
  uuid: string;
  hostRoot: string;
  /** As the host names it. */
  folder: string;
  timeoutMs: number;
  /** With the tool's process group while it runs, and with nothing afterwards. */
  onProcessGroup: (group: number | undefined) => void;
}

/** Runs the vendor's tool within the limits of time and disk. Never throws. */
export async function takeBugReport(request: BugReportRequest): Promise<BugReport> {
  const abandoned = new AbortController();
  try {
    const report = await within(request.timeoutMs + FILE_WAIT_MS, take(request, abandoned.signal));
    if (report !== TIMED_OUT) return report;
    return { problem: `the disk of ${request.folder} does not answer` };
  } catch (error) {
    return { problem: plainLine(messageOf(error)) };
  } finally {
    abandoned.abort();
    request.onProcessGroup(undefined);
  }
}

async function take(request: BugReportRequest, signal: AbortSignal): Promise<BugReport> {
  const { tool, uuid, hostRoot } = request;
  const folder = resolve(join(hostRoot, request.folder));
  await mkdir(folder, { recursive: true, mode: 0o700 });
  // A driver's container does not see the host's folders.
  const isInSight = !`${relative(tool.root, folder)}/`.startsWith('../');
  const parent = isInSight ? folder : join(tool.root, 'tmp');
  await mkdir(parent, { recursive: true });
  const scratch = await makeScratch(parent);
  try {
    for (const place of [folder, parent]) await requireFreeSpace(place);
    const startedAt = isoTime(clock.now());
    const problem = await run(request, scratch, signal);
    if ((await sizeOf(scratch)) > LIMITS.bugReportSize)
      return { problem: `${tool.name} wrote more than ${limitText('bugReportSize')}` };

    // What it wrote before it hung or failed may still be of use.
    for (const suffix of tool.suffixes) {
      const file = join(scratch, `report${suffix}`);
      const { size = 0 } = (await stat(file).catch(() => undefined)) ?? {};
      if (size === 0) continue;
      const name = reportName(uuid, startedAt, !problem) + suffix;
      await makeRoom(folder, size);
      await chmod(file, 0o600);
      await copyFile(file, join(folder, name), constants.COPYFILE_EXCL);
      return { path: join(request.folder, name), problem };
    }
    return { problem: problem ?? `${tool.name} wrote no file` };
  } finally {
    await rm(scratch, { recursive: true, force: true }).catch(() => undefined);
  }
}

/** Returns what went wrong, once the tool's processes have ended or are stuck for good. */
async function run(
  { tool, timeoutMs, onProcessGroup }: BugReportRequest,
  scratch: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  // By now the reset may be under way.
  signal.throwIfAborted();
  const inRoot = join('/', relative(tool.root, scratch));
  const command = new CustomCommand(
    { command: tool.command(join(inRoot, 'report')), onHost: true, timeout: timeoutMs },
    tool.root,
    { TMPDIR: inRoot },
  );
  signal.addEventListener('abort', () => command.kill());
  killAtExit(command.processGroup, command.outcome);
  onProcessGroup(command.processGroup);

  let outcome;
  while ((outcome = await within(SIZE_POLL_MS, command.outcome)) === TIMED_OUT)
    if ((await sizeOf(scratch)) > LIMITS.bugReportSize) command.kill();
  await waitForGroup(command.processGroup, EXIT_WAIT_MS);

  if ('problem' in outcome) {
    const isMissing = outcome.problem.endsWith(`${tool.name}: ENOENT`);
    return plainLine(`${tool.name} ${isMissing ? 'was not found' : outcome.problem}`);
  }
  const { exitCode, stdout, stderr } = outcome;
  const lastWords = (stderr.trim() || stdout.trim()).slice(-QUOTED_LENGTH);
  return exitCode === 0
    ? undefined
    : plainLine(`${tool.name} exited with ${exitCode}: ${lastWords}`);
}
