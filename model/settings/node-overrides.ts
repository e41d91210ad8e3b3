import * as z from 'zod';
import { nodeFilterShape, selectsNode, type NodeFilter, type NodeIdentity } from './node-filter.ts';
import { mapOf, type ValueType } from './value-types.ts';

export interface NodeOverride extends NodeFilter {
  settings: Record<string, unknown>;
}

/** Entries that each give some nodes their own values for some of these settings. */
export function nodeOverrides(
  definitions: Record<string, { type: ValueType<unknown> }>,
): ValueType<NodeOverride[]> {
  const shape = Object.entries(definitions).map(([key, { type }]) => [key, type.schema.optional()]);
  const settings = mapOf(Object.fromEntries(shape) as Record<string, z.ZodType>);
  const entry = mapOf({ ...nodeFilterShape, settings })
    .refine(
      ({ nodeNames, nodeSelector }) => nodeNames ?? nodeSelector,
      'allowed: an entry with nodeNames or nodeSelector',
    )
    .meta({ anyOf: [{ required: ['nodeNames'] }, { required: ['nodeSelector'] }] });
  return { placeholder: 'yaml', schema: z.array(entry, { error: 'allowed: a list of entries' }) };
}

/** An entry that names the node wins over one that selects it, and a later one over an earlier. */
export function settingsOn<S extends { nodeOverrides: NodeOverride[] }>(
  node: NodeIdentity,
  settings: S,
): S {
  return settings.nodeOverrides
    .filter((override) => selectsNode(override, node))
    .sort((a, b) => Number(a.nodeNames !== undefined) - Number(b.nodeNames !== undefined))
    .reduce((merged, override) => ({ ...merged, ...override.settings }), settings);
}

export function enforcesAnywhere(given: { mode: string; nodeOverrides: NodeOverride[] }): boolean {
  const overrides = given.nodeOverrides.map(({ settings }) => settings);
  return [given, ...overrides].some(({ mode }) => mode === 'enforce');
}
