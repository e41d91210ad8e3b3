import { hasShortId } from '../../model/gpu-uuid.ts';
import { isPresent } from '../../model/resources/gpu-node.ts';
import type { NodeFacts } from './node-facts.ts';

/**
 * After a rollback, a node can have an agent from before its vendor was known. That agent sees none
 * of its GPUs, which must not make them lost. The id tells, since earlier CRDs drop `vendor`.
 */
export function withoutBlindAgent(facts: NodeFacts): NodeFacts {
  const report = facts.gpuNode?.status;
  if (!report || report.vendor) return facts;
  // A node's name can pass from one vendor's server to another's.
  const isBlind =
    report.gpus.every((gpu) => !isPresent(gpu) && (!gpu.uuid || hasShortId(gpu.uuid))) &&
    facts.storedUuids.some((uuid) => hasShortId(uuid) && !facts.gpu(uuid)?.status?.retiredAt);
  return isBlind ? { ...facts, gpuNode: undefined, isAgentAlive: false } : facts;
}
