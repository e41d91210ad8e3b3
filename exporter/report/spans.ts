/** In epoch milliseconds. */
export interface Span {
  from: number;
  to: number;
}

export const lengthOf = ({ from, to }: Span) => Math.max(to - from, 0);

export const totalOf = (spans: Span[]) => spans.reduce((sum, span) => sum + lengthOf(span), 0);

export function clip<T extends Span>(span: T, { from, to }: Span): T {
  if (span.from >= from && span.to <= to) return span;
  return { ...span, from: Math.max(span.from, from), to: Math.min(span.to, to) };
}

export const byStart = (a: Span, b: Span) => a.from - b.from;

/** Those that overlap or touch become one. Oldest first. */
export function merged(spans: Span[]): Span[] {
  const result: Span[] = [];
  for (const { from, to } of spans.toSorted(byStart)) {
    const last = result.at(-1);
    if (last && from <= last.to) last.to = Math.max(last.to, to);
    else result.push({ from, to });
  }
  return result;
}

/** What is left of a span. `taken` has to be merged. */
export function without<T extends Span>(span: T, taken: Span[]): T[] {
  const rest: T[] = [];
  let { from } = span;
  for (const other of taken) {
    if (other.to <= from || other.from >= span.to) continue;
    if (other.from > from) rest.push({ ...span, from, to: other.from });
    from = other.to;
  }
  return from < span.to ? [...rest, { ...span, from }] : rest;
}
