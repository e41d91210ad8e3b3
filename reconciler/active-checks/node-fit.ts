// Whether the scheduler could put a pod on a node, going by labels and taints.
import type { Node, Pod } from '../../model/resources/core.ts';
import { keepsPodsAway, type Toleration } from '../../model/resources/dra.ts';
import type { NodeTerms, Requirement } from '../../model/resources/scheduling.ts';

export const CORDON_TAINT = 'node.kubernetes.io/unschedulable';

export function mayRunOn({ spec }: Pod, node: Node): boolean {
  const { nodeSelector = {}, affinity, tolerations = [] } = spec;
  const required = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  // The scheduler does not wait for the taint that follows a cordon.
  const ofCordon = node.spec.unschedulable ? [{ key: CORDON_TAINT, effect: 'NoSchedule' }] : [];
  return (
    Object.entries(nodeSelector).every(([key, value]) => node.metadata.labels?.[key] === value) &&
    matchesTerms(required, node) &&
    [...(node.spec.taints ?? []).filter(keepsPodsAway), ...ofCordon].every((taint) =>
      tolerations.some((toleration) => tolerates(toleration, taint)),
    )
  );
}

export function matchesTerms(terms: NodeTerms | undefined, { metadata }: Node): boolean {
  return (
    terms?.nodeSelectorTerms.some(
      ({ matchExpressions = [], matchFields = [] }) =>
        matchExpressions.length + matchFields.length > 0 &&
        matchExpressions.every((wanted) => meets(metadata.labels?.[wanted.key], wanted)) &&
        matchFields.every((wanted) => meets(metadata.name, wanted)),
    ) ?? true
  );
}

function meets(value: string | undefined, { operator, values = [] }: Requirement): boolean {
  const isListed = value !== undefined && values.includes(value);
  const outcomes: Record<string, boolean> = {
    In: isListed,
    NotIn: !isListed,
    Exists: value !== undefined,
    DoesNotExist: value === undefined,
    Gt: Number(value) > Number(values[0]),
    Lt: Number(value) < Number(values[0]),
  };
  return outcomes[operator] ?? true;
}

function tolerates(
  { key, operator = 'Equal', value = '', effect }: Toleration,
  taint: { key: string; value?: string; effect: string },
): boolean {
  if ((key && key !== taint.key) || (effect && effect !== taint.effect)) return false;
  return operator !== 'Equal' || value === (taint.value ?? '');
}
