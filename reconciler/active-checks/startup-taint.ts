// A Node that registers with this taint gets no work before its agent's first report.
import { STARTUP_TAINT } from '../../model/resources/acceptance.ts';
import { NODES, type Node } from '../../model/resources/core.ts';
import type { Context } from '../node/context.ts';
import { isEnforced, schedulerWaitMs } from '../node/taint/enforcement.ts';

/** Also in observe mode and during a pause, or the node would never get work. */
export async function liftStartupTaint(
  context: Pick<Context, 'view' | 'settings' | 'ages' | 'client' | 'events'>,
  node: Node,
): Promise<void> {
  const { client, view, events } = context;
  if (!areHoldsInForce(context, node)) return;
  const taints = node.spec.taints?.filter(({ key }) => key !== STARTUP_TAINT);
  view.nodes.remember(await client.patch(NODES, node, { spec: { taints } }));
  const message = `Removed the taint ${STARTUP_TAINT}. Any GPU that has a check to pass is held`;
  events.record(NODES, node, { type: 'Normal', reason: 'StartupTaintRemoved', message });
}

function areHoldsInForce(context: Pick<Context, 'view' | 'settings' | 'ages'>, node: Node) {
  const { view } = context;
  const { name } = node.metadata;
  return view.liveReport(name)?.gpus.every(({ uuid, presence }) => {
    if (presence === 'Removed') return true;
    const gpu = view.gpuOn(name, uuid);
    if (!gpu) return false;
    // A gate with no hold is not decided yet.
    if (gpu.holds.length === 0) return !gpu.acceptance;
    if (node.spec.unschedulable) return true;
    return gpu.devices.length > 0 && isEnforced(context, gpu) && schedulerWaitMs(context, gpu) <= 0;
  });
}
