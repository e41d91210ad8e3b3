import { sameJson } from '../../../model/same-json.ts';
import { isoTime } from '../../../model/time.ts';

/** The model's stored objects, by plural and name. They are replaced, and never changed in place. */
export class Store {
  version = 1;
  #kinds = new Map();

  get(plural, name) {
    return this.#kind(plural).objects.get(name);
  }

  all(plural) {
    return [...this.#kind(plural).objects.values()];
  }

  changesSince(plural, version) {
    return this.#kind(plural).changes.filter((change) => change.version > version);
  }

  /** Returns what ends the subscription. */
  subscribe(plural, listener) {
    const { listeners } = this.#kind(plural);
    listeners.add(listener);
    return () => listeners.delete(listener);
  }

  /** Creates the object, or merges these fields into it. */
  apply(plural, name, fields) {
    const before = this.get(plural, name);
    return this.commit(plural, before, merged(before ?? this.born({ metadata: { name } }), fields));
  }

  remove(plural, name) {
    const before = this.get(plural, name);
    if (before) this.commit(plural, before, deleted(before));
  }

  born(object) {
    const given = { uid: `uid-${this.version}`, creationTimestamp: isoTime(Date.now()) };
    return { ...object, metadata: { ...object.metadata, ...given, generation: 1 } };
  }

  commit(plural, before, next) {
    if (before && next && sameJson(before, next)) return before;
    const { objects, changes, listeners } = this.#kind(plural);
    const version = ++this.version;
    const { metadata, ...rest } = next ?? before;
    const isNewSpec = before && !sameJson(before.spec, rest.spec);
    const generation = metadata.generation + (isNewSpec ? 1 : 0);
    const object = {
      ...rest,
      metadata: { ...metadata, generation, resourceVersion: `${version}` },
    };
    if (next) objects.set(metadata.name, object);
    else objects.delete(metadata.name);

    const change = { version, object, before, isGone: !next };
    changes.push(change);
    for (const listener of listeners) listener(change);
    return object;
  }

  #kind(plural) {
    if (!this.#kinds.has(plural))
      this.#kinds.set(plural, { objects: new Map(), changes: [], listeners: new Set() });
    return this.#kinds.get(plural);
  }
}

/** What is left of an object after a delete: nothing, unless a finalizer keeps it. */
export function deleted(object) {
  const { finalizers = [], deletionTimestamp = isoTime(Date.now()) } = object.metadata;
  return finalizers.length > 0 ? merged(object, { metadata: { deletionTimestamp } }) : undefined;
}

/** A JSON merge patch. */
export function merged(target, patch) {
  if (typeof patch !== 'object' || Array.isArray(patch)) return patch;
  const result = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (value !== undefined) result[key] = merged(result[key], value);
  }
  return result;
}
