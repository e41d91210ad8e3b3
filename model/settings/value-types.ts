import * as z from 'zod';
import { parseNodeSelector } from '../node-selector.ts';
import { DAY, parseDuration } from '../time.ts';

/** How one kind of value is read, from a flag, a variable or YAML alike. */
export interface ValueType<T> {
  schema: z.ZodType<T>;
  /** Shown after the flag in the help. A switch has none. */
  placeholder?: string;
}

export function isScalar(given: unknown): given is string | number | boolean {
  return ['string', 'number', 'boolean'].includes(typeof given);
}

function scalar<T>(
  placeholder: string | undefined,
  allowed: string,
  parse: (text: string) => T | undefined,
): ValueType<T> {
  const schema = z.unknown().transform((given, context) => {
    const value = isScalar(given) ? parse(String(given).trim()) : undefined;
    if (value !== undefined) return value;
    context.addIssue({ code: 'custom', message: `allowed: ${allowed}` });
    return z.NEVER;
  });
  return { schema, placeholder };
}

function matching(placeholder: string, allowed: string, pattern: RegExp): ValueType<string> {
  return scalar(placeholder, allowed, (text) => (pattern.test(text) ? text : undefined));
}

export const text = (placeholder: string) =>
  matching(placeholder, 'any text but an empty one', /./);

export const objectName = matching(
  'name',
  'a Kubernetes name: lower-case letters, digits, "-" and "."',
  /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/,
);

/** Never a list or a range, which scontrol would apply to many nodes. */
export const hostLabel = matching(
  'name',
  'one name of letters, digits, "-", "_" and ".", other than ALL',
  /^(?!all$)\w[\w.-]*$/i,
);

export function oneOf<const T extends string>(...choices: T[]): ValueType<T> {
  return scalar(choices.join('|'), choices.join(', '), (text) =>
    choices.find((choice) => choice === text),
  );
}

const SWITCH_WORDS = new Map([
  ['true', true],
  ['1', true],
  ['false', false],
  ['0', false],
]);
export const onOff = scalar(undefined, 'true, false', (text) =>
  SWITCH_WORDS.get(text.toLowerCase()),
);

export function wholeNumber(min: number, max = 1_000_000): ValueType<number> {
  return scalar('number', `a whole number from ${min} to ${max}`, (text) => {
    const value = /^\d+$/.test(text) ? Number(text) : NaN;
    return value >= min && value <= max ? value : undefined;
  });
}

/** In milliseconds. The default upper limit is below what a timer can hold. */
export function duration(min = '0', max = '24d'): ValueType<number> {
  const allowed = `a duration with its unit (ms, s, m, h, d), from ${min} to ${max}`;
  return scalar('duration', allowed, (text) => {
    const value = parseDuration(text) ?? NaN;
    const fits = value >= (parseDuration(min) ?? 0) && value <= (parseDuration(max) ?? DAY);
    return fits ? Math.round(value) : undefined;
  });
}

export type BindAddress = { host: string | undefined; port: number } | 'off';

export const bindAddress = scalar<BindAddress>(
  'address',
  'HOST:PORT, :PORT, or 0 for off',
  (text) => {
    if (text === '0') return 'off';
    const [, ipv6Host, host, port] = /^(?:\[([0-9a-f:]+)\]|([\w.-]*)):(\d{1,5})$/i.exec(text) ?? [];
    if (port === undefined || Number(port) > 65535) return undefined;
    return { host: ipv6Host ?? (host || undefined), port: Number(port) };
  },
);

export const nodeSelector = scalar(
  'nodes',
  'all, none, or a label selector such as pool=prod,!canary',
  parseNodeSelector,
);

/** An origin. The first scheme is the one taken when none is given. */
export function endpoint(...schemes: ['http' | 'https', ...string[]]): ValueType<string> {
  const prefixes = schemes.map((scheme) => `${scheme}://`);
  return scalar('host:port', `HOST[:PORT], with or without ${prefixes.join(' or ')}`, (text) => {
    const url = text.includes('://') ? text : `${prefixes[0]}${text}`;
    if (!URL.canParse(url)) return undefined;
    const { protocol, origin, pathname, username } = new URL(url);
    return prefixes.includes(`${protocol}//`) && pathname === '/' && !username ? origin : undefined;
  });
}

/** As it stands in a URL. */
export const hostName = scalar('host', 'a host name or an IP address, without a port', (text) => {
  const host = /^[0-9a-f]*:[0-9a-f:]*:[0-9a-f]*$|^::/i.test(text) ? `[${text}]` : text;
  return /^[\w.-]+$|^\[.*\]$/.test(host) && URL.canParse(`http://${host}`) ? host : undefined;
});

/** In a settings file, a YAML list is as good. */
function nameList(what: string, parse: (name: string) => string | undefined): ValueType<string[]> {
  const list = scalar('names', `none, or names of ${what} with commas between`, (text) => {
    const names = text === 'none' ? [] : text.split(',').map((name) => parse(name.trim()));
    return names.every((name) => name !== undefined) ? names : undefined;
  });
  const asText = (given: unknown) =>
    Array.isArray(given) && given.every(isScalar) ? given.join(',') || 'none' : given;
  return { ...list, schema: z.preprocess(asText, list.schema) };
}

export const unitNames = nameList('systemd services', (name) => {
  if (!/^\w[\w.@:-]*$/.test(name)) return undefined;
  return name.endsWith('.service') ? name : `${name}.service`;
});

/** `Ready` is true on every healthy node, and would drain the fleet. */
export const conditionTypes = nameList('Node conditions other than Ready', (name) =>
  /^\w[\w./-]*$/.test(name) && name !== 'Ready' ? name : undefined,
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
    .refine(([program]) => Boolean(program), COMMAND_RULE),
};

/** One value is as good as a list of one. */
export function listOf<T>({ schema }: ValueType<T>): z.ZodType<T[]> {
  return z.preprocess((given) => [given].flat(), z.array(schema));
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
