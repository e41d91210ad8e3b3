import { authorOf } from '../../model/resources/authors.ts';
import { hasExpired } from '../../model/resources/controls.ts';
import {
  drainEvicts,
  MAINTENANCE_ANNOTATION,
  MAINTENANCE_UNTIL_ANNOTATION,
} from '../../model/resources/core.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import type { Hold } from '../../model/resources/hold.ts';
import { plainLine } from '../../model/text.ts';
import { parseTime } from '../../model/time.ts';
import { isAcknowledged } from './acknowledgement.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';

function drain(reason: Hold['reason'], message: string, evict = true) {
  return {
    owner: 'Person',
    reason,
    action: evict ? 'Drain' : 'Taint',
    remedy: 'None',
    message: plainLine(message),
  } as const;
}

/** From the Node's annotation, or from that of the Node that it has replaced. */
export function nodeDrainOf(
  { gpu, lastStatus }: Placement,
  { node, now }: NodeFacts,
): GpuStatus['nodeDrain'] {
  if (!node) return undefined;
  const { uid, annotations, creationTimestamp } = node.metadata;
  const reason = annotations?.[MAINTENANCE_ANNOTATION];
  if (reason !== undefined)
    return {
      nodeUid: uid,
      reason: plainLine(reason),
      until: annotations?.[MAINTENANCE_UNTIL_ANNOTATION],
      evict: drainEvicts(node) ? undefined : false,
      by: authorOf(node),
    };
  const known = lastStatus?.nodeDrain;
  if (!known || known.nodeUid === uid || hasExpired(known.until, now)) return undefined;
  return isAcknowledged(creationTimestamp, { gpu }, now) ? undefined : known;
}

function describe({ reason, until }: { reason: string; until?: string }): string {
  if (until === undefined || parseTime(until) !== undefined) return reason;
  return `${reason} (with no end, since ${JSON.stringify(until)} is not a time such as 2027-01-10T12:00:00Z)`;
}

/** The holds that people ask for: on the GPU, on its Node, or through a condition of the Node. */
export function maintenanceHolds(placement: Placement, facts: NodeFacts) {
  const { name, node, now, settings } = facts;
  const onNode = nodeDrainOf(placement, facts);
  const requests = [
    placement.gpu?.spec?.maintenance,
    onNode && { ...onNode, reason: `${name} is drained: ${onNode.reason}` },
  ].filter((request) => request && !hasExpired(request.until, now));
  const request = requests.find((request) => request?.evict !== false) ?? requests[0];
  const condition = node?.status?.conditions?.find(
    ({ type, status }) => status === 'True' && settings.maintenanceConditions.includes(type),
  );
  return [
    ...(request ? [drain('Maintenance', describe(request), request.evict)] : []),
    ...(condition ? [drain('NodeMaintenance', `${name} has the condition ${condition.type}`)] : []),
  ];
}
