import type { KubeReader } from '../../adapters/kube/client.ts';
import type { Job } from '../../model/resources/check-job.ts';
import { EVENTS } from '../../model/resources/core.ts';
import { SECOND } from '../../model/time.ts';

const [SHORTEST_GAP_MS, LONGEST_GAP_MS] = [2 * SECOND, 30 * SECOND];

/** The API server searches all of the namespace's Events for each look, and a refusal lasts. */
export function gapBetweenLooksMs(waitedMs: number): number {
  return Math.min(Math.max(waitedMs / 4, SHORTEST_GAP_MS), LONGEST_GAP_MS);
}

/**
 * Why Jobs have no pod. The API server takes a Job whose pods it will refuse, and only an Event
 * tells.
 */
export class PodRefusals {
  readonly #reader: KubeReader;
  readonly #byJob = new Map<string, { since: number; lookedAt: number; message?: string }>();

  constructor(reader: KubeReader) {
    this.#reader = reader;
  }

  of({ metadata }: Job): string | undefined {
    return this.#byJob.get(metadata.uid)?.message;
  }

  /** For a Job without a pod. The first call only starts the clock, since most get one at once. */
  async look({ metadata: { uid, namespace } }: Job): Promise<void> {
    const now = performance.now();
    const known = this.#byJob.get(uid) ?? { since: now, lookedAt: now };
    this.#byJob.set(uid, known);
    if (now - known.lookedAt < gapBetweenLooksMs(known.lookedAt - known.since)) return;
    known.lookedAt = now;
    const fieldSelector = `involvedObject.uid=${uid},reason=FailedCreate`;
    const events = await this.#reader.list(EVENTS, { namespace, fieldSelector });
    // Each attempt has another pod's name.
    const cause = events
      .at(-1)
      ?.message?.replace(/^.*?Error creating: (pods "[^"]*" is forbidden: )?/, '');
    known.message = cause ?? known.message;
  }

  forget({ metadata }: Job): void {
    this.#byJob.delete(metadata.uid);
  }
}
