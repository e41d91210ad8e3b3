import { Option, type Command } from 'commander';
import { messageOf, UsageError } from '../model/errors.ts';
import {
  flagName,
  SERVICE_SETTINGS,
  type Definitions,
  type SettingsOf,
} from '../model/settings/definitions.ts';
import { ExcessiveYaml, readYaml } from '../model/settings/read-yaml.ts';
import { resolveSettings, type SettingSources } from '../model/settings/resolve.ts';

export function addSettings(command: Command, definitions: Definitions): Command {
  command.option(
    '--config <path>',
    'YAML file of settings; flags and GPUWARDEN_* variables override it',
  );
  for (const [key, { type, help, fallback }] of Object.entries(definitions)) {
    const value = type.placeholder ? `<${type.placeholder}>` : '[true|false]';
    const option = new Option(
      `${flagName(key)} ${value}`,
      fallback ? `${help} (default: ${fallback})` : help,
    );
    command.addOption(option);
  }
  return command;
}

const CLUSTER_SETTINGS = { kubeconfig: SERVICE_SETTINGS.kubeconfig };

/** For the commands that people run as they would kubectl. */
export function addClusterOptions(command: Command): Command {
  return addContextOption(addSettings(command, CLUSTER_SETTINGS));
}

export function addContextOption(command: Command): Command {
  return command.option('--context <name>', 'the kubeconfig context to use');
}

export async function readClusterChoice(flags: Record<string, unknown>) {
  const { kubeconfig } = await readSettings(CLUSTER_SETTINGS, flags);
  return { kubeconfig, context: flags.context as string | undefined };
}

export function outputOption(): Option {
  return new Option('-o, --output <format>', 'how to print the result')
    .choices(['text', 'json'])
    .default('text');
}

export async function readSettings<D extends Definitions>(
  definitions: D,
  flags: Record<string, unknown>,
): Promise<SettingsOf<D>> {
  const path = (flags.config as string | undefined) ?? process.env.GPUWARDEN_CONFIG;
  const file = path ? await readSettingsFile(path) : undefined;
  return resolveSettings(definitions, { flags, variables: process.env, file });
}

async function readSettingsFile(path: string): Promise<SettingSources['file']> {
  // A process with no such file need not load its reader.
  const { readWholeText } = await import('../adapters/text/whole-text.ts');
  const saved = await readWholeText(path, 'settingsFileSize');
  if (saved.includes('\0')) throw new UsageError(`${path} has zero bytes in it; save it as UTF-8`);
  // Old line ends, and the no-break spaces of text copied from a web page.
  const text = saved.replace(/\r\n?/g, '\n').replaceAll('\u00a0', ' ');
  let values: unknown;
  try {
    values = readYaml(text) ?? {};
  } catch (error) {
    if (error instanceof ExcessiveYaml) throw new UsageError(`${path} ${error.message}`);
    throw new UsageError(`${path} is not valid YAML: ${messageOf(error).trim()}`);
  }
  if (typeof values !== 'object' || Array.isArray(values)) {
    throw new UsageError(`${path} must be a map of settings, such as "mode: observe"`);
  }
  return { path, values: values as Record<string, unknown> };
}
