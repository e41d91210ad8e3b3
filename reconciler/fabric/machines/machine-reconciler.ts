import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import { isObserving } from '../../cache/settings-of.ts';
import type { FabricContext } from '../context.ts';
import type { OrphanWatch } from '../orphan-watch.ts';
import { dropCall } from './fabric-call.ts';
import { takeStep } from './lifecycle.ts';
import type { Mapping } from './machine-directory.ts';
import { MachinePoller } from './machine-poller.ts';
import { ResourceRun } from './resource-run.ts';

/**
 * Drives the ComposableResources of one node in turn, so that its machine sees one change at a
 * time.
 */
export class MachineReconciler {
  readonly #context: FabricContext;
  readonly #poller: MachinePoller;
  /**
   * By resource UID, the start of a call that was never sent or was refused, where the API server's
   * trouble kept that from being stored. It would be waited for as if the fabric were at work.
   */
  readonly #callsWithoutEffect = new Map<string, string>();

  constructor(context: FabricContext, orphans: OrphanWatch) {
    this.#context = context;
    this.#poller = new MachinePoller(context, orphans);
    context.view.resources.onChange((current, previous) => {
      if (previous && !current) this.#callsWithoutEffect.delete(previous.metadata.uid);
    });
  }

  async reconcile(node: string, requeueAfter: RequeueAfter): Promise<void> {
    const { view, directory } = this.#context;
    if (view.isUpstreamActive) return;
    const mapping = await directory.lookUp(node);
    const errors = isObserving(this.#context, node)
      ? []
      : await this.#takeSteps(node, mapping, requeueAfter);
    // The device of a resource that cannot be read would look like an orphan.
    const isAllRead = [...view.resources.unreadable.values()].every(
      (object) => object.node !== node,
    );
    if (isAllRead) await this.#poller.pollIfDue(node, mapping, requeueAfter);
    if (errors.length > 0) throw errors[0];
  }

  /** One resource that cannot go on must not hold up the others, so errors are returned. */
  async #takeSteps(node: string, mapping: Mapping, requeueAfter: RequeueAfter): Promise<unknown[]> {
    const { view } = this.#context;
    const errors: unknown[] = [];
    for (const { metadata } of view.resourcesByNode.get(node)) {
      const resource = view.resources.get(metadata.name);
      if (!resource || view.isUpstreamActive || view.resources.unreadable.has(metadata.name))
        continue;
      const run = new ResourceRun(this.#context, resource, mapping, requeueAfter);
      await this.#takeStep(run).catch((error) => errors.push(error));
    }
    return errors;
  }

  async #takeStep(run: ResourceRun): Promise<void> {
    const { uid } = run.resource.metadata;
    const call = run.status.operation?.call;
    if (call && call.startedAt === this.#callsWithoutEffect.get(uid)) return dropCall(run);
    try {
      await takeStep(this.#context, run);
    } catch (error) {
      if (run.callWithoutEffect) this.#callsWithoutEffect.set(uid, run.callWithoutEffect);
      throw error;
    }
  }
}
