export type NodeSelector = (labels: Record<string, string> | undefined) => boolean;

const TERM = /^(!?)([\w./-]+)(?:\s*(!=|==?)\s*([\w.-]*))?$/;

/** Reads `all`, `none`, or kubectl's equality selectors: `a=b,c!=d,e,!f`. */
export function parseNodeSelector(text: string): NodeSelector | undefined {
  if (['all', 'true', 'on'].includes(text)) return () => true;
  if (['none', 'false', 'off'].includes(text)) return () => false;
  const terms = text.split(',').map((term) => parseTerm(term.trim()));
  if (terms.includes(undefined)) return undefined;
  return (labels) => terms.every((term) => term?.(labels));
}

function parseTerm(term: string): NodeSelector | undefined {
  const [, negated, key, operator, value] = TERM.exec(term) ?? [];
  if (!key || (negated && operator)) return undefined;
  if (operator === '!=') return (labels) => labels?.[key] !== value;
  if (operator) return (labels) => labels?.[key] === value;
  return (labels) => Object.hasOwn(labels ?? {}, key) === !negated;
}
