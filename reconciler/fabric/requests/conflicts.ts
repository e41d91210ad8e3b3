// CoHDI's admission rules that compare two requests, which CEL cannot do.
import { CONFLICT, type ComposabilityRequest } from '../../../model/resources/composability.ts';
import { findCondition } from '../../../model/resources/metadata.ts';
import { isOnDemand } from '../../../model/resources/pool-offer.ts';

/** Why an older request stands in this one's way, if one does. Our own stand beside any other. */
export function findConflict(
  request: ComposabilityRequest,
  all: ComposabilityRequest[],
): string | undefined {
  const wanted = request.spec?.resource;
  if (!wanted || isOnDemand(request)) return undefined;
  const isOlderDuplicate = (other: ComposabilityRequest) =>
    other.spec?.resource.type === wanted.type &&
    other.spec.resource.model === wanted.model &&
    other.metadata.uid !== request.metadata.uid &&
    !isOnDemand(other) &&
    byAge(other, request) < 0;
  const oldestDuplicate = (wantsTheSame: (other: ComposabilityRequest) => boolean) =>
    all.filter(wantsTheSame).filter(isOlderDuplicate).sort(byAge)[0];
  const subject = (other: ComposabilityRequest) =>
    `the older request ${other.metadata.name} asks for ${wanted.type} ${wanted.model}`;

  if (wanted.allocation_policy === 'differentnode') {
    const older = oldestDuplicate(
      ({ spec }) => spec?.resource.allocation_policy === 'differentnode',
    );
    return older && `${subject(older)} with allocation_policy differentnode too`;
  }
  if (wanted.target_node) {
    const older = oldestDuplicate((other) => nodesOf(other).includes(wanted.target_node ?? ''));
    return older && `${subject(older)} on ${wanted.target_node} too`;
  }
  const older =
    nodesOf(request).length === 0 && oldestDuplicate((other) => nodesOf(other).length === 0);
  return older ? `${subject(older)} too, and neither has a node` : undefined;
}

export function nodesOf({ spec, status }: ComposabilityRequest): string[] {
  const placed = Object.values(status?.resources ?? {}).map(({ node_name }) => node_name);
  return [spec?.resource.target_node, ...placed].filter((node): node is string => Boolean(node));
}

/** Creation times are whole seconds. Within one, the request that was admitted stays so. */
function byAge(a: ComposabilityRequest, b: ComposabilityRequest): number {
  return (
    Date.parse(a.metadata.creationTimestamp) - Date.parse(b.metadata.creationTimestamp) ||
    admissionRank(a) - admissionRank(b) ||
    Number(BigInt(a.metadata.resourceVersion) - BigInt(b.metadata.resourceVersion))
  );
}

function admissionRank({ status }: ComposabilityRequest): number {
  if (!status?.state) return 1;
  return findCondition(status, CONFLICT)?.status === 'True' ? 2 : 0;
}
