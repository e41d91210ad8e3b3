import { UsageError } from '../errors.ts';
import { plainLine } from '../text.ts';
import {
  ALL_SETTINGS,
  flagName,
  variableName,
  type Definitions,
  type Setting,
  type SettingsOf,
} from './definitions.ts';
import { ExcessiveYaml, readYaml } from './read-yaml.ts';

const PROBLEMS_SHOWN = 50;

export interface SettingSources {
  flags?: Record<string, unknown>;
  variables?: Record<string, string | undefined>;
  file?: { path: string; values: Record<string, unknown> };
}

interface Given {
  value: unknown;
  origin: string;
}

/** Takes each setting from its flag, its variable, the file or its default, in that order. */
export function resolveSettings<D extends Definitions>(
  definitions: D,
  sources: SettingSources,
): SettingsOf<D> {
  const problems = unknownFileKeys(sources.file);
  const settings: Record<string, unknown> = {};
  for (const [key, setting] of Object.entries(definitions)) {
    const given = firstGiven(key, setting, sources);
    if (!given) continue;
    const value = setting.type.placeholder === 'yaml' ? asStructure(key, given) : given.value;
    const result = setting.type.schema.safeParse(value);
    settings[key] = result.data;
    for (const { path, message } of result.error?.issues.slice(0, PROBLEMS_SHOWN) ?? []) {
      const shown = quoted(valueAt(value, path));
      problems.push(`${[key, ...path].join('.')} (${given.origin}) is ${shown}; ${message}`);
    }
  }
  if (problems.length > 0) throw new UsageError(problems.slice(0, PROBLEMS_SHOWN).join('\n'));
  return settings as SettingsOf<D>;
}

export function required<T>(key: keyof typeof ALL_SETTINGS, value: T | undefined): T {
  if (value !== undefined) return value;
  const { alias }: Setting = ALL_SETTINGS[key];
  const ways = [flagName(key), variableName(key), alias].filter(Boolean).join(', ');
  throw new UsageError(`${key} is required; give it as ${ways} or in the settings file`);
}

function firstGiven(key: string, setting: Setting, sources: SettingSources): Given | undefined {
  // Manifests often leave a variable empty to mean "not set".
  const variable = (name = '') => ({ value: sources.variables?.[name] || undefined, origin: name });
  return [
    { value: sources.flags?.[key], origin: flagName(key) },
    variable(variableName(key)),
    variable(setting.alias),
    { value: sources.file?.values[key], origin: `in ${sources.file?.path}` },
    { value: setting.fallback, origin: 'default' },
  ].find(({ value }) => value !== undefined);
}

// One file may serve every command, so only a key that none of them knows is a mistake.
function unknownFileKeys(file: SettingSources['file']): string[] {
  const known = Object.keys(ALL_SETTINGS).sort();
  return Object.entries(file?.values ?? {})
    .filter(([key]) => !known.includes(key))
    .map(
      ([key, value]) =>
        `${key} (in ${file?.path}) is ${quoted(value)}, but there is no such setting; ` +
        `allowed keys: ${known.join(', ')}`,
    );
}

function quoted(value: unknown): string {
  return plainLine(JSON.stringify(value) ?? 'missing');
}

function asStructure(key: string, { value, origin }: Given): unknown {
  if (typeof value !== 'string') return value;
  try {
    return readYaml(value);
  } catch (error) {
    if (error instanceof ExcessiveYaml) throw new UsageError(`${key} (${origin}) ${error.message}`);
    return value;
  }
}

function valueAt(value: unknown, path: PropertyKey[]): unknown {
  // A single value may stand for a list, so the path can go on past it.
  const step = (inner: unknown, key: PropertyKey) =>
    typeof inner === 'object' && inner ? (inner as Record<PropertyKey, unknown>)[key] : inner;
  return path.reduce(step, value);
}
