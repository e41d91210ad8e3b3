import { randomUUID } from 'node:crypto';
import {
  COHDI_FINALIZER,
  COMPOSABILITY_REQUESTS,
  COMPOSABLE_RESOURCES,
  type ComposabilityRequest,
  type ComposableResource,
  type WantedDevices,
} from '../../model/resources/composability.ts';
import type { Node } from '../../model/resources/core.ts';
import { MANAGED_BY_LABEL } from '../../model/resources/metadata.ts';
import { sameJson } from '../../model/same-json.ts';
import { addFinalizer, hasFinalizer, removeFinalizer } from '../machines/finalizer.ts';
import type { FabricContext } from '../machines/resource-run.ts';
import type { Revisit } from '../work-queue.ts';
import { planRequest, type Member, type RequestPlan } from './plan-request.ts';
import { requestStatus } from './request-status.ts';

const MAX_LABEL_LENGTH = 63;

/** Keeps one ComposableResource for each device that a ComposabilityRequest asks for. */
export class RequestReconciler {
  readonly #context: FabricContext;
  readonly #announced = new Map<string, string>();

  constructor(context: FabricContext) {
    this.#context = context;
  }

  async reconcile(name: string, revisit: Revisit): Promise<void> {
    const { client, view, settings } = this.#context;
    const request = view.requests.get(name);
    if (!request) return void this.#announced.delete(name);
    const children = view.resourcesByRequest.get(name);
    const plan = this.#plan(request, children);
    const leaving = children.filter(
      (child) => !plan.members.some((member) => member.child === child),
    );
    if (settings.mode === 'observe') return this.#announce(request, plan, leaving);

    if (!request.metadata.deletionTimestamp && !hasFinalizer(request))
      return addFinalizer(client, view.requests, request);
    // The names are stored first, so that a crash or a stale cache cannot create a child twice.
    const status = requestStatus(request, plan, leaving);
    const stored = sameJson(status, request.status)
      ? request
      : view.requests.remember(await client.replaceStatus(COMPOSABILITY_REQUESTS, request, status));
    if (plan.shortfall) revisit(settings.retryDelay);
    await this.#syncChildren(request, plan, leaving);
    if (request.metadata.deletionTimestamp && children.length === 0) await this.#letGo(stored);
  }

