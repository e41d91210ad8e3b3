// CoHDI's admission rules that compare two requests, which CEL cannot do.
import { CONFLICT, type ComposabilityRequest } from '../../../model/resources/composability.ts';
import { findCondition } from '../../../model/resources/metadata.ts';

/** Why an older request stands in this one's way, if one does. */
export function findConflict(
  request: ComposabilityRequest,
  all: ComposabilityRequest[],
): string | undefined {
  const wanted = request.spec?.resource;
  if (!wanted) return undefined;
  const isOlderRival = (other: ComposabilityRequest) =>
    other.spec?.resource.type === wanted.type &&
    other.spec.resource.model === wanted.model &&
    other.metadata.uid !== request.metadata.uid &&
    bySeniority(other, request) < 0;
  const oldestRival = (wantsTheSame: (other: ComposabilityRequest) => boolean) =>
    all.filter(wantsTheSame).filter(isOlderRival).sort(bySeniority)[0];
  const subject = (other: ComposabilityRequest) =>
    `the older request ${other.metadata.name} asks for ${wanted.type} ${wanted.model}`;

  if (wanted.allocation_policy === 'differentnode') {
    const rival = oldestRival(({ spec }) => spec?.resource.allocation_policy === 'differentnode');
    return rival && `${subject(rival)} with allocation_policy differentnode too`;
  }
  if (wanted.target_node) {
    const rival = oldestRival((other) => nodesOf(other).includes(wanted.target_node ?? ''));
    return rival && `${subject(rival)} on ${wanted.target_node} too`;
  }
  const rival =
    nodesOf(request).length === 0 && oldestRival((other) => nodesOf(other).length === 0);
  return rival ? `${subject(rival)} too, and neither has a node` : undefined;
}

export function nodesOf({ spec, status }: ComposabilityRequest): string[] {
  const placed = Object.values(status?.resources ?? {}).map(({ node_name }) => node_name);
  return [spec?.resource.target_node, ...placed].filter((node): node is string => Boolean(node));
}

/** Creation times are whole seconds. Within one, the request that was admitted stays so. */
function bySeniority(a: ComposabilityRequest, b: ComposabilityRequest): number {
  return (
    Date.parse(a.metadata.creationTimestamp) - Date.parse(b.metadata.creationTimestamp) ||
    standing(a) - standing(b) ||
    Number(BigInt(a.metadata.resourceVersion) - BigInt(b.metadata.resourceVersion))
  );
}

function standing({ status }: ComposabilityRequest): number {
  if (!status?.state) return 1;
  return findCondition(status, CONFLICT)?.status === 'True' ? 2 : 0;
}
