import { objectPath } from '../../../adapters/kube/client.ts';
import { clock } from '../../../model/clock.ts';
import { healthOf } from '../../../model/finding.ts';
import { isBroken } from '../../../model/health.ts';
import { NODES, REBOOT_CONDITION } from '../../../model/resources/core.ts';
import type { GpuStatus } from '../../../model/resources/gpu.ts';
import { plainLine } from '../../../model/text.ts';
import { isoTime } from '../../../model/time.ts';
import type { Context } from '../context.ts';

/** Keeps the Node condition on which people and remediation tools can act. */
export async function syncRebootCondition(
  context: Pick<Context, 'view' | 'client' | 'events'>,
  name: string,
): Promise<void> {
  const { client, view, events } = context;
  const node = view.nodes.get(name);
  const stored = node?.status?.conditions?.find(({ type }) => type === REBOOT_CONDITION);
  const { status, reason, message } = conditionFor(view.gpusOn(name));
  if (!node || (!stored && status === 'False')) return;
  if (stored?.status === status && stored.reason === reason && stored.message === message) return;

  const now = isoTime(clock.now());
  const transition = stored?.status === status ? {} : { lastTransitionTime: now };
  const condition = { type: REBOOT_CONDITION, status, reason, message, lastHeartbeatTime: now };
  const written = await client.transport.json({
    method: 'PATCH',
    path: objectPath(NODES, 'v1', { name, subresource: 'status' }),
    contentType: 'application/strategic-merge-patch+json',
    body: { status: { conditions: [{ ...condition, ...transition }] } },
  });
  view.nodes.remember(NODES.schema.parse(written));
  if (status === 'True' && stored?.status !== 'True')
    events.record(NODES, node, { type: 'Warning', reason: 'RebootRequested', message });
  if (reason === 'RebootDidNotHelp' && stored?.reason !== reason)
    events.record(NODES, node, { type: 'Warning', reason, message });
}

function conditionFor(gpus: GpuStatus[]) {
  const requests = gpus
    .flatMap(({ uuid, health, findings, repair, rebootRequest }) =>
      rebootRequest ? [{ uuid, health, findings, repair, ...rebootRequest }] : [],
    )
    .sort((a, b) => a.since.localeCompare(b.since) || a.uuid.localeCompare(b.uuid));
  const open = requests.find(({ state }) => state === 'Open');
  if (open) {
    const message = plainLine(`${open.uuid} needs a reboot of the node: ${open.message}`, 1000);
    return { status: 'True', reason: open.reason, message };
  }
  const stillBroken = requests.find((gpu) => isBroken(gpu.health) && !awaitsRetest(gpu));
  if (stillBroken) {
    const message = `${stillBroken.uuid} is still ${stillBroken.health} after a reboot, and needs a technician`;
    return { status: 'False', reason: 'RebootDidNotHelp', message };
  }
  return { status: 'False', reason: 'NoRebootNeeded', message: 'No GPU needs a reboot' };
}

/** A failed test outlasts a reboot, and says nothing of it until it has run again. */
function awaitsRetest({ findings, repair }: Pick<GpuStatus, 'findings' | 'repair'>): boolean {
  const isOnlyTest = !isBroken(healthOf(findings.filter(({ check }) => check !== 'active')));
  return isOnlyTest && repair?.step !== 'RetestFailed' && repair?.step !== 'Failed';
}
