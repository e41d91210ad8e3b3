import {
  COHDI_FINALIZER,
  COMPOSABLE_RESOURCES,
  isLeaving,
  type ComposabilityRequest,
  type ComposableResource,
} from '../../../model/resources/composability.ts';
import { MANAGED_BY_LABEL } from '../../../model/resources/metadata.ts';
import type { Context } from '../../node/context.ts';
import type { Member } from './plan-request.ts';

/** Children that are staying, and names that were stored but have no object yet. */
export function currentMembers(
  request: ComposabilityRequest,
  children: ComposableResource[],
): Member[] {
  const existing = children
    .filter((child) => !isLeaving(child))
    .map((child) => ({ name: child.metadata.name, node: child.spec.target_node, child }));
  const planned = Object.entries(request.status?.resources ?? {})
    .filter(
      ([name, { state }]) =>
        state === '' && !children.some(({ metadata }) => metadata.name === name),
    )
    .map(([name, { node_name = '' }]) => ({ name, node: node_name }));
  return [...existing, ...planned];
}

/** Makes a request's ComposableResources what was planned. */
export async function syncChildren(
  context: Pick<Context, 'view' | 'client'>,
  request: ComposabilityRequest,
  members: Member[],
  unwanted: ComposableResource[],
): Promise<void> {
  const { client, view } = context;
  // It reaches those already leaving too: it is how a detach that waits for a pod is hurried.
  const force_detach = request.spec?.resource.force_detach ?? false;
  for (const child of view.resourcesByRequest.get(request.metadata.name)) {
    if ((child.spec.force_detach ?? false) === force_detach) continue;
    view.resources.remember(
      await client.patch(COMPOSABLE_RESOURCES, child, { spec: { force_detach } }),
    );
  }
  for (const { metadata } of unwanted) {
    if (metadata.deletionTimestamp) continue;
    await client.delete(COMPOSABLE_RESOURCES, metadata);
    // The next pass must see who is leaving, or it could pick a second one.
    const deleted = await client.get(COMPOSABLE_RESOURCES, metadata);
    if (deleted) view.resources.remember(deleted);
  }
  for (const member of members) {
    if (!member.child) await createChild(context, request, member);
  }
}

async function createChild(
  { client, view }: Pick<Context, 'view' | 'client'>,
  request: ComposabilityRequest,
  { name, node }: Member,
): Promise<void> {
  if (!request.spec) return;
  const { type, model, force_detach } = request.spec.resource;
  const metadata = {
    name,
    labels: { [MANAGED_BY_LABEL]: request.metadata.name },
    finalizers: [COHDI_FINALIZER],
  };
  const spec = { type, model, target_node: node, force_detach };
  view.resources.remember(await client.create(COMPOSABLE_RESOURCES, { metadata, spec }));
}