  #plan(request: ComposabilityRequest, children: ComposableResource[]): RequestPlan {
    const { view } = this.#context;
    const wanted = request.spec?.resource;
    if (request.metadata.deletionTimestamp) return { members: [] };
    const members = currentMembers(request, children);
    const invalid = (message: string) => ({ members, shortfall: { reason: 'Invalid', message } });
    if (!wanted) return invalid('spec.resource is missing');
    if (request.metadata.name.length > MAX_LABEL_LENGTH) {
      return invalid(
        `the name labels its devices, so it can have at most ${MAX_LABEL_LENGTH} characters`,
      );
    }
    return planRequest({
      wanted,
      members,
      node: (name) => view.nodes.get(name),
      fabricNodes: () => this.#fabricNodes(),
      takenNodes: () => this.#nodesOfOthers(request),
      isAllocated: ({ status }) =>
        view.claimsOn(view.gpu(status?.device_id ?? '')?.status?.devices ?? []).length > 0,
      newName: () => `${wanted.type}-${randomUUID()}`,
    });
  }

  async #syncChildren(
    request: ComposabilityRequest,
    plan: RequestPlan,
    leaving: ComposableResource[],
  ): Promise<void> {
    const { client, view } = this.#context;
    const wanted = request.spec?.resource;
    // It reaches those already leaving too: it is how a detach that waits for a pod is hurried.
    const force_detach = wanted?.force_detach ?? false;
    for (const child of view.resourcesByRequest.get(request.metadata.name)) {
      if ((child.spec.force_detach ?? false) === force_detach) continue;
      view.resources.remember(
        await client.patch(COMPOSABLE_RESOURCES, child, { spec: { force_detach } }),
      );
    }
    for (const { metadata } of leaving) {
      if (metadata.deletionTimestamp) continue;
      await client.delete(COMPOSABLE_RESOURCES, metadata);
      // The next pass must see who is leaving, or it could pick a second one.
      const deleted = await client.get(COMPOSABLE_RESOURCES, metadata);
      if (deleted) view.resources.remember(deleted);
    }
    for (const member of plan.members) {
      if (!member.child && wanted) await this.#createChild(request, member, wanted);
    }
  }

  async #createChild(
    request: ComposabilityRequest,
    { name, node }: Member,
    wanted: WantedDevices,
  ): Promise<void> {
    const { client, view } = this.#context;
    const { type, model, force_detach } = wanted;
    const metadata = {
      name,
      labels: { [MANAGED_BY_LABEL]: request.metadata.name },
      finalizers: [COHDI_FINALIZER],
    };
    const spec = { type, model, target_node: node, force_detach };
    view.resources.remember(await client.create(COMPOSABLE_RESOURCES, { metadata, spec }));
  }

  // A child whose creation went unanswered may not have reached the cache yet.
  async #letGo(request: ComposabilityRequest): Promise<void> {
    const { client, view } = this.#context;
    const { name } = request.metadata;
    const labelSelector = `${MANAGED_BY_LABEL}=${name}`;
    const children =
      name.length > MAX_LABEL_LENGTH
        ? []
        : await client.list(COMPOSABLE_RESOURCES, { labelSelector });
    if (children.length === 0 && hasFinalizer(request))
      await removeFinalizer(client, view.requests, request);
  }

  #announce(
    request: ComposabilityRequest,
    { members }: RequestPlan,
    leaving: ComposableResource[],
  ): void {
    const attaching = members.filter(({ child }) => child?.status?.state !== 'Online').length;
    const message = `Would attach ${attaching} and detach ${leaving.length}, but the mode is observe`;
    const isNews = this.#announced.get(request.metadata.name) !== message;
    this.#announced.set(request.metadata.name, message);
    if (isNews && attaching + leaving.length > 0) {
      this.#context.events.record(COMPOSABILITY_REQUESTS, request, {
        type: 'Warning',
        reason: 'Deferred',
        message,
      });
    }
  }

  #fabricNodes(): Node[] {
    const { view, fabric } = this.#context;
    const isOnFabric = (node: Node) => {
      try {
        return Boolean(fabric.machineOf(node));
      } catch {
        return false;
      }
    };
    return view.nodes
      .all()
      .filter(isOnFabric)
      .sort((a, b) => a.metadata.name.localeCompare(b.metadata.name));
  }

  #nodesOfOthers(request: ComposabilityRequest): Set<string> {
    const others = this.#context.view.requests
      .all()
      .filter(
        (other) => other !== request && other.spec?.resource.allocation_policy === 'samenode',
      );
    const nodes = others.flatMap(({ spec, status }) => [
      spec?.resource.target_node,
      ...Object.values(status?.resources ?? {}).map(({ node_name }) => node_name),
    ]);
    return new Set(nodes.filter((node) => node !== undefined));
  }
}

/** Children that are staying, and names that were stored but have no object yet. */
function currentMembers(request: ComposabilityRequest, children: ComposableResource[]): Member[] {
  const isStaying = ({ metadata, status }: ComposableResource) =>
    !metadata.deletionTimestamp && !['Detaching', 'Deleting'].includes(status?.state ?? '');
  const existing = children
    .filter(isStaying)
    .map((child) => ({ name: child.metadata.name, node: child.spec.target_node, child }));
  const planned = Object.entries(request.status?.resources ?? {})
    .filter(
      ([name, { state }]) =>
        state === '' && !children.some(({ metadata }) => metadata.name === name),
    )
    .map(([name, { node_name = '' }]) => ({ name, node: node_name }));
  return [...existing, ...planned];
}
