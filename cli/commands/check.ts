import { hostname } from 'node:os';
import { checkHost } from '../../agent/host/check-host.ts';
import { checkFiles } from '../../saved/check-files.ts';
import { exitCodeFor } from '../../checks/verdict.ts';
import type { CheckSettings } from '../../model/settings/definitions.ts';
import { settingsOn } from '../../model/settings/node-overrides.ts';
import { keepMemoryFlat } from '../heap-flags.ts';
import { requireHostRoot } from '../host-root.ts';
import { vendorOfHost } from '../host-vendor.ts';
import { verdictAsJson } from '../verdict-json.ts';
import { verdictAsText } from '../verdict-text.ts';

export async function check(
  files: string[],
  output: 'text' | 'json',
  given: CheckSettings,
): Promise<number> {
  // Files can come from any machine, so this one's name does not apply to them.
  const node = { name: given.node ?? (files.length === 0 ? hostname().toLowerCase() : '') };
  const settings = settingsOn(node, given);
  if (files.length === 0) requireHostRoot(settings);
  keepMemoryFlat();
  const verdict =
    files.length > 0
      ? await checkFiles(files, (await import('../saved-formats.ts')).ALL_FORMATS, settings)
      : await checkHost(await vendorOfHost(settings.hostRoot), settings, node);
  process.stdout.write(output === 'json' ? verdictAsJson(verdict) : verdictAsText(verdict));
  return exitCodeFor(verdict);
}
