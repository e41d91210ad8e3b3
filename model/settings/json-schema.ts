// Each kind of value also says in JSON Schema what it takes, so that Helm can refuse the rest.
import * as z from 'zod';

export interface JsonSchema {
  type?: unknown;
  items?: JsonSchema;
  properties?: Record<string, JsonSchema>;
  [keyword: string]: unknown;
}

export function jsonSchemaOf(schema: z.ZodType): JsonSchema {
  const json = z.toJSONSchema(schema, { target: 'draft-7', io: 'input' });
  delete json.$schema;
  return json as JsonSchema;
}

/** Helm's patterns are Go's, which cannot look ahead. Space around a value is ignored. */
export function textOf(pattern: string, ...otherTypes: string[]): JsonSchema {
  return { type: ['string', ...otherTypes], pattern: String.raw`^\s*(${pattern})\s*$` };
}

/** JSON Schema has no flag for this. */
export function inAnyCase(word: string): string {
  return word.replace(/[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);
}
