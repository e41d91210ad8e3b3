import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import type { FabricDevice, FabricMachine } from '../../../adapters/fabric/fabric.ts';
import type { KubeClient } from '../../../adapters/kube/client.ts';
import { isConflict } from '../../../adapters/kube/errors.ts';
import { ExpectedError } from '../../../model/errors.ts';
import type { EventRecorder } from '../../../adapters/kube/events.ts';
import { clock } from '../../../model/clock.ts';
import {
  COMPOSABLE_RESOURCES,
  type ComposabilityRequest,
  type ComposableResource,
  type Operation,
  type ResourceStatus,
} from '../../../model/resources/composability.ts';
import { MACHINE_ANNOTATION } from '../../../model/resources/core.ts';
import { MANAGED_BY_LABEL, withCondition } from '../../../model/resources/metadata.ts';
import { sameJson } from '../../../model/same-json.ts';
import type { ControllerSettings } from '../../../model/settings/definitions.ts';
import { plainLine } from '../../../model/text.ts';
import { msSince, SECOND } from '../../../model/time.ts';
import type { ClusterView } from '../../cache/cluster-view.ts';
import type { Obstacle } from '../../node/orders/obstacles.ts';
import type { OrderState } from '../../node/orders/ensure-order.ts';
import { advance, begin, countFailure } from '../../node/orders/progress.ts';
import type { FabricContext } from '../context.ts';
import type { Mapping } from './machine-directory.ts';

const BRIEF_WAIT_MS = 2 * SECOND;

export type Step = Operation['step'];

/** Other changes to store in the same write. */
interface Extras {
  operation?: Partial<Operation>;
  status?: Partial<ResourceStatus>;
}

/**
 * One pass over one ComposableResource. Every change is stored, and storing it starts the next pass.
 * It writes only that resource's status and Events. A step that does more takes what it needs.
 */
export class ResourceRun {
  readonly view: ClusterView;
  readonly settings: ControllerSettings;
  readonly requeueAfter: RequeueAfter;
  /** What its node is now, which need not be the machine that its device is on. */
  readonly mapping: Mapping;
  resource: ComposableResource;
  /** The start of a call whose intent this pass may have stored, and which is known to have had no effect. */
  callWithoutEffect: string | undefined;
  readonly #client: KubeClient;
  readonly #events: EventRecorder;

