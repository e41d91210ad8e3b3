import { clock } from '../../model/clock.ts';
import { parseTime } from '../../model/time.ts';
import type { Context } from './context.ts';
import type { RequeueAfter } from '../../adapters/background/work-queue.ts';

/** Deletes pauses and silences whose time is up. That wakes whatever waited for them. */
export async function expireControls(
  { client, view }: Pick<Context, 'view' | 'client'>,
  requeueAfter: RequeueAfter,
): Promise<void> {
  for (const informer of [view.pauses, view.silences]) {
    for (const { metadata, spec } of informer.all()) {
      const until = parseTime(spec?.until ?? '');
      if (until === undefined) continue;
      const remainingMs = until - clock.now();
      if (remainingMs > 0) requeueAfter(remainingMs);
      else await client.delete(informer.resource, metadata);
    }
  }
}
