// Kubernetes' selectors, in each of their spellings, are all read into one list of requirements.
import * as z from 'zod';

export type NodeSelector = (labels: Record<string, string> | undefined) => boolean;

const KEY = String.raw`[\w./-]+`;
const VALUE = String.raw`[\w.-]*`;
const key = z.string().regex(new RegExp(`^${KEY}$`));
// YAML turns 12.10 into 12.1, so only a whole number passes without quotes.
const value = z.union([z.string().regex(new RegExp(`^${VALUE}$`)), z.int(), z.boolean()]);
const integer = z.union([z.string().regex(/^\d+$/), z.int().min(0)]);

const expression = z.union([
  z.strictObject({ key, operator: z.enum(['In', 'NotIn']), values: z.array(value).min(1) }),
  z.strictObject({
    key,
    operator: z.enum(['Exists', 'DoesNotExist']),
    values: z.array(value).max(0).optional(),
  }),
  z.strictObject({ key, operator: z.enum(['Gt', 'Lt']), values: z.array(integer).length(1) }),
]);

/** As in a pod's node affinity. */
export interface Requirement {
  key: string;
  operator: z.infer<typeof expression>['operator'];
  values?: string[];
}

const labelSelector = z
  .object({
    matchLabels: z.record(key, value).optional(),
    matchExpressions: z.array(expression).optional(),
  })
  // A pod's `nodeSelector` is a plain map of labels.
  .catchall(value)
  .meta({ propertyNames: { pattern: `^${KEY}$` } });

const SET = String.raw`\s+(in|notin)\s*\((\s*(?:[\w.-]+\s*)?(?:,\s*(?:[\w.-]+\s*)?)*)\)`;
const TERM = String.raw`(?:!\s*(${KEY})|(${KEY})(?:\s*(!=|==?)(?:\s*([\w.-]+))?|\s*([<>])\s*(\d+)|${SET})?)`;
const WHOLE_TERM = new RegExp(`^${TERM}$`);
const SELECTOR_TEXT = String.raw`^\s*${TERM}\s*(,\s*${TERM}\s*)*$`;

const NO_NODE: Requirement[] = [
  { key: 'kubernetes.io/hostname', operator: 'Exists' },
  { key: 'kubernetes.io/hostname', operator: 'DoesNotExist' },
];

export const SELECTOR_RULE =
  'all, none, or a label selector: text such as "pool in (a,b),!canary", a map of labels, or matchLabels and matchExpressions';

/** All that `readSelector` takes, for a validator of JSON. */
export const SELECTOR_JSON_SCHEMA: Record<string, unknown> = {
  ...z.toJSONSchema(labelSelector, { target: 'draft-7' }),
  $schema: undefined,
  type: ['object', 'string', 'number', 'boolean'],
  pattern: SELECTOR_TEXT,
};

/** For a resource's spec. A CRD cannot say "text or a map", so `readSelector` has to judge it. */
export const nodeSelectorField = z.unknown().meta({ 'x-kubernetes-preserve-unknown-fields': true });

/** Nothing if it is no selector. A node has to meet every requirement, so none means all nodes. */
export function readSelector(given: unknown): Requirement[] | undefined {
  if (['string', 'number', 'boolean'].includes(typeof given)) return fromText(String(given).trim());
  const { data } = labelSelector.safeParse(given);
  if (!data || !Object.keys(data).every((name) => key.safeParse(name).success)) return undefined;
  const { matchLabels = {}, matchExpressions = [], ...labels } = data;
  return [
    ...[...Object.entries(labels), ...Object.entries(matchLabels)].map(
      ([key, value]): Requirement => ({ key, operator: 'In', values: [String(value)] }),
    ),
    ...matchExpressions.map((term) => ({ ...term, values: term.values?.map(String) })),
  ];
}

export function parseNodeSelector(given: unknown): NodeSelector | undefined {
  const requirements = readSelector(given);
  return requirements && ((labels) => meetsAll(requirements, labels));
}

export function meetsAll(
  requirements: Requirement[],
  labels: Record<string, string> = {},
): boolean {
  return requirements.every(({ key, operator, values = [] }) => {
    const label = Object.hasOwn(labels, key) ? labels[key] : undefined;
    if (label === undefined) return operator === 'NotIn' || operator === 'DoesNotExist';
    const excess = /^\d+$/.test(label) ? Number(label) - Number(values[0]) : NaN;
    const isIn = values.includes(label);
    return {
      In: isIn,
      NotIn: !isIn,
      Exists: true,
      DoesNotExist: false,
      Gt: excess > 0,
      Lt: excess < 0,
    }[operator];
  });
}

function fromText(text: string): Requirement[] | undefined {
  if (['all', 'true', 'on'].includes(text)) return [];
  if (['none', 'false', 'off'].includes(text)) return NO_NODE;
  const terms = splitTerms(text).map((term) => fromTerm(term.trim()));
  return terms.every((term) => term !== undefined) ? terms : undefined;
}

/** At each comma that is outside a set. */
function splitTerms(text: string): string[] {
  const terms: string[] = [];
  let isInSet = false;
  for (const part of text.split(',')) {
    terms.push(isInSet ? `${terms.pop()},${part}` : part);
    isInSet = (isInSet || part.includes('(')) && !part.includes(')');
  }
  return terms;
}

function fromTerm(term: string): Requirement | undefined {
  const [, absent, key, equality, value = '', order, limit = '', set, members = ''] =
    WHOLE_TERM.exec(term) ?? [];
  if (absent) return { key: absent, operator: 'DoesNotExist' };
  if (!key) return undefined;
  if (equality) return { key, operator: equality === '!=' ? 'NotIn' : 'In', values: [value] };
  if (order) return { key, operator: order === '>' ? 'Gt' : 'Lt', values: [limit] };
  if (!set) return { key, operator: 'Exists' };
  const values = members.split(',').map((member) => member.trim());
  return { key, operator: set === 'in' ? 'In' : 'NotIn', values };
}
