import { summaryOf, type Incident, type IncidentSummary } from '../../model/incidents.ts';

/** It sorts by time. The name is for the many that can begin in one millisecond. */
export const placeOf = ({ startedAt, name }: IncidentSummary) => `${startedAt}_${name}`;

export const newestFirst = (a: IncidentSummary, b: IncidentSummary) =>
  placeOf(a) < placeOf(b) ? 1 : -1;

/** Keeps the newest few of any number of incidents. */
export class Newest {
  /** Newest first. */
  readonly items: IncidentSummary[] = [];
  readonly #most: number;

  constructor(most: number) {
    this.#most = most;
  }

  offer(incident: Incident): void {
    const place = placeOf(incident);
    const last = this.items[this.#most - 1];
    if (last && place <= placeOf(last)) return;
    const older = this.items.findIndex((other) => placeOf(other) <= place);
    this.items.splice(older < 0 ? this.items.length : older, 0, summaryOf(incident));
    this.items.splice(this.#most);
  }
}
