import { lemonPatch, type Lemon } from '../../../model/lemons.ts';
import { isLemon, LEMON_LABEL, NODES, type Node } from '../../../model/resources/core.ts';
import { listSome } from '../../../model/text.ts';
import type { Context } from '../../node/context.ts';

/** Writes only if the Node does not show these lemons yet. */
export async function labelNode(
  { client, view, events }: Pick<Context, 'view' | 'client' | 'events'>,
  node: Node,
  lemons: Lemon[],
): Promise<void> {
  const changes = lemonPatch(node, lemons);
  if (!changes) return;
  const written = view.nodes.remember(await client.patch(NODES, node, changes));
  if (isLemon(written) === isLemon(node)) return;
  if (!isLemon(written)) {
    const message = `The label ${LEMON_LABEL} is removed`;
    return events.record(NODES, node, { type: 'Normal', reason: 'LemonEnded', message });
  }
  const causes = lemons.map(
    ({ uuid = 'The node', faults }) =>
      `${uuid} keeps failing (${listSome(faults.map(({ reason }) => reason))})`,
  );
  const message = `${causes.join('. ')}. The label ${LEMON_LABEL} lets jobs avoid it`;
  events.record(NODES, node, { type: 'Warning', reason: 'Lemon', message });
}
