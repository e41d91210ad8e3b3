// What an earlier release can read, going by its CRDs.
import { parseAllDocuments } from 'yaml';
import { readWholeText } from '../../adapters/text/whole-text.ts';
import { attempt, UsageError } from '../../model/errors.ts';
import { GPU_NODES } from '../../model/resources/gpu-node.ts';
import { GPUS } from '../../model/resources/gpu.ts';
import { crdName, CRDS, type ResourceKind } from '../../model/resources/metadata.ts';

export interface Schema {
  type?: string;
  enum?: unknown[];
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema;
  required?: string[];
}

interface Manifest {
  kind?: string;
  metadata?: { name?: string };
  spec?: { versions?: { schema?: { openAPIV3Schema?: Schema } }[] };
}

export type EarlierCrds = (kind: ResourceKind, part: 'spec' | 'status') => Schema | undefined;

/** The file may have other objects too, as a Helm release's manifest has. */
export async function readEarlierCrds(path: string): Promise<EarlierCrds> {
  const crds = parseAllDocuments(await readWholeText(path, 'toolOutputSize'))
    .map((document) => attempt(() => document.toJS() as Manifest | null))
    .filter((manifest) => manifest?.kind === CRDS.kind);
  const earlier: EarlierCrds = (kind, part) => {
    const crd = crds.find((crd) => crd?.metadata?.name === crdName(kind));
    return crd?.spec?.versions?.[0]?.schema?.openAPIV3Schema?.properties?.[part];
  };
  if (!earlier(GPUS, 'status') || !earlier(GPU_NODES, 'status')) {
    throw new UsageError(
      `${path} lacks gpuwarden's CRDs; give the output of \`helm get manifest --revision\`, or of the earlier release's \`gpuwarden crds\``,
    );
  }
  return earlier;
}

export function hasField(schema: Schema | undefined, ...path: string[]): boolean {
  const inside = (outer: Schema | undefined, name: string) =>
    (outer?.items ?? outer)?.properties?.[name];
  return path.reduce(inside, schema) !== undefined;
}

/**
 * Leaves out each word that the schema does not list, with the list entry or the optional field
 * that needs it. Fields that it does not know stay, since the earlier release passes over them.
 */
export function withKnownWords<T>(value: T, schema: Schema | undefined): T | undefined {
  if (!schema) return value;
  if (schema.enum) return schema.enum.includes(value) ? value : undefined;
  if (Array.isArray(value))
    return value.flatMap((item: unknown) => withKnownWords(item, schema.items) ?? []) as T;
  if (!isMap(value)) return value;
  const fields = Object.fromEntries(
    Object.entries(value).map(([name, field]) => [
      name,
      withKnownWords(field, schema.properties?.[name]),
    ]),
  );
  return schema.required?.some((name) => fields[name] === undefined) ? undefined : (fields as T);
}

/** The fields of a spec that the earlier release would pass over, or could not read. */
export function unknownFields(spec: object, schema: Schema): string[] {
  return Object.entries(spec)
    .filter(([name, value]) => value !== undefined && !isAllowed(value, schema.properties?.[name]))
    .map(([name]) => name);
}

function isAllowed(value: unknown, schema: Schema | undefined): boolean {
  // A field that it lacks does no harm while it is switched off.
  if (!schema) return value === false;
  if (schema.enum) return schema.enum.includes(value);
  if (schema.type !== 'object') return true;
  if (!isMap(value)) return false;
  if (schema.properties) return unknownFields(value, schema).length === 0;
  const { additionalProperties: entry } = schema;
  return Object.values(value).every((one) => entry?.type !== 'string' || typeof one === 'string');
}

function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}
