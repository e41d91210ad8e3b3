// A fleet's objects say the same things over and over: models, drivers, times, empty lists.
const NOTHING: readonly never[] = Object.freeze([]);
/** V8 already shares the short strings of parsed JSON. */
const SHORTEST = 11;
const LONGEST = 200;
const KEPT = 4096;
/** Looking these up would find nothing, and push out what others share. */
const UNIQUE_FIELDS = new Set(['uid', 'podUid', 'uuid', 'gpuUuid', 'serial']);

/** Keeps the values that were asked for lately. */
class Copies<T> {
  #recent = new Map<string, T>();
  #older = new Map<string, T>();

  /** The copy with this key, which `value` becomes if there is none. */
  of(key: string, value: T): T {
    const known = this.#recent.get(key);
    if (known !== undefined) return known;
    const shared = this.#older.get(key) ?? value;
    if (this.#recent.size >= KEPT)
      [this.#older, this.#recent] = [this.#recent, new Map<string, T>()];
    this.#recent.set(key, shared);
    return shared;
  }
}

const texts = new Copies<string>();
const conditionLists = new Copies<unknown>();

/** Makes parsed JSON use one copy of what other objects hold too. It must not be changed afterwards. */
export function intern<T>(value: T): T {
  if (typeof value === 'string') return internText(value) as T;
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return (value.length === 0 ? NOTHING : value.map(intern)) as T;
  for (const key in value) if (!UNIQUE_FIELDS.has(key)) value[key] = intern(value[key]);
  // The healthy GPUs of a node have the same ones.
  if ('conditions' in value && value.conditions)
    value.conditions = conditionLists.of(JSON.stringify(value.conditions), value.conditions);
  return value;
}

function internText(text: string): string {
  return text.length < SHORTEST || text.length > LONGEST ? text : texts.of(text, text);
}
