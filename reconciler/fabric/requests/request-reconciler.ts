import { randomUUID } from 'node:crypto';
import PQueue from 'p-queue';
import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import { clock } from '../../../model/clock.ts';
import {
  COMPOSABILITY_REQUESTS,
  COMPOSABLE_RESOURCES,
  awaitsReplacement,
  UPSTREAM_LEASE,
  type ComposabilityRequest,
  type ComposableResource,
  type RequestStatus,
} from '../../../model/resources/composability.ts';
import type { Node } from '../../../model/resources/core.ts';
import { MANAGED_BY_LABEL } from '../../../model/resources/metadata.ts';
import { isOnDemand } from '../../../model/resources/pool-offer.ts';
import { sameJson } from '../../../model/same-json.ts';
import { isObserving } from '../../cache/settings-of.ts';
import { NodeLocks } from '../../node/node-locks.ts';
import type { FabricContext } from '../context.ts';
import { addFinalizer, hasFinalizer, removeFinalizer } from '../machines/finalizer.ts';
import { whyUnsupported } from '../machines/unsupported.ts';
import { planReturns } from '../swap/plan-returns.ts';
import { currentMembers, syncChildren } from './children.ts';
import { findConflict, nodesOf } from './conflicts.ts';
import { planRequest, type RequestPlan } from './plan-request.ts';
import { requestStatus } from './request-status.ts';

const MAX_LABEL_LENGTH = 63;

type RequestReconcilerContext = Pick<
  FabricContext,
  'view' | 'settings' | 'client' | 'events' | 'directory'
>;

/** Keeps one ComposableResource for each device that a ComposabilityRequest asks for. */
export class RequestReconciler {
  readonly #context: RequestReconcilerContext;
  readonly #announced = new Map<string, string | undefined>();
  /** One at a time, since each request's choice of nodes depends on the others'. */
  readonly #choices = new PQueue({ concurrency: 1 });
  readonly #targets = new NodeLocks();

  constructor(context: RequestReconcilerContext) {
    this.#context = context;
  }

