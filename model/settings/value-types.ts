import * as z from 'zod';
import { parseNodeSelector, SELECTOR_JSON_SCHEMA, SELECTOR_RULE } from '../node-selector.ts';
import { DAY, parseDuration, UNITS } from '../time.ts';
import { inAnyCase, jsonSchemaOf, textOf, type JsonSchema } from './json-schema.ts';

/** How one kind of value is read, from a flag, a variable or YAML alike. */
export interface ValueType<T> {
  schema: z.ZodType<T>;
  /** Shown after the flag in the help. A switch has none. */
  placeholder?: string;
}

export function isScalar(given: unknown): given is string | number | boolean {
  return ['string', 'number', 'boolean'].includes(typeof given);
}

/** `json` has to take all that `parse` does, and should refuse the rest. */
function valueType<T>(
  placeholder: string | undefined,
  allowed: string,
  json: JsonSchema,
  parse: (given: unknown) => T | undefined,
): ValueType<T> {
  const schema = z.unknown().transform((given, context) => {
    const value = parse(given);
    if (value !== undefined) return value;
    context.addIssue({ code: 'custom', message: `allowed: ${allowed}` });
    return z.NEVER;
  });
  return { schema: schema.meta(json), placeholder };
}

function scalar<T>(
  placeholder: string | undefined,
  allowed: string,
  json: JsonSchema,
  parse: (text: string) => T | undefined,
): ValueType<T> {
  return valueType(placeholder, allowed, json, (given) =>
    isScalar(given) ? parse(String(given).trim()) : undefined,
  );
}

const NAME_LIKE = ['number', 'boolean'];

export const text = (placeholder: string) =>
  scalar(
    placeholder,
    'any text that is not empty',
    { type: ['string', ...NAME_LIKE], pattern: String.raw`\S` },
    (text) => text || undefined,
  );

const PLAIN_PATH = String.raw`(/\.?[\w@+-][\w.@+-]*)+/?`;

/** For a path that a shell script uses without quotes. */
export const plainFolder = scalar(
  'dir',
  'an absolute path of letters, digits and "_.@+-", such as /var/log/gpuwarden',
  textOf(PLAIN_PATH),
  (text) => (new RegExp(`^${PLAIN_PATH}$`).test(text) ? text : undefined),
);

function name(allowed: string, pattern: string, except?: string): ValueType<string> {
  const whole = new RegExp(`^${pattern}$`);
  const json = {
    ...textOf(pattern, ...NAME_LIKE),
    minimum: 0,
    not: except && textOf(inAnyCase(except)),
  };
  return scalar('name', allowed, json, (text) =>
    whole.test(text) && text.toLowerCase() !== except ? text : undefined,
  );
}

export const objectName = name(
  'a Kubernetes name: lower-case letters, digits, "-" and "."',
  '[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?',
);

/** Never a list or a range, which scontrol would apply to many nodes. */
export const hostLabel = name(
  'one name of letters, digits, "-", "_" and ".", other than ALL',
  String.raw`\w[\w.-]*`,
  'all',
);

export function oneOf<const T extends string>(...choices: T[]): ValueType<T> {
  return scalar(choices.join('|'), choices.join(', '), { enum: choices }, (text) =>
    choices.find((choice) => choice === text),
  );
}

export function oneOfInAnyCase<const T extends string>(...choices: T[]): ValueType<T> {
  const json = textOf(choices.map(inAnyCase).join('|'));
  return scalar(choices.join('|'), choices.join(', '), json, (text) =>
    choices.find((choice) => choice === text.toLowerCase()),
  );
}

const SWITCH_WORDS = new Map([
  ['true', true],
  ['1', true],
  ['false', false],
  ['0', false],
]);
export const onOff = scalar(
  undefined,
  'true, false',
  {
    ...textOf([...SWITCH_WORDS.keys()].map(inAnyCase).join('|'), 'boolean', 'integer'),
    minimum: 0,
    maximum: 1,
  },
  (text) => SWITCH_WORDS.get(text.toLowerCase()),
);

export function wholeNumber(min: number, max = 1_000_000): ValueType<number> {
  const allowed = `a whole number from ${min} to ${max}`;
  const json = { ...textOf(String.raw`\d+`, 'integer'), 'x-range': { min, max, allowed } };
  return scalar('number', allowed, json, (text) => {
    const value = /^\d+$/.test(text) ? Number(text) : NaN;
    return value >= min && value <= max ? value : undefined;
  });
}

/** In milliseconds. The default upper limit is below what a timer can hold. */
export function duration(shortest = '0', longest = '24d'): ValueType<number> {
  const allowed = `a duration with its unit (ms, s, m, h, d), from ${shortest} to ${longest}`;
  const [min, max] = [parseDuration(shortest) ?? 0, parseDuration(longest) ?? DAY];
  const json = {
    ...textOf(String.raw`0|(\d+(\.\d+)?(ms|s|m|h|d))+`, ...(min === 0 ? ['integer'] : [])),
    ...(min === 0 && { maximum: 0 }),
    'x-range': { min, max, allowed, units: UNITS },
  };
  return scalar('duration', allowed, json, (text) => {
    const value = parseDuration(text) ?? NaN;
    return value >= min && value <= max ? Math.round(value) : undefined;
  });
}

const HOST = String.raw`[\w.-]+|\[[0-9a-fA-F:.]+\]`;
const PORT = String.raw`0*(\d{1,4}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])`;

export type BindAddress = { host: string | undefined; port: number } | 'off';

