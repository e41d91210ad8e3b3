import { COMPOSABLE_RESOURCES } from '../../model/resources/composability.ts';
import { attach } from '../attach/attach.ts';
import { detach } from '../detach/detach.ts';
import type { Revisit } from '../work-queue.ts';
import { withDeviceHealth } from './device-health.ts';
import { addFinalizer, hasFinalizer, removeFinalizer } from './finalizer.ts';
import { ResourceRun, type FabricContext } from './resource-run.ts';

const READY_TO_DETACH_UUID = 'cohdi.io/ready-to-detach-device-id';
const READY_TO_DETACH_ID = 'cohdi.io/ready-to-detach-cdi-device-id';

/** Drives the ComposableResources of one node in turn, so that its machine sees one change at a time. */
export class MachineReconciler {
  readonly #context: FabricContext;
  readonly #polledAt = new Map<string, number>();

  constructor(context: FabricContext) {
    this.#context = context;
  }

  async reconcile(node: string, revisit: Revisit): Promise<void> {
    const { view, settings } = this.#context;
    if (settings.mode === 'observe') return;

    // One resource that cannot go on must not hold up the others.
    const errors: unknown[] = [];
    for (const { metadata } of view.resourcesByNode.get(node)) {
      const resource = view.resources.get(metadata.name);
      if (resource)
        await takeStep(new ResourceRun(this.#context, resource, revisit)).catch((error) =>
          errors.push(error),
        );
    }
    if (errors.length > 0) throw errors[0];
    await this.#pollHealth(node, revisit);
  }

  async #pollHealth(node: string, revisit: Revisit): Promise<void> {
    const { view, fabric, reachability, settings } = this.#context;
    const runs = view.resourcesByNode
      .get(node)
      .filter(
        ({ status }) => status?.cdi_device_id && ['Attaching', 'Online'].includes(status.state),
      )
      .map((resource) => new ResourceRun(this.#context, resource, revisit));
    const [first] = runs;
    if (!first) this.#polledAt.delete(node);
    if (!first || !reachability.isUp || !view.nodes.get(node)) return;

    const dueInMs =
      (this.#polledAt.get(node) ?? -Infinity) + settings.fabricPollInterval - performance.now();
    revisit(dueInMs > 0 ? dueInMs : settings.fabricPollInterval);
    if (dueInMs > 0) return;
    this.#polledAt.set(node, performance.now());
    const { gpus } = await fabric.readMachine(first.machine());
    for (const run of runs) {
      await run.save(
        withDeviceHealth(
          run.status,
          gpus.find(({ id }) => id === run.status.cdi_device_id),
        ),
      );
    }
  }
}

async function takeStep(run: ResourceRun): Promise<void> {
  const { client, view } = run.context;
  const { state, operation, device_id: uuid, cdi_device_id: deviceId } = run.status;
  if (!hasFinalizer(run.resource)) {
    return run.isDeleted ? undefined : addFinalizer(client, view.resources, run.resource);
  }

  if (state === 'Deleting') {
    if (!run.isDeleted) return client.delete(COMPOSABLE_RESOURCES, run.resource.metadata);
    return removeFinalizer(client, view.resources, run.resource);
  }
  if (state === 'Detaching') return operation ? detach(run) : startDetach(run);

  // An attach whose outcome is unknown has to be resolved first, or its device would leak.
  const isUnresolved = operation?.call !== undefined || (deviceId && !uuid);
  if (run.isDeleted && !isUnresolved) {
    return uuid ? startDetach(run) : run.finish('Deleting', 'no device was attached');
  }
  if (state === 'Online') return undefined;
  if (operation) return attach(run);

  const labels = run.resource.metadata.labels ?? {};
  if (labels[READY_TO_DETACH_UUID]) {
    return startDetach(run, {
      device_id: labels[READY_TO_DETACH_UUID],
      cdi_device_id: labels[READY_TO_DETACH_ID],
    });
  }
  return run.start(
    'Attaching',
    deviceId ? 'WaitForHost' : 'AttachOnFabric',
    'the attach is starting',
  );
}

function startDetach(run: ResourceRun, ids = {}): Promise<void> {
  return run.start(
    'Detaching',
    'WaitForFabric',
    'the fabric manager has to answer before anything is drained',
    ids,
  );
}