  async reconcile(name: string, requeueAfter: RequeueAfter): Promise<void> {
    const { view, directory } = this.#context;
    const target = view.requests.get(name)?.spec?.resource.target_node;
    if (!target)
      return this.#choices.add(async () =>
        this.#pass(name, await directory.fabricNodes(), requeueAfter),
      );
    // Later choices see its target, so it waits only for those that are under way.
    await this.#choices.add(() => undefined);
    return this.#targets.withLock(target, () => this.#pass(name, [], requeueAfter));
  }

  async #pass(name: string, fabricNodes: Node[], requeueAfter: RequeueAfter): Promise<void> {
    const { client, view, settings } = this.#context;
    const request = view.requests.get(name);
    if (!request) return void this.#announced.delete(name);
    if (view.isUpstreamActive) return this.#yieldToUpstream(request);

    const children = view.resourcesByRequest.get(name);
    const isDeferred = this.#isObserving(request);
    const open = fabricNodes.filter(
      ({ metadata }) => isDeferred || !isObserving(this.#context, metadata.name),
    );
    const plan = this.#plan(request, children, open);
    const leaving = children.filter(
      (child) => !plan.members.some((member) => member.child === child),
    );
    if (isDeferred) return this.#announceDeferral(request, plan, leaving);
    const mayGo = request.metadata.deletionTimestamp && children.length === 0;
    if (mayGo && (await this.#finalize(request))) return;
    // In the same pass as its admission, since this write makes it look newer than requests that
    // conflict with it.
    const isNew = !request.metadata.deletionTimestamp && !hasFinalizer(request);
    const guarded = isNew ? await addFinalizer(client, view.requests, request) : request;

    const { returning, backoff } = planReturns({
      members: plan.members,
      kept: leaving.filter(awaitsReplacement),
      backoff: request.status?.backoff,
      now: clock.now(),
      retryDelay: settings.retryDelay,
    });
    // The names are stored first, so that a crash or a stale cache cannot create a child twice.
    await this.#store(guarded, requestStatus(request, plan, leaving, backoff));
    this.#announce(request, plan.shortfall?.reason, plan.shortfall?.message);
    if (plan.shortfall) requeueAfter(settings.retryDelay);
    const unwanted = leaving.filter(
      (child) => !awaitsReplacement(child) || returning.includes(child),
    );
    await syncChildren(this.#context, request, plan.members, unwanted);
  }

  #isObserving({ spec }: ComposabilityRequest): boolean {
    const node = spec?.resource.target_node;
    return node ? isObserving(this.#context, node) : this.#context.settings.mode === 'observe';
  }

  #plan(
    request: ComposabilityRequest,
    children: ComposableResource[],
    fabricNodes: Node[],
  ): RequestPlan {
    const { view } = this.#context;
    const wanted = request.spec?.resource;
    if (request.metadata.deletionTimestamp) return { members: [] };
    const members = currentMembers(request, children);
    const invalid = (message: string) => ({ members, shortfall: { reason: 'Invalid', message } });
    if (!wanted) return invalid('spec.resource is missing');
    if (request.metadata.name.length > MAX_LABEL_LENGTH) {
      return invalid(
        `the name is used as a label value, so it can have at most ${MAX_LABEL_LENGTH} characters`,
      );
    }
    const refusal = whyUnsupported(view, wanted);
    if (refusal) return { members, shortfall: { reason: 'Unsupported', message: refusal } };
    return planRequest({
      wanted,
      members,
      node: (name) => view.nodes.get(name),
      fabricNodes: fabricNodes.filter(({ metadata }) => view.vendorOf(metadata.name).canAttach),
      swappingOn: children
        .filter(({ status }) => status?.fault)
        .map(({ spec }) => spec.target_node),
      conflict: findConflict(request, view.requests.all()),
      takenNodes: () => this.#nodesOfOthers(request),
      isAllocated: ({ spec, status }) =>
        view.pluginPodsOn(spec.target_node, status?.device_id ?? '').length > 0 ||
        view.claimsOn(view.gpu(status?.device_id ?? '')?.status?.devices ?? []).length > 0,
      newName: () => `${wanted.type}-${randomUUID()}`,
    });
  }

  async #store(request: ComposabilityRequest, status: RequestStatus): Promise<void> {
    const { client, view } = this.#context;
    if (sameJson(status, request.status)) return;
    view.requests.remember(await client.replaceStatus(COMPOSABILITY_REQUESTS, request, status));
  }

  /** Returns whether it has. A child whose creation went unanswered may not be in the cache yet. */
  async #finalize(request: ComposabilityRequest): Promise<boolean> {
    const { client, view } = this.#context;
    const { name } = request.metadata;
    const labelSelector = `${MANAGED_BY_LABEL}=${name}`;
    const children =
      name.length > MAX_LABEL_LENGTH
        ? []
        : await client.list(COMPOSABLE_RESOURCES, { labelSelector });
    if (children.length > 0 || !hasFinalizer(request)) return false;
    await removeFinalizer(client, view.requests, request);
    return true;
  }

  /** A status that the operator has written is its own, and it would overwrite ours. */
  async #yieldToUpstream(request: ComposabilityRequest): Promise<void> {
    const { view } = this.#context;
    const error =
      `CoHDI's operator (${view.upstream.all().join(', ')}) holds the Lease ${UPSTREAM_LEASE}, ` +
      'so gpuwarden attaches and detaches nothing; stop the operator';
    this.#announce(request, 'UpstreamActive', error);
    if (!request.status && !this.#isObserving(request))
      await this.#store(request, { state: '', error });
  }

  #announceDeferral(
    request: ComposabilityRequest,
    { members }: RequestPlan,
    leaving: ComposableResource[],
  ): void {
    const attaching = members.filter(({ child }) => child?.status?.state !== 'Online').length;
    const message = `Would attach ${attaching} and detach ${leaving.length}, but the mode is observe`;
    this.#announce(request, attaching + leaving.length > 0 ? 'Deferred' : undefined, message);
  }

  /** Warns once of each thing that keeps a request waiting. */
  #announce(request: ComposabilityRequest, reason: string | undefined, message = ''): void {
    const { name } = request.metadata;
    if (reason && this.#announced.get(name) !== message)
      this.#context.events.record(COMPOSABILITY_REQUESTS, request, {
        type: 'Warning',
        reason,
        message,
      });
    this.#announced.set(name, reason && message);
  }

  #nodesOfOthers(request: ComposabilityRequest): Set<string> {
    const others = this.#context.view.requests
      .all()
      .filter((other) => other !== request && !isOnDemand(other))
      .filter(({ spec }) => spec?.resource.allocation_policy === 'samenode');
    return new Set(others.flatMap(nodesOf));
  }
}