  constructor(
    {
      view,
      settings,
      client,
      events,
    }: Pick<FabricContext, 'view' | 'settings' | 'client' | 'events'>,
    resource: ComposableResource,
    mapping: Mapping,
    requeueAfter: RequeueAfter,
  ) {
    this.mapping = mapping;
    this.view = view;
    this.settings = settings;
    this.#client = client;
    this.#events = events;
    this.resource = resource;
    this.requeueAfter = requeueAfter;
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

  get request(): ComposabilityRequest | undefined {
    return this.view.requests.get(this.resource.metadata.labels?.[MANAGED_BY_LABEL] ?? '');
  }

  annotation(key: string): string | undefined {
    return annotationOf(this.resource, key);
  }

  siblings(): ComposableResource[] {
    return siblingsOf(this);
  }

  /** The machine that has its device, or may have. */
  get boundMachine(): string | undefined {
    const { machine, cdi_device_id: deviceId, operation } = this.status;
    return deviceId || operation?.call || operation?.abandonedCall ? machine : undefined;
  }

  /** Throws if there is none. The annotation is for a device whose Node went before we saw it. */
  machine(): string {
    const machine =
      this.boundMachine ?? this.mapping.machine ?? this.annotation(MACHINE_ANNOTATION);
    if (!machine) throw new ExpectedError(this.mapping.problem);
    return machine;
  }

  /** By its id, or else by its UUID, since a fabric can come to list a GPU under another id. */
  deviceOn({ gpus }: FabricMachine): FabricDevice | undefined {
    const { cdi_device_id: deviceId, device_id: uuid } = this.status;
    return gpus.find(({ id }) => id === deviceId) ?? gpus.find((gpu) => uuid && gpu.uuid === uuid);
  }

  /** Enters a state that has an operation, at its first step. */
  async start(
    state: 'Attaching' | 'Online' | 'Detaching',
    step: Step,
    message: string,
    status: Partial<ResourceStatus> = {},
  ): Promise<void> {
    await this.save({
      ...this.status,
      ...status,
      state,
      error: undefined,
      operation: { ...begin(step, message), hostBefore: this.status.operation?.hostBefore },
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
    this.announce('Normal', state === 'Online' ? 'Attached' : 'Detached', message);
  }

  announce(type: 'Normal' | 'Warning', reason: string, message: string): void {
    this.#events.record(COMPOSABLE_RESOURCES, this.resource, { type, reason, message });
  }

  /** Moves on, or waits for something that is expected soon. */
  async proceed(step: Step, message: string, extras: Extras = {}): Promise<void> {
    await this.save(this.#moved(step, message, extras, undefined));
  }

  /** Waits for something that may need a person. */
  async block(step: Step, message: string, extras: Extras = {}): Promise<void> {
    const error = plainLine(`${step}: ${message}`, 1000);
    const hasChanged = error !== this.status.error;
    await this.save(this.#moved(step, message, extras, error));
    const reason = this.status.state === 'Detaching' ? 'DetachBlocked' : 'AttachBlocked';
    if (hasChanged) this.announce('Warning', reason, error);
  }

  /** Blocks, and tries the step again after a growing delay. */
  async fail(step: Step, message: string, extras: Extras = {}): Promise<void> {
    const { failures, retryAt } = countFailure(this.operation, this.settings.retryDelay);
    await this.block(step, message, {
      ...extras,
      operation: { ...extras.operation, failures, retryAt },
    });
  }

  /** Records the state of an order that has not succeeded. */
  async awaitOrder(step: Step, order: OrderState): Promise<void> {
    if (order.state === 'BackingOff') return;
    if (order.state === 'Pending') return this.#wait(step, order.message);
    if (order.state !== 'Obstructed') return this.fail(step, order.message);
    // An attach has one step for all its waits on the host.
    return this.awaitObstacle(
      this.status.state === 'Attaching' ? step : order.obstacle.step,
      order.obstacle,
    );
  }

  awaitObstacle(step: Step, { message, isBlocker }: Omit<Obstacle, 'step'>): Promise<void> {
    return isBlocker ? this.block(step, message) : this.#wait(step, message);
  }

  async save(next: ResourceStatus, summary?: string): Promise<void> {
    const status = withReadiness(next, summary);
    if (sameJson(status, this.resource.status)) return;
    try {
      this.resource = this.view.resources.remember(
        await this.#client.replaceStatus(COMPOSABLE_RESOURCES, this.resource, status),
      );
    } catch (error) {
      // Others write its metadata. That is no reason to lose a fabric's reply.
      const latest = isConflict(error)
        ? await this.#client.get(COMPOSABLE_RESOURCES, this.resource.metadata)
        : undefined;
      const isSameStatus =
        latest?.metadata.uid === this.resource.metadata.uid &&
        sameJson(latest.status, this.resource.status);
      if (!latest || !isSameStatus) throw error;
      this.resource = this.view.resources.remember(
        await this.#client.replaceStatus(COMPOSABLE_RESOURCES, latest, status),
      );
    }
  }

  /** Most waits within a step are over at once, and a write for each would slow a large change. */
  async #wait(step: Step, message: string): Promise<void> {
    const usualMs = BRIEF_WAIT_MS + (step === 'WaitForTaint' ? this.settings.schedulerSettle : 0);
    const remainingMs = usualMs - msSince(this.operation.stepStartedAt, clock.now());
    const isBrief = step === this.operation.step && !this.status.error && remainingMs > 0;
    return isBrief ? this.requeueAfter(remainingMs) : this.proceed(step, message);
  }

  #moved(step: Step, message: string, extras: Extras, error: string | undefined): ResourceStatus {
    const operation = {
      ...advance(this.operation, step, plainLine(message, 1000)),
      ...extras.operation,
    };
    return { ...this.status, error, ...extras.status, operation };
  }
}

export type ResourceInView = Pick<ResourceRun, 'view' | 'resource'>;

/** The other resources on the same machine. */
export function siblingsOf({ view, resource }: ResourceInView): ComposableResource[] {
  const all = view.resourcesByNode.get(resource.spec.target_node);
  return all.filter(({ metadata }) => metadata.uid !== resource.metadata.uid);
}

export function annotationOf({ metadata }: ComposableResource, key: string): string | undefined {
  return metadata.annotations?.[key]?.trim() || undefined;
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
  return { ...status, conditions: withCondition(conditions, ready, clock.now()) };
}
