import { objectKey, type KubeObject } from '../../model/resources/metadata.ts';

export type ChangeListener<T> = (current: T | undefined, previous: T | undefined) => void;

export function isSameVersion({ metadata: a }: KubeObject, { metadata: b }: KubeObject): boolean {
  return a.uid === b.uid && a.resourceVersion === b.resourceVersion;
}

/** Objects grouped by keys derived from them, kept up to date by their store. */
export class Index<T extends KubeObject> {
  /** Most groups have one member, for which a Set would take more memory than the key. */
  readonly #groups = new Map<string, T | Set<T>>();
  readonly #keysOf: (object: T) => (string | undefined)[];

  constructor(keysOf: (object: T) => (string | undefined)[]) {
    this.#keysOf = keysOf;
  }

  get(key: string): T[] {
    const group = this.#groups.get(key);
    if (group instanceof Set) return [...group];
    return group ? [group] : [];
  }

  /** Copies nothing, so it must be read before the store changes. */
  each(key: string): Iterable<T> {
    const group = this.#groups.get(key) ?? [];
    return Symbol.iterator in group ? group : [group];
  }

  count(key: string): number {
    const group = this.#groups.get(key);
    return group instanceof Set ? group.size : Number(group !== undefined);
  }

  keys(): string[] {
    return [...this.#groups.keys()];
  }

  keysOf(object: T | undefined): string[] {
    return object ? this.#keysOf(object).filter((key) => key !== undefined) : [];
  }

  update(current: T | undefined, previous: T | undefined): void {
    for (const key of this.keysOf(previous)) this.#remove(key, previous as T);
    for (const key of this.keysOf(current)) this.#add(key, current as T);
  }

  #add(key: string, object: T): void {
    const group = this.#groups.get(key);
    if (group instanceof Set) group.add(object);
    else this.#groups.set(key, group ? new Set([group, object]) : object);
  }

  #remove(key: string, object: T): void {
    const group = this.#groups.get(key);
    if (group instanceof Set) group.delete(object);
    if (group === object || this.count(key) === 0) this.#groups.delete(key);
  }
}

/** The cached objects of one kind. */
export class Store<T extends KubeObject> {
  readonly #objects = new Map<string, T>();
  readonly #indexes: Index<T>[] = [];
  readonly #listeners: ChangeListener<T>[] = [];

  get size(): number {
    return this.#objects.size;
  }

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  all(): T[] {
    return [...this.#objects.values()];
  }

  index(keysOf: (object: T) => (string | undefined)[]): Index<T> {
    const index = new Index(keysOf);
    for (const object of this.#objects.values()) index.update(object, undefined);
    this.#indexes.push(index);
    return index;
  }

  /** A listener should do no more than queue a key. */
  onChange(listener: ChangeListener<T>): void {
    this.#listeners.push(listener);
  }

  protected set(key: string, current: T | undefined): void {
    const previous = this.#objects.get(key);
    if (!current && !previous) return;
    if (current) this.#objects.set(key, current);
    else this.#objects.delete(key);
    for (const index of this.#indexes) index.update(current, previous);
    for (const listener of this.#listeners) listener(current, previous);
  }

  /** Swaps the whole content in one step. An object made again under its name counts as changed. */
  protected replaceAll(objects: T[]): void {
    const listed = new Map(objects.map((object) => [objectKey(object.metadata), object]));
    for (const key of [...this.#objects.keys()]) {
      if (!listed.has(key)) this.set(key, undefined);
    }
    for (const [key, object] of listed) {
      const cached = this.#objects.get(key);
      if (!cached || !isSameVersion(cached, object)) this.set(key, object);
    }
  }
}
