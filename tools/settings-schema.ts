// The settings' definitions, in the forms in which Helm can check them.
import * as z from 'zod';
import type { Definitions } from '../model/settings/definitions.ts';
import { jsonSchemaOf, type JsonSchema } from '../model/settings/json-schema.ts';

/** What JSON Schema cannot say, and the chart's check-settings.yaml checks. */
interface Limits {
  range?: unknown;
  uniqueKey?: unknown;
  items?: Limits;
  properties?: Record<string, Limits>;
}

/** By setting. */
export function settingSchemas(definitions: Definitions): Record<string, JsonSchema> {
  const entries = Object.entries(definitions).map(([key, { type, help }]) => {
    const schema = { description: help, ...jsonSchemaOf(type.schema) };
    // A list or a map may also be given as YAML in a string, which only the program can judge.
    const asText = { type: [schema.type, 'string'], pattern: String.raw`[\[{:]|- ` };
    return [key, type.placeholder === 'yaml' ? { ...schema, ...asText } : schema];
  });
  return Object.fromEntries(entries) as Record<string, JsonSchema>;
}

/** A map of these settings, whose schemas are among the document's `definitions`. */
export function settingsMap(keys: string[]): z.ZodType {
  const setting = (key: string) => z.any().meta({ allOf: [{ $ref: `#/definitions/${key}` }] });
  return z.strictObject(Object.fromEntries(keys.map((key) => [key, setting(key).optional()])));
}

export function limitsOf(schema: JsonSchema): Limits | undefined {
  const inner = Object.entries(schema.properties ?? {})
    .map(([key, property]) => [key, limitsOf(property)] as const)
    .filter((entry): entry is [string, Limits] => entry[1] !== undefined);
  const limits = {
    range: schema['x-range'],
    uniqueKey: schema['x-unique-key'],
    items: schema.items && limitsOf(schema.items),
    properties: inner.length > 0 ? Object.fromEntries(inner) : undefined,
  };
  return Object.values(limits).some(Boolean) ? limits : undefined;
}
