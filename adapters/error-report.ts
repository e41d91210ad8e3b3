// Node's own --enable-source-maps would keep every map in memory from the start.
import { readFileSync } from 'node:fs';
import { SourceMap, type SourceMapPayload } from 'node:module';
import { attempt, isExpected, messageOf } from '../model/errors.ts';

const BUILT_POSITION = /(file:\/\/\S+\.js):(\d+):(\d+)/g;

/** A failing reconcile is retried often, and a map is slow to read. */
const sourcePositions = new Map<string, string>();

/** The log fields for any error. Only an unexpected one has a stack. */
export function errorFields(error: unknown): { error: string; stack?: string } {
  return { error: messageOf(error), stack: isExpected(error) ? undefined : sourceStack(error) };
}

/** The stack of an error and of each cause, with the files and lines of the source. */
export function sourceStack(error: unknown): string {
  const stacks = withCauses(error).map((each) => (each as Error | null)?.stack ?? String(each));
  const maps = new Map<string, SourceMap | undefined>();
  const toSource = (position: string, file: string, line: string, column: string) => {
    const known = sourcePositions.get(position);
    if (known) return known;
    if (!maps.has(file)) maps.set(file, readMap(file));
    const entry = maps.get(file)?.findEntry(Number(line) - 1, Number(column) - 1);
    if (!entry || !('originalSource' in entry)) return position;
    const path = entry.originalSource.replace(/^(\.\.\/)+/, '');
    const found = `${path}:${entry.originalLine + 1}:${entry.originalColumn + 1}`;
    sourcePositions.set(position, found);
    return found;
  };
  return stacks.join('\nCaused by: ').replace(BUILT_POSITION, toSource);
}

function withCauses(error: unknown): unknown[] {
  // A Set's loop also visits what is added meanwhile, and ends a cycle of causes.
  const all = new Set([error]);
  for (const each of all) {
    if (each instanceof Error && each.cause !== undefined) all.add(each.cause);
    if (each instanceof AggregateError) for (const part of each.errors) all.add(part);
  }
  return [...all];
}

function readMap(builtFile: string): SourceMap | undefined {
  return attempt(() => {
    const text = readFileSync(new URL(`${builtFile}.map`), 'utf8');
    return new SourceMap(JSON.parse(text) as SourceMapPayload);
  });
}
