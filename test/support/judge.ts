import { checkFiles } from '../../saved/check-files.ts';
import { exitCodeFor } from '../../checks/verdict.ts';
import { ALL_FORMATS } from '../../cli/saved-formats.ts';
import { scratchFile } from './cli.ts';

/** What `gpuwarden check` would say of these files, without the cost of a process. */
export async function judgeFiles(paths, expectations = {}) {
  const verdict = await checkFiles(paths, ALL_FORMATS, expectations);
  return { ...verdict, exitCode: exitCodeFor(verdict) };
}

export const judge = (...contents) => judgeFiles(contents.map((content) => scratchFile(content)));
