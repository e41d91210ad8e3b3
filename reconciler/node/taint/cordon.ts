// A cordon, and not a taint on the Node: the vendor's own DaemonSet pods can come back past it.
import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import { clock } from '../../../model/clock.ts';
import { CORDON_CAUSES } from '../../../model/isolation.ts';
import { CORDON_ANNOTATION, NODES } from '../../../model/resources/core.ts';
import {
  hasHold,
  holdsInForce,
  needsCordon,
  type GpuStatus,
} from '../../../model/resources/gpu.ts';
import { isoTime } from '../../../model/time.ts';
import type { Context } from '../context.ts';
import { explainNamedClaim, hasNamedClaimToFree } from '../evict/named-claims.ts';
import { isEnforced, schedulerWaitMs } from './enforcement.ts';

/** One that someone else has made does the same job, and stays theirs. */
export async function placeCordon(
  context: Pick<Context, 'view' | 'settings' | 'reader' | 'client' | 'events'>,
  name: string,
  statuses: GpuStatus[],
): Promise<void> {
  const { client, view, settings, events } = context;
  const node = view.nodes.get(name);
  if (!node || node.spec.unschedulable || settings.mode === 'observe') return;
  let why = statuses.map(explainCordon).find(Boolean);
  for (const status of statuses.filter((status) => holdsInForce(status).length > 0))
    why ??= await explainNamedClaim(context, status);
  if (!why) return;
  const changes = {
    metadata: { annotations: { [CORDON_ANNOTATION]: isoTime(clock.now()) } },
    spec: { unschedulable: true },
  };
  view.nodes.remember(await client.patch(NODES, node, changes));
  events.record(NODES, node, { type: 'Warning', reason: 'Cordoned', message: why });
}

/** Holds that have moved to rules keep the cordon until the scheduler has had time to see those. */
export async function liftCordon(
  context: Pick<Context, 'view' | 'settings' | 'ages' | 'client' | 'events'>,
  name: string,
  requeueAfter: RequeueAfter,
): Promise<void> {
  const { client, view, events } = context;
  const node = view.nodes.get(name);
  if (node?.metadata.annotations?.[CORDON_ANNOTATION] === undefined) return;
  const statuses = view.gpusOn(name);
  if (statuses.some(({ pluginRestart }) => pluginRestart?.pods)) return;
  // The vendor's operator has found the node cordoned, and counts on that.
  if (statuses.some(explainCordon) || view.vendor.operator.isInUpgrade(node.metadata.labels))
    return;
  if (statuses.some((status) => hasNamedClaimToFree(context, status))) return;
  const held = statuses.filter((status) => holdsInForce(status).length > 0);
  if (held.some((status) => status.devices.length === 0 || !isEnforced(context, status))) return;
  const remainingMs = Math.max(...held.map((status) => schedulerWaitMs(context, status)));
  if (remainingMs > 0) return requeueAfter(remainingMs);

  const changes = {
    metadata: { annotations: { [CORDON_ANNOTATION]: null } },
    spec: { unschedulable: null },
  };
  view.nodes.remember(await client.patch(NODES, node, changes));
  const message =
    held.length > 0
      ? 'DeviceTaintRules now keep pods off its held GPUs'
      : 'No GPU is held any more';
  events.record(NODES, node, { type: 'Normal', reason: 'Uncordoned', message });
}

function explainCordon(status: GpuStatus): string | undefined {
  // While its drain is held back, a cordon would only keep other pods out for nothing.
  const reboot = holdsInForce(status).find(
    ({ reason, action }) => reason === 'NodeReboot' && action === 'Drain',
  );
  if (reboot) return reboot.message;
  const ofWholeNode = holdsInForce(status).find(({ wholeNode }) => wholeNode);
  if (ofWholeNode)
    return `${status.uuid} is held for ${ofWholeNode.reason}, and the training profile keeps new work off the whole node`;
  if (status.devices.length === 0 && hasHold(status, 'Acceptance'))
    return `${status.uuid} is held for Acceptance, and has no device name yet that a rule could taint`;
  const [hold] = holdsInForce(status);
  const cause = status.isolation?.cause;
  if (!hold || !needsCordon(status) || !cause) return undefined;
  return `${status.uuid} is held for ${hold.reason}. The whole node is cordoned, because ${CORDON_CAUSES[cause]}`;
}
