import type { Fabric } from '../../adapters/fabric/fabric.ts';
import { isConflict } from '../../adapters/kube/errors.ts';
import type { FabricReachability } from '../../checks/fabric-reachability.ts';
import {
  COMPOSABLE_RESOURCES,
  type ComposableResource,
  type Operation,
  type ResourceStatus,
} from '../../model/resources/composability.ts';
import { withCondition } from '../../model/resources/metadata.ts';
import { sameJson } from '../../model/same-json.ts';
import { plainLine } from '../../model/text.ts';
import type { Context } from '../context.ts';
import type { Obstacle } from '../orders/clearance.ts';
import type { OrderState } from '../orders/order-desk.ts';
import { advance, begin, countFailure } from '../orders/progress.ts';
import type { Revisit } from '../work-queue.ts';

export interface FabricContext extends Context {
  fabric: Fabric;
  reachability: FabricReachability;
}

type Step = Operation['step'];

/** Changes to store along with a move. */
interface Extras {
  operation?: Partial<Operation>;
  status?: Partial<ResourceStatus>;
}

/** One pass over one ComposableResource. Every move is stored, and storing it starts the next pass. */
export class ResourceRun {
  readonly context: FabricContext;
  readonly revisit: Revisit;
  resource: ComposableResource;

  constructor(context: FabricContext, resource: ComposableResource, revisit: Revisit) {
    this.context = context;
    this.resource = resource;
    this.revisit = revisit;
  }

  get node(): string {
    return this.resource.spec.target_node;
  }

  get status(): ResourceStatus {
    return this.resource.status ?? { state: '' };
  }

  get operation(): Operation {
    if (!this.status.operation) throw new Error(`${this.resource.metadata.name} has no operation`);
    return this.status.operation;
  }

  get isDeleted(): boolean {
    return this.resource.metadata.deletionTimestamp !== undefined;
  }

  /** The other resources on the same machine. */
  siblings(): ComposableResource[] {
    const all = this.context.view.resourcesByNode.get(this.node);
    return all.filter(({ metadata }) => metadata.uid !== this.resource.metadata.uid);
  }

  /** Throws if the node is unknown, or not on the fabric. */
  machine(): string {
    if (this.status.machine) return this.status.machine;
    const node = this.context.view.nodes.get(this.node);
    if (!node) throw new Error(`the Node ${this.node} does not exist`);
    return this.context.fabric.machineOf(node);
  }

  /** Enters a state that has an operation, at its first step. */
  async start(
    state: 'Attaching' | 'Detaching',
    step: Step,
    message: string,
    status: Partial<ResourceStatus> = {},
  ): Promise<void> {
    await this.save({
      ...this.status,
      ...status,
      state,
      error: undefined,
      operation: begin(step, message),
    });
  }

  async finish(
    state: 'Online' | 'Deleting',
    message: string,
    status: Partial<ResourceStatus> = {},
  ): Promise<void> {
    await this.save(
      { ...this.status, ...status, state, error: undefined, operation: undefined },
      message,
    );
    const reason = state === 'Online' ? 'Attached' : 'Detached';
    this.context.events.record(COMPOSABLE_RESOURCES, this.resource, {
      type: 'Normal',
      reason,
      message,
    });
  }

  /** Moves on, or waits for something that is expected soon. */
  async proceed(step: Step, message: string, extras: Extras = {}): Promise<void> {
    await this.save(this.#moved(step, message, extras, undefined));
  }

  /** Waits for something that may need a person. */
  async block(step: Step, message: string, extras: Extras = {}): Promise<void> {
    const error = plainLine(`${step}: ${message}`, 1000);
    const isNews = error !== this.status.error;
    await this.save(this.#moved(step, message, extras, error));
    const reason = this.status.state === 'Attaching' ? 'AttachBlocked' : 'DetachBlocked';
    if (isNews)
      this.context.events.record(COMPOSABLE_RESOURCES, this.resource, {
        type: 'Warning',
        reason,
        message: error,
      });
  }

  /** Blocks, and tries the step again after a growing delay. */
  async fail(step: Step, message: string, extras: Extras = {}): Promise<void> {
    const { failures, retryAt } = countFailure(this.operation, this.context.settings.retryDelay);
    await this.block(step, message, {
      ...extras,
      operation: { ...extras.operation, failures, retryAt },
    });
  }

  /** Records how an order stands that has not succeeded. */
  async awaitOrder(step: Step, order: OrderState): Promise<void> {
    if (order.state === 'BackingOff') return;
    if (order.state === 'Pending') return this.proceed(step, order.message);
    if (order.state !== 'Obstructed') return this.fail(step, order.message);
    // An attach has one step for all its waits on the host.
    return this.awaitObstacle(
      this.status.state === 'Attaching' ? step : order.obstacle.step,
      order.obstacle,
    );
  }

  awaitObstacle(step: Step, { message, isBlocker }: Omit<Obstacle, 'step'>): Promise<void> {
    return isBlocker ? this.block(step, message) : this.proceed(step, message);
  }

  async save(next: ResourceStatus, summary?: string): Promise<void> {
    const { client, view } = this.context;
    const status = withReadiness(next, summary);
    if (sameJson(status, this.resource.status)) return;
    try {
      this.resource = view.resources.remember(
        await client.replaceStatus(COMPOSABLE_RESOURCES, this.resource, status),
      );
    } catch (error) {
      // Others write its metadata. That is no reason to lose a fabric's reply.
      const latest = isConflict(error)
        ? await client.get(COMPOSABLE_RESOURCES, this.resource.metadata)
        : undefined;
      const isSameStatus =
        latest?.metadata.uid === this.resource.metadata.uid &&
        sameJson(latest.status, this.resource.status);
      if (!latest || !isSameStatus) throw error;
      this.resource = view.resources.remember(
        await client.replaceStatus(COMPOSABLE_RESOURCES, latest, status),
      );
    }
  }

  #moved(step: Step, message: string, extras: Extras, error: string | undefined): ResourceStatus {
    const operation = {
      ...advance(this.operation, step, plainLine(message, 1000)),
      ...extras.operation,
    };
    return { ...this.status, ...extras.status, operation, error };
  }
}

function withReadiness(status: ResourceStatus, summary: string | undefined): ResourceStatus {
  const { state, operation, conditions } = status;
  const message = summary ?? operation?.message;
  if (message === undefined) return status;
  const ready = {
    type: 'Ready',
    status: state === 'Online' ? 'True' : 'False',
    reason: operation?.step ?? state,
    message,
  } as const;
  return { ...status, conditions: withCondition(conditions, ready, Date.now()) };
}
