import { AUTHOR_ANNOTATION } from '../../../model/resources/authors.ts';
import {
  MAINTENANCE_ANNOTATION,
  MAINTENANCE_EVICT_ANNOTATION,
  MAINTENANCE_UNTIL_ANNOTATION,
  NODES,
} from '../../../model/resources/core.ts';
import { showsGpu } from '../../../model/resources/gpu-node.ts';
import type { Context } from '../context.ts';

/** A person's drain is an annotation, which a Node loses when it is registered again. */
export async function restoreNodeDrain(
  context: Pick<Context, 'view' | 'settings' | 'client' | 'events'>,
  name: string,
): Promise<void> {
  const { client, view, settings, events } = context;
  const node = view.nodes.get(name);
  if (!node || settings.mode === 'observe') return;
  // Another machine can take the name, so the agent has to show one of the drained GPUs.
  const drain = view
    .gpusOn(name)
    .filter(({ uuid }) => showsGpu(view.liveReport(name), uuid))
    .flatMap(({ nodeDrain }) => nodeDrain ?? [])
    .find(({ nodeUid }) => nodeUid !== node.metadata.uid);
  if (!drain || node.metadata.annotations?.[MAINTENANCE_ANNOTATION] !== undefined) return;

  const annotations = {
    [MAINTENANCE_ANNOTATION]: drain.reason,
    [MAINTENANCE_UNTIL_ANNOTATION]: drain.until ?? null,
    [MAINTENANCE_EVICT_ANNOTATION]: drain.evict === false ? 'false' : null,
    [AUTHOR_ANNOTATION]: drain.by ?? null,
  };
  view.nodes.remember(await client.patch(NODES, node, { metadata: { annotations } }));
  const message = `The Node was drained before it was registered again: ${drain.reason}`;
  events.record(NODES, node, { type: 'Normal', reason: 'DrainRestored', message });
}
