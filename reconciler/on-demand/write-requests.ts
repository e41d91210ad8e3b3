import { clock } from '../../model/clock.ts';
import {
  COHDI_FINALIZER,
  COMPOSABILITY_REQUESTS,
  COMPOSABLE_RESOURCES,
  DELETE_DEVICE_ANNOTATION,
  isLeaving,
  type ComposabilityRequest,
} from '../../model/resources/composability.ts';
import {
  IDLE_SINCE_ANNOTATION,
  isOnDemand,
  ON_DEMAND_LABEL,
  onDemandRequestName,
} from '../../model/resources/pool-offer.ts';
import { isoTime } from '../../model/time.ts';
import { isObserving } from '../cache/settings-of.ts';
import type { Context } from '../node/context.ts';
import type { PlannedRequest } from './plan/plan-on-demand.ts';

type RequestContext = Pick<Context, 'view' | 'settings' | 'client'>;

/** One write for each of gpuwarden's own requests, so that one which fails holds up no other. */
export function requestWrites(context: RequestContext, planned: PlannedRequest[]) {
  const { view } = context;
  const byName = new Map(planned.map((one) => [onDemandRequestName(one.node, one.model), one]));
  for (const { metadata, spec } of view.requests.all().filter(isOnDemand)) {
    const { target_node: node = '', model = '' } = spec?.resource ?? {};
    if (byName.has(metadata.name) || metadata.name !== onDemandRequestName(node, model)) continue;
    byName.set(metadata.name, { node, model, size: 0, idle: [], returning: [] });
  }
  return [...byName]
    .filter(([, { node }]) => !isObserving(context, node) && !view.hasUnreadableGpu(node))
    .map(
      ([name, one]) =>
        () =>
          writeRequest(context, name, one),
    );
}

async function writeRequest(context: RequestContext, name: string, planned: PlannedRequest) {
  const { view, client } = context;
  const { node, model, size } = planned;
  const request = view.requests.get(name);
  if (!request) {
    if (size === 0) return;
    const metadata = { name, labels: { [ON_DEMAND_LABEL]: 'true' }, finalizers: [COHDI_FINALIZER] };
    const resource = { type: 'gpu', model, size, target_node: node };
    view.requests.remember(
      await client.create(COMPOSABILITY_REQUESTS, { metadata, spec: { resource } }),
    );
    return;
  }
  if (!isOnDemand(request) || request.metadata.deletionTimestamp) return;

  // A request that shrinks chooses by the marks, so they come before that, and go after it has grown.
  const isShrinking = size < (request.spec?.resource.size ?? 0);
  if (isShrinking) await markResources(context, name, planned);
  await resize(context, request, size);
  if (!isShrinking) await markResources(context, name, planned);
}

async function resize(
  { view, client }: RequestContext,
  request: ComposabilityRequest,
  size: number,
) {
  const { name } = request.metadata;
  // Its status is written all the while, and nothing in that bears on the size.
  const latest = view.requests.get(name) ?? request;
  if (size !== latest.spec?.resource.size) {
    view.requests.remember(
      await client.patch(COMPOSABILITY_REQUESTS, latest, { spec: { resource: { size } } }),
    );
  } else if (size === 0 && view.resourcesByRequest.count(name) === 0) {
    await client.delete(COMPOSABILITY_REQUESTS, latest.metadata);
    await view.requests.readBack({ name });
  }
}

async function markResources(
  { view, client }: RequestContext,
  request: string,
  { idle, returning }: PlannedRequest,
): Promise<void> {
  for (const resource of view.resourcesByRequest.get(request).filter((one) => !isLeaving(one))) {
    const { name, annotations: stored = {} } = resource.metadata;
    const idleSince = stored[IDLE_SINCE_ANNOTATION] ?? isoTime(clock.now());
    const annotations = {
      [IDLE_SINCE_ANNOTATION]: idle.includes(name) ? idleSince : null,
      [DELETE_DEVICE_ANNOTATION]: returning.includes(name) ? 'true' : null,
    };
    if (Object.entries(annotations).every(([key, value]) => (stored[key] ?? null) === value))
      continue;
    view.resources.remember(
      await client.patch(COMPOSABLE_RESOURCES, resource, { metadata: { annotations } }),
    );
  }
}
