import { checkHost } from '../../checks/host/check-host.ts';
import { checkFiles } from '../../checks/saved/check-files.ts';
import { exitCodeFor } from '../../checks/verdict.ts';
import type { HostSettings } from '../../model/settings/definitions.ts';
import { requireHostRoot } from '../host-root.ts';
import { verdictAsJson, verdictAsText } from '../verdict-output.ts';

export async function check(
  files: string[],
  output: 'text' | 'json',
  settings: HostSettings,
): Promise<number> {
  if (files.length === 0) requireHostRoot(settings);
  const verdict = files.length > 0 ? await checkFiles(files) : await checkHost(settings);
  process.stdout.write(output === 'json' ? verdictAsJson(verdict) : verdictAsText(verdict));
  return exitCodeFor(verdict);
}
