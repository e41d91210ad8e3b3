// The fields of each custom resource, read from the CRD that the cluster gets.
import { customResourceDefinitions } from '../model/resources/crds.ts';
import { code, table } from './markdown.ts';

interface Schema {
  type?: string;
  format?: string;
  description?: string;
  default?: unknown;
  enum?: string[];
  required?: string[];
  properties?: Record<string, Schema>;
  items?: Schema;
  additionalProperties?: Schema;
  'x-kubernetes-int-or-string'?: boolean;
  'x-kubernetes-validations'?: { message: string }[];
}

/** The page that shows each kind in use. */
const GUIDES: Record<string, string> = {
  Gpu: '../guides/investigate.md#with-kubectl',
  GpuNode: 'host-steps.md',
  GpuIncident: '../guides/incidents.md',
  ActiveCheck: '../guides/active-checks.md',
  AgentPool: '../guides/install.md#agentpools',
  GpuSilence: '../guides/controls.md',
  GpuPause: '../guides/controls.md',
  ComposabilityRequest: '../guides/attach-detach.md#requests',
  ComposableResource: '../guides/attach-detach.md#steps',
};

/** A longer list, such as that of all reasons, has its own page. */
const MAX_LISTED_VALUES = 10;

/** In the notation of `kubectl explain`. */
function typeName(schema: Schema): string {
  if (schema.items) return `[]${typeName(schema.items)}`;
  if (schema.additionalProperties) return `map[string]${typeName(schema.additionalProperties)}`;
  if (schema.format === 'date-time') return 'Time';
  if (schema['x-kubernetes-int-or-string']) return 'IntOrString';
  return schema.type ?? 'any';
}

/** The object that has a field's own fields, and the path to it. */
function objectIn(path: string, schema: Schema): { path: string; object: Schema } {
  if (schema.items) return objectIn(`${path}[]`, schema.items);
  if (schema.additionalProperties) return objectIn(`${path}.*`, schema.additionalProperties);
  return { path, object: schema };
}

/** `listed` has the first path of each set of fields, so that a set is printed only once. */
function fieldRows(path: string, parent: Schema, listed: Map<string, string>): string[][] {
  return Object.entries(parent.properties ?? {}).flatMap(([name, field]) => {
    const inner = objectIn(`${path}.${name}`, field);
    const fields = JSON.stringify(inner.object.properties);
    const sameAs = listed.get(fields);
    if (fields && !sameAs) listed.set(fields, inner.path);

    const notes = [
      parent.required?.includes(name) && path.startsWith('spec') && 'Required.',
      field.description,
      field.enum &&
        field.enum.length <= MAX_LISTED_VALUES &&
        `One of ${field.enum.map(code).join(', ')}.`,
      field.default !== undefined && `Default: ${code(JSON.stringify(field.default))}.`,
      sameAs && `Has the fields of ${code(sameAs)}.`,
    ];
    const row = [code(`${path}.${name}`), code(typeName(field)), notes.filter(Boolean).join(' ')];
    return sameAs ? [row] : [row, ...fieldRows(inner.path, inner.object, listed)];
  });
}

/** The messages with which the API server refuses a mix of fields. */
function validations(schema: Schema): string[] {
  const own = (schema['x-kubernetes-validations'] ?? []).map(({ message }) => message);
  return [...own, ...Object.values(schema.properties ?? {}).flatMap(validations)];
}

function fieldTables(root: Schema): string[] {
  const listed = new Map<string, string>();
  return ['spec', 'status'].flatMap((name) => {
    const part = root.properties?.[name];
    return part ? table(['Field', 'Type', 'Notes'], fieldRows(name, part, listed)) : [];
  });
}

function section(kind: string, apiVersion: string, root: Schema): string {
  const refusals = validations(root).map((message) => `- ${message}`);
  return [
    `## ${kind}`,
    `${root.description} Its API version is ${code(apiVersion)}. See [how it is used](${GUIDES[kind]}).`,
    ...fieldTables(root),
    ...(refusals.length > 0 ? ['The API server also checks:', refusals.join('\n')] : []),
  ].join('\n\n');
}

export const RESOURCE_SECTIONS = customResourceDefinitions()
  .flatMap(({ spec: { names, group, versions } }) =>
    versions.map(({ name, schema }) =>
      section(names.kind, `${group}/${name}`, schema.openAPIV3Schema),
    ),
  )
  .join('\n\n');
