import { clock } from '../../model/clock.ts';
import { meetsAll } from '../../model/node-selector.ts';
import {
  requirementsOf,
  type AgentPool,
  type DaemonSet,
} from '../../model/resources/agent-pool.ts';
import type { Node } from '../../model/resources/core.ts';
import { withCondition } from '../../model/resources/metadata.ts';
import { listSome, plainLine } from '../../model/text.ts';

export interface Problem {
  reason: 'Invalid' | 'NotOwned' | 'Overlap';
  message: string;
}

export function findOverlap(
  pool: AgentPool,
  pools: AgentPool[],
  nodes: Node[],
): Problem | undefined {
  const own = nodesOf(pool, nodes);
  const overlaps = pools
    .filter(({ metadata }) => metadata.uid !== pool.metadata.uid)
    .map((other) => ({ name: other.metadata.name, shared: nodesOf(other, own) }))
    .filter(({ shared }) => shared.length > 0)
    .map(({ name, shared }) => {
      const names = shared.map(({ metadata }) => metadata.name).sort();
      return `the pool ${name} also selects ${listSome(names)}`;
    });
  if (overlaps.length === 0) return undefined;
  return {
    reason: 'Overlap',
    message: `${overlaps.sort().join('; ')}. Only the agent that came first runs there`,
  };
}

function nodesOf(pool: AgentPool, nodes: Node[]): Node[] {
  const wanted = requirementsOf(pool);
  return nodes.filter(({ metadata }) => wanted && meetsAll(wanted, metadata.labels));
}

export function poolStatus(
  pool: AgentPool,
  daemonSet: DaemonSet | undefined,
  problem: Problem | undefined,
) {
  const { metadata, spec, status } = daemonSet ?? {};
  const desired = status?.desiredNumberScheduled ?? 0;
  const ready = status?.numberReady ?? 0;
  const updated = status?.updatedNumberScheduled ?? 0;
  // Kubernetes can give a re-created DaemonSet the higher observedGeneration of the deleted one.
  const isObserved = (status?.observedGeneration ?? 0) >= (metadata?.generation ?? 0);
  const isSettled = isObserved && ready === desired && updated === desired;
  const reason = problem?.reason ?? (isSettled ? 'Ready' : 'RollingOut');
  const condition = {
    type: 'Ready',
    status: reason === 'Ready' ? 'True' : 'False',
    reason,
    message: plainLine(
      problem?.message ?? `${ready} of ${desired} agents are ready, and ${updated} up to date`,
    ),
    observedGeneration: pool.metadata.generation,
  } as const;
  return {
    daemonSet: metadata && `${metadata.namespace}/${metadata.name}`,
    image: spec?.template.spec.containers[0]?.image,
    ...{ desired, ready, updated },
    conditions: withCondition(pool.status?.conditions, condition, clock.now()),
  };
}
