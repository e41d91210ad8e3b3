// A fleet's objects say the same things over and over: models, drivers, times, empty lists.
const NOTHING: readonly never[] = Object.freeze([]);
/** V8 already shares the short strings of parsed JSON. */
const SHORTEST = 11;
const LONGEST = 200;
const TEXTS_KEPT = 4096;

let recent = new Map<string, string>();
let older = new Map<string, string>();

/** Makes parsed JSON use one copy of what other objects hold too. It must not be changed afterwards. */
export function intern<T>(value: T): T {
  if (typeof value === 'string') return internText(value) as T;
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return (value.length === 0 ? NOTHING : value.map(intern)) as T;
  for (const key in value) value[key] = intern(value[key]);
  return value;
}

function internText(text: string): string {
  if (text.length < SHORTEST || text.length > LONGEST) return text;
  const known = recent.get(text);
  if (known !== undefined) return known;
  const shared = older.get(text) ?? text;
  if (recent.size >= TEXTS_KEPT) [older, recent] = [recent, new Map<string, string>()];
  recent.set(shared, shared);
  return shared;
}
