import type { Store } from '../../adapters/kube/store.ts';
import type { KubeObject } from '../../model/resources/metadata.ts';
import { sameJson } from '../../model/same-json.ts';

/** How long something about each object has stayed the same, as this process has seen it. */
export class Ages<T extends KubeObject> {
  readonly #seenAt = new Map<string, number>();

  constructor(store: Store<T>, trackedFieldsOf: (object: T) => unknown) {
    store.onChange((current, previous) => {
      if (previous && !current) this.#seenAt.delete(previous.metadata.name);
      if (current && !sameJson(trackedFieldsOf(current), previous && trackedFieldsOf(previous))) {
        this.#seenAt.set(current.metadata.name, performance.now());
      }
    });
  }

  ageMs(name: string): number {
    return performance.now() - (this.#seenAt.get(name) ?? performance.now());
  }
}
