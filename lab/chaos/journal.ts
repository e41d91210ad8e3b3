import { PODS, type Pod } from '../../model/resources/core.ts';
import type { Card, Action, Snapshot } from '../invariants/snapshot.ts';
import { StoredObjects, type Change } from './stored-objects.ts';

export type Mode = Snapshot['settings']['mode'];

export type Author = NonNullable<Action['author']> & {
  name: string;
  mode?: Mode;
  hasSkewedClock?: boolean;
};

export type AuthoredAction = Action & { author?: Author };

/** A write that one of gpuwarden's processes has sent to the API server. */
export interface SentWrite {
  author: Author;
  at: number;
  plural: string;
  name: string;
  /** Both are missing if the reply was lost, and the revision if the reply has no object. */
  status?: number;
  revision?: number;
}

/** What happened outside the API server, after the change with this revision. */
export type Observation = { revision: number; at: number } & (
  { cards: Card[] } | { action: AuthoredAction }
);

/** Everything that happens in a run, to be replayed for the invariants. */
export class Journal {
  readonly changes: Change[] = [];
  readonly writes: SentWrite[] = [];
  readonly observations: Observation[] = [];
  /** The names of the pods that the workload has ended itself. */
  readonly retiredPods = new Set<string>();
  /** The names of all that have ever had a node, however briefly. */
  readonly boundPods = new Set<string>();
  readonly latest = new StoredObjects();
  #revision = 0;

  noteChange(change: Change): void {
    this.changes.push(change);
    this.latest.apply(change);
    const { plural, object, isDeletion } = change;
    if (plural === PODS.plural && !isDeletion && (object as Pod).spec.nodeName)
      this.boundPods.add(object.metadata.name);
    this.noteRevision(change.revision);
  }

  /** A process can act on the reply to its write before the watch has brought the change. */
  noteRevision(revision: number): void {
    this.#revision = Math.max(this.#revision, revision);
  }

  note(what: { cards: Card[] } | { action: AuthoredAction }): void {
    this.observations.push({ revision: this.#revision, at: Date.now(), ...what });
  }

  /** The sort is stable, so a change stays ahead of what was seen after it. */
  inOrder(): (Change | Observation)[] {
    return [...this.changes, ...this.observations].sort((a, b) => a.revision - b.revision);
  }
}
