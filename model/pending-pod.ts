// What a pod without a node waits for, as far as its claims and the controller have said.
import {
  ATTACHING_EVENT,
  NO_GPU_EVENT,
  WAIT_CAUSES,
  type Obstacle,
  type WaitCause,
} from './on-demand.ts';
import { hasFinished, type KubeEvent, type Pod } from './resources/core.ts';
import type { ResourceClaim } from './resources/dra.ts';
import type { Owner } from './resources/incident.ts';
import { failureOf, nodeOfPlaceholders, placeholdersOf } from './resources/pool-offer.ts';
import { plainLine } from './text.ts';

export interface Pending {
  /** Absent unless it is known to wait for a GPU of the fabric's pool. */
  obstacle?: Obstacle;
  /** The node for which it has placeholders. */
  attachingTo?: string;
  schedulerSays?: string;
}

export interface UnboundPod {
  namespace: string;
  name: string;
  owners: Owner[];
  createdAt: string;
  pending: Pending;
}

const isCause = (word: string): word is WaitCause => Object.hasOwn(WAIT_CAUSES, word);

export function isPending(pod: Pod): boolean {
  return !pod.spec.nodeName && !pod.metadata.deletionTimestamp && !hasFinished(pod);
}

/** `told` is the controller's last word on the pod, which can be older than its claims. */
export function pendingOf(pod: Pod, claims: ResourceClaim[], told: Obstacle | undefined): Pending {
  const waiting = claims.filter((claim) => placeholdersOf(claim).length > 0);
  const [first] = waiting;
  if (!first) {
    const scheduled = pod.status?.conditions?.find(({ type }) => type === 'PodScheduled');
    const schedulerSays = scheduled?.message && plainLine(scheduled.message);
    const isMoving = told?.cause === 'Attaching';
    return { obstacle: isMoving ? { ...told, cause: 'Rescheduling' } : told, schedulerSays };
  }
  const { reason = '', message = '' } = waiting.map(failureOf).find(Boolean) ?? {};
  if (isCause(reason)) return { obstacle: { cause: reason, message: plainLine(message) } };
  const attachingTo = nodeOfPlaceholders(first);
  const untold: Obstacle = {
    cause: 'Attaching',
    message: `it has a placeholder on ${attachingTo}`,
  };
  return { obstacle: told?.cause === 'Attaching' ? told : untold, attachingTo };
}

/** From one pod's Events. Within a second, their names are in the order of their times. */
export function lastTold(events: KubeEvent[]): Obstacle | undefined {
  const orderOf = ({ lastTimestamp, metadata }: KubeEvent) => `${lastTimestamp} ${metadata.name}`;
  const last = events
    .filter(({ reason }) => reason === ATTACHING_EVENT || reason === NO_GPU_EVENT)
    .sort((a, b) => orderOf(a).localeCompare(orderOf(b)))
    .at(-1);
  const text = plainLine(last?.message ?? '', 1000);
  if (last?.reason === ATTACHING_EVENT) return { cause: 'Attaching', message: text };
  const [, cause = '', message = ''] = /^(\w+): (.*)$/.exec(text) ?? [];
  return isCause(cause) ? { cause, message } : undefined;
}
