import type { Card, Deed } from '../invariants/scene.ts';
import { StoredObjects, type Change } from './stored-objects.ts';

export type Author = NonNullable<Deed['author']> & { name: string };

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
export type Sighting = { revision: number; at: number } & ({ cards: Card[] } | { deed: Deed });

/** Everything that happens in a run, to be replayed for the invariants. */
export class Journal {
  readonly changes: Change[] = [];
  readonly writes: SentWrite[] = [];
  readonly sightings: Sighting[] = [];
  /** The names of the pods that the workload has ended itself. */
  readonly retiredPods = new Set<string>();
  readonly latest = new StoredObjects();
  #revision = 0;

  noteChange(change: Change): void {
    this.changes.push(change);
    this.latest.apply(change);
    this.noteRevision(change.revision);
  }

  /** A process can act on the reply to its write before the watch has brought the change. */
  noteRevision(revision: number): void {
    this.#revision = Math.max(this.#revision, revision);
  }

  note(what: { cards: Card[] } | { deed: Deed }): void {
    this.sightings.push({ revision: this.#revision, at: Date.now(), ...what });
  }

  /** The sort is stable, so a change stays ahead of what was seen after it. */
  inOrder(): (Change | Sighting)[] {
    return [...this.changes, ...this.sightings].sort((a, b) => a.revision - b.revision);
  }
}
