import { hash } from 'node:crypto';
import type { FabricDevice, FabricMachine } from '../../adapters/fabric/fabric.ts';
import { isConflict } from '../../adapters/kube/errors.ts';
import { clock } from '../../model/clock.ts';
import {
  COHDI_FINALIZER,
  COMPOSABLE_RESOURCES,
  ORPHAN_ANNOTATION,
  READY_TO_DETACH_UUID,
  type ComposableResource,
} from '../../model/resources/composability.ts';
import { NODES } from '../../model/resources/core.ts';
import { GPU_NODES, type Orphan } from '../../model/resources/gpu-node.ts';
import { sameJson } from '../../model/same-json.ts';
import { isoTime, msSince } from '../../model/time.ts';
import type { Context } from '../node/context.ts';
import { isObserving } from '../cache/settings-of.ts';
import { markedDevice, records } from './takeover/recorded-devices.ts';
import { isInherited } from './takeover/take-over.ts';

type OrphanWatchContext = Pick<Context, 'view' | 'settings' | 'client' | 'events'>;

/** Finds the GPUs on a machine that no resource records. It detaches them only if told to. */
export class OrphanWatch {
  readonly #context: OrphanWatchContext;
  /** Also in the GpuNode, so that a restart keeps the times, but a node need not have one. */
  readonly #byNode = new Map<string, Orphan[]>();

  constructor(context: OrphanWatchContext) {
    this.#context = context;
  }

  all(): (Orphan & { node: string })[] {
    return [...this.#byNode].flatMap(([node, orphans]) =>
      orphans.map((orphan) => ({ ...orphan, node })),
    );
  }

  forget(node: string): void {
    this.#byNode.delete(node);
  }

  async compare(node: string, machine: string, reading: FabricMachine): Promise<void> {
    const { view, settings } = this.#context;
    const resources = view.resourcesByNode.get(node);
    if (reading.busyWith || resources.some(hasUnresolvedAttach)) return;

    const known = this.#byNode.get(node) ?? view.gpuNodes.get(node)?.spec?.orphans ?? [];
    // Two Nodes can be one machine, by a mistake or after a change of name.
    const isRecorded = (gpu: FabricDevice) =>
      resources.some((resource) => records(resource, gpu)) ||
      view.resourcesByDevice.get(gpu.id).some(({ status }) => status?.machine === machine);
    const unrecorded = reading.gpus.filter((gpu) => !isRecorded(gpu));
    const orphans = unrecorded.map(({ id, uuid }) => {
      const since = known.find(({ device }) => device === id)?.since;
      if (!since) this.#announce(node, id, uuid);
      return { device: id, uuid, since: since ?? isoTime(clock.now()) };
    });
    this.#byNode.set(node, orphans);
    await this.#store(node, orphans);

    if (settings.orphans !== 'detach' || isObserving(this.#context, node)) return;
    const due = orphans.filter(({ since }) => msSince(since, clock.now()) >= settings.orphanGrace);
    for (const gpu of unrecorded.filter(({ id }) => due.some(({ device }) => device === id)))
      await this.#createResource(node, gpu);
  }

  #announce(name: string, device: string, uuid: string | undefined): void {
    const { view, events, settings } = this.#context;
    const node = view.nodes.get(name);
    const isDetached = settings.orphans === 'detach' && !isObserving(this.#context, name);
    const due = isoTime(clock.now() + settings.orphanGrace);
    const message =
      `Device ${device}${uuid ? ` (${uuid})` : ''} is attached, but no ComposableResource records it; ` +
      (isDetached ? `it will be detached after ${due}` : 'it is left alone');
    if (node) events.record(NODES, node, { type: 'Warning', reason: 'OrphanDevice', message });
  }

  async #store(node: string, orphans: Orphan[]): Promise<void> {
    const { client, view } = this.#context;
    const gpuNode = view.gpuNodes.get(node);
    if (!gpuNode || sameJson(gpuNode.spec?.orphans ?? [], orphans)) return;
    const spec = { orphans: orphans.length > 0 ? orphans : null };
    view.gpuNodes.remember(await client.patch(GPU_NODES, gpuNode, { spec }));
  }

  /** The resource takes the device over, and detaches it like any other. */
  async #createResource(node: string, { id, uuid, model = '' }: FabricDevice): Promise<void> {
    const { client, view } = this.#context;
    const digest = hash('sha256', `${node}/${id}`).slice(0, 16);
    const metadata = {
      name: `gpu-orphan-${digest}`,
      labels: uuid ? { [READY_TO_DETACH_UUID]: uuid } : {},
      annotations: { [ORPHAN_ANNOTATION]: id },
      finalizers: [COHDI_FINALIZER],
    };
    const spec = { type: 'gpu', model, target_node: node };
    try {
      view.resources.remember(await client.create(COMPOSABLE_RESOURCES, { metadata, spec }));
    } catch (error) {
      if (!isConflict(error)) throw error;
    }
  }
}

/** While an attach has no outcome, a device without a resource may be that outcome. */
function hasUnresolvedAttach(resource: ComposableResource): boolean {
  const { operation, device_id: uuid, cdi_device_id: deviceId } = resource.status ?? {};
  if (uuid || deviceId || markedDevice(resource)) return false;
  return Boolean(operation?.call ?? operation?.abandonedCall) || isInherited(resource);
}
