import { clock } from '../../model/clock.ts';
import { gpuName } from '../../model/gpu-uuid.ts';
import type { Notice } from '../../model/notice.ts';
import { GPUS, type Gpu, type GpuStatus } from '../../model/resources/gpu.ts';
import { sameJson } from '../../model/same-json.ts';
import { plainLine } from '../../model/text.ts';
import { isoTime } from '../../model/time.ts';
import type { Context } from './context.ts';

const HISTORY_KEPT = 20;

export type GpuWithStatus = Gpu & { status: GpuStatus };

/** Writes a Gpu's status if it has changed. Notices become its history, and Events. */
export async function storeStatus(
  { client, view, events }: Pick<Context, 'view' | 'client' | 'events'>,
  existing: Gpu | undefined,
  next: GpuStatus,
  notices: Notice[],
): Promise<GpuWithStatus> {
  if (existing?.status && sameJson(existing.status, next))
    return { ...existing, status: existing.status };

  const at = isoTime(clock.now());
  const entries = notices.map(({ reason, message }) => ({
    at,
    event: reason,
    message: plainLine(message),
  }));
  const status = { ...next, history: [...next.history, ...entries].slice(-HISTORY_KEPT) };
  const gpu =
    existing ??
    view.gpus.remember(await client.create(GPUS, { metadata: { name: gpuName(next.uuid) } }));
  const stored = view.gpus.remember(await client.replaceStatus(GPUS, gpu, status));
  for (const notice of notices) events.record(GPUS, stored, notice);
  return { ...stored, status };
}
