import { clock } from '../../../model/clock.ts';
import {
  CONFLICT,
  type ChildSummary,
  type ComposabilityRequest,
  type ComposableResource,
  type RequestStatus,
} from '../../../model/resources/composability.ts';
import { withCondition } from '../../../model/resources/metadata.ts';
import type { Member, RequestPlan } from './plan-request.ts';

/** A request's status, given the devices it counts and those on their way out. */
export function requestStatus(
  request: ComposabilityRequest,
  plan: RequestPlan,
  leaving: ComposableResource[],
  backoff: RequestStatus['backoff'],
): RequestStatus {
  const { members, shortfall } = plan;
  const online = members.filter(({ child }) => child?.status?.state === 'Online').length;
  const children = [...members.map(({ child }) => child), ...leaving];
  const failing = children.find((child) => child?.status?.error);
  const error =
    shortfall?.message ?? (failing && `${failing.metadata.name}: ${failing.status?.error}`);

  let state = online === members.length ? 'Running' : 'Updating';
  if (shortfall) state = 'NodeAllocating';
  if (request.metadata.deletionTimestamp) state = 'Cleaning';

  const isReady = state === 'Running' && leaving.length === 0;
  const progress = `${online} of ${members.length} online, ${leaving.length} detaching`;
  const ready = {
    type: 'Ready',
    status: isReady ? 'True' : 'False',
    reason: shortfall?.reason ?? (state === 'Running' && !isReady ? 'Detaching' : state),
    message: error ? `${progress}; ${error}` : progress,
    observedGeneration: request.metadata.generation,
  } as const;
  const conflict = shortfall?.reason === CONFLICT ? shortfall.message : undefined;
  const admission = {
    type: CONFLICT,
    status: conflict ? 'True' : 'False',
    reason: conflict ? 'OlderRequest' : 'NoConflict',
    message: conflict ?? 'no older request asks for the same',
    observedGeneration: request.metadata.generation,
  } as const;
  const conditions = withCondition(request.status?.conditions, admission, clock.now());
  return {
    state,
    error,
    backoff,
    scalarResource: request.spec?.resource,
    resources: Object.fromEntries(members.map((member) => [member.name, summarise(member)])),
    conditions: withCondition(conditions, ready, clock.now()),
  };
}

function summarise({ node, child }: Member): ChildSummary {
  const { state = '', device_id, cdi_device_id, error } = child?.status ?? {};
  return { state, node_name: node, device_id, cdi_device_id, error };
}