export const bindAddress = scalar<BindAddress>(
  'address',
  'HOST:PORT, :PORT, or 0 for off',
  { ...textOf(`0|(${HOST})?:${PORT}`, 'integer'), minimum: 0, maximum: 0 },
  (text) => {
    if (text === '0') return 'off';
    const [, ipv6Host, host, port] = /^(?:\[([0-9a-f:]+)\]|([\w.-]*)):(\d{1,5})$/i.exec(text) ?? [];
    if (port === undefined || Number(port) > 65535) return undefined;
    return { host: ipv6Host ?? (host || undefined), port: Number(port) };
  },
);

export const nodeSelector = valueType(
  'nodes',
  SELECTOR_RULE,
  SELECTOR_JSON_SCHEMA,
  parseNodeSelector,
);

/** An origin. The first scheme is the one taken when none is given. */
export function endpoint(...schemes: ['http' | 'https', ...string[]]): ValueType<string> {
  const prefixes = schemes.map((scheme) => `${scheme}://`);
  const allowed = `HOST[:PORT], with or without ${prefixes.join(' or ')}`;
  const pattern = `(${prefixes.map(inAnyCase).join('|')})?(${HOST})(:(${PORT})?)?/?([?#].*)?`;
  return scalar('host:port', allowed, textOf(pattern, ...NAME_LIKE), (text) => {
    const url = text.includes('://') ? text : `${prefixes[0]}${text}`;
    if (!URL.canParse(url)) return undefined;
    const { protocol, origin, pathname, username } = new URL(url);
    return prefixes.includes(`${protocol}//`) && pathname === '/' && !username ? origin : undefined;
  });
}

/** As it stands in a URL. */
export const hostName = scalar(
  'host',
  'a host name or an IP address, without a port',
  textOf(`${HOST}|[0-9a-fA-F]*:[0-9a-fA-F:]*:[0-9a-fA-F.]*`, ...NAME_LIKE),
  (text) => {
    const host = /^[0-9a-f]*:[0-9a-f:]*:[0-9a-f]*$|^::/i.test(text) ? `[${text}]` : text;
    return /^[\w.-]+$|^\[.*\]$/.test(host) && URL.canParse(`http://${host}`) ? host : undefined;
  },
);

/** In a settings file, a YAML list is as good. */
function nameList(what: string, pattern: string, except?: string): ValueType<string[]> {
  const whole = new RegExp(`^${pattern}$`);
  const asText = {
    ...textOf(String.raw`${pattern}(\s*,\s*${pattern})*`, ...NAME_LIKE),
    minimum: 0,
    not: except && { type: 'string', pattern: String.raw`(^|,)\s*${except}\s*(,|$)` },
  };
  const json = { ...asText, type: ['array', 'string', ...NAME_LIKE], items: asText };
  return valueType('names', `none, or names of ${what} with commas between`, json, (given) => {
    const items: unknown[] = [given].flat();
    if (!items.every(isScalar)) return undefined;
    const text = items.length > 0 ? items.join(',').trim() : 'none';
    const names = text === 'none' ? [] : text.split(',').map((name) => name.trim());
    return names.every((name) => whole.test(name) && name !== except) ? names : undefined;
  });
}

const services = nameList('systemd services', String.raw`\w[\w.@:-]*`);
export const unitNames: ValueType<string[]> = {
  ...services,
  schema: services.schema.transform((names) =>
    names.map((name) => (name.endsWith('.service') ? name : `${name}.service`)),
  ),
};

/** `Ready` is true on every healthy node, and would drain the fleet. */
export const conditionTypes = nameList(
  'Node conditions other than Ready',
  String.raw`\w[\w./-]*`,
  'Ready',
);

const COMMAND_RULE =
  'allowed: a list of a program and its arguments, such as [test, -e, /mnt/data]';

// YAML would turn 570.10 into 570.1, and 010 into 10.
const argument = z.union([z.string(), z.boolean()], {
  error: 'allowed: text; put a number in quotes',
});

export const commandLine: ValueType<string[]> = {
  placeholder: 'yaml',
  schema: z
    .array(argument.transform(String), { error: COMMAND_RULE })
    .refine(([program]) => Boolean(program), COMMAND_RULE)
    .meta({ minItems: 1 }),
};

/** One value is as good as a list of one. */
export function listOf<T>({ schema }: ValueType<T>): z.ZodType<T[]> {
  const items = jsonSchemaOf(schema);
  const json = { ...items, type: ['array', items.type].flat(), items };
  return z.preprocess((given) => [given].flat(), z.array(schema)).meta(json);
}

/** A list in which no two entries have the same value for this key. */
export function uniqueBy<Key extends string, T extends Record<Key, unknown>>(
  list: z.ZodType<T[]>,
  key: Key,
  message: string,
): z.ZodType<T[]> {
  return list
    .superRefine((all, context) => {
      for (const [place, entry] of all.entries()) {
        if (all.findIndex((other) => other[key] === entry[key]) !== place)
          context.addIssue({ code: 'custom', path: [place, key], message });
      }
    })
    .meta({ 'x-unique-key': key });
}

/** A misspelt key would otherwise pass for a setting that is not given. */
export function mapOf<Shape extends Record<string, z.ZodType>>(shape: Shape) {
  const allowed = `allowed: a map with the keys ${Object.keys(shape).join(', ')}`;
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? `there is no key ${issue.keys.join(', ')}; ${allowed}`
        : allowed,
  });
}
