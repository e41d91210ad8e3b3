import { changeTo, patchConditions } from '../../../adapters/kube/conditions.ts';
import { isBroken } from '../../../model/health.ts';
import { findNodeCondition, NODES, REBOOT_CONDITION } from '../../../model/resources/core.ts';
import type { GpuStatus } from '../../../model/resources/gpu.ts';
import { plainLine } from '../../../model/text.ts';
import type { Context } from '../context.ts';

/** Keeps the Node condition on which people and remediation tools can act. */
export async function syncRebootCondition(
  context: Pick<Context, 'view' | 'client' | 'events'>,
  name: string,
): Promise<void> {
  const { client, view, events } = context;
  const node = view.nodes.get(name);
  if (!node) return;
  const stored = findNodeCondition(node, REBOOT_CONDITION);
  const { status, reason, message } = conditionFor(view.gpusOn(name));
  if (!stored && status === 'False') return;
  const change = changeTo(node, { type: REBOOT_CONDITION, status, reason, message });
  if (!change) return;

  view.nodes.remember(await patchConditions(client, NODES, node, { conditions: [change] }));
  if (status === 'True' && stored?.status !== 'True')
    events.record(NODES, node, { type: 'Warning', reason: 'RebootRequested', message });
  if (reason === 'RebootDidNotHelp' && stored?.reason !== reason)
    events.record(NODES, node, { type: 'Warning', reason, message });
}

function conditionFor(gpus: GpuStatus[]) {
  const requests = gpus
    .flatMap(({ uuid, health, rebootRequest }) =>
      rebootRequest ? [{ uuid, health, ...rebootRequest }] : [],
    )
    .sort((a, b) => a.since.localeCompare(b.since) || a.uuid.localeCompare(b.uuid));
  const open = requests.find(({ state }) => state === 'Open');
  if (open) {
    const message = plainLine(`${open.uuid} needs a reboot of the node: ${open.message}`, 1000);
    return { status: 'True', reason: open.reason, message };
  }
  const stillBroken = requests.find(({ health }) => isBroken(health));
  if (stillBroken) {
    const message = `${stillBroken.uuid} is still ${stillBroken.health} after a reboot, and needs a technician`;
    return { status: 'False', reason: 'RebootDidNotHelp', message };
  }
  return { status: 'False', reason: 'NoRebootNeeded', message: 'No GPU needs a reboot' };
}
