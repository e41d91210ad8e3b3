import { NODES } from '../../model/resources/core.ts';
import type { Context } from './context.ts';
import { describeNewFindings } from '../policy/changes.ts';

/** A finding about a whole node belongs to no Gpu, so its Event goes on the Node. */
export function recordNodeFindings(
  { view, events }: Pick<Context, 'view' | 'events'>,
  mayAct: () => boolean,
): void {
  view.gpuNodes.onChange((current, previous) => {
    const node = view.nodes.get(current?.metadata.name ?? '');
    if (!node || !current?.status || !mayAct()) return;
    for (const notice of describeNewFindings(previous?.status?.findings, current.status.findings))
      events.record(NODES, node, notice);
  });
}
