import { isCollection, isNode, parse, parseDocument, visit } from 'yaml';
import { messageOf } from '../errors.ts';
import { LIMITS, limitText, type Limit } from '../limits.ts';

/** The text may well be YAML, but it is more than settings can need. */
export class ExcessiveYaml extends Error {
  constructor(limit: Limit, what: string) {
    super(`passes the limit of ${limitText(limit)} ${what}`);
  }
}

/** Reads settings that are written in YAML. Throws the parser's error, or `ExcessiveYaml`. */
export function readYaml(text: string): unknown {
  requireModestShape(text);
  try {
    return parse(text, { logLevel: 'error', maxAliasCount: LIMITS.settingsAnchorUses });
  } catch (error) {
    if (!messageOf(error).startsWith('Excessive alias count')) throw error;
    throw new ExcessiveYaml('settingsAnchorUses', 'uses of one anchor, nested ones multiplied');
  }
}

// A pass of its own, since the search for repeated keys and for anchors takes quadratic time.
function requireModestShape(text: string): void {
  const atMost = (limit: Limit, count: number, what: string) => {
    if (count > LIMITS[limit]) throw new ExcessiveYaml(limit, what);
  };
  const depthBelow = (path: readonly unknown[]) => path.filter(isCollection).length + 1;
  let aliases = 0;
  visit(parseDocument(text, { uniqueKeys: false, prettyErrors: false }), {
    Map(_, { items }, path) {
      atMost('settingsMapKeys', items.length, 'keys in a map');
      atMost('settingsDepth', depthBelow(path), 'levels of nesting');
    },
    Seq(_, { items }, path) {
      atMost('settingsListEntries', items.length, 'entries in a list');
      atMost('settingsDepth', depthBelow(path), 'levels of nesting');
    },
    Scalar(_, { source = '' }) {
      atMost('settingsValueSize', source.length, 'for one value');
    },
    Alias(_, { source }, path) {
      atMost('settingsAliases', ++aliases, 'aliases');
      if (path.some((outer) => isNode(outer) && outer.anchor === source))
        throw new ExcessiveYaml('settingsDepth', `levels of nesting, as *${source} holds itself`);
    },
  });
}
