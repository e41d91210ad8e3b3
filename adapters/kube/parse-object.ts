import * as z from 'zod';
import type { KubeObject, ResourceKind } from '../../model/resources/metadata.ts';

/** A compiled schema is several times as fast, which pays only for a kind with many objects. */
const PARSED_BEFORE_COMPILING = 200;

const parsers = new WeakMap<z.ZodType, { schema: z.ZodType; parsed: number }>();

/** For a kind whose rare fields are urgent. A plain schema builds a part's parser when it meets that. */
export function compileSchemaOf({ schema }: ResourceKind): void {
  parsers.set(schema, { schema: z.compile(schema), parsed: PARSED_BEFORE_COMPILING });
}

export function parseObject<T extends KubeObject>({ schema }: ResourceKind<T>, raw: unknown) {
  const parser = parsers.get(schema) ?? { schema, parsed: 0 };
  parsers.set(schema, parser);
  if (++parser.parsed === PARSED_BEFORE_COMPILING) parser.schema = z.compile(schema);
  return parser.schema.safeParse(raw) as z.ZodSafeParseResult<T>;
}
