import type { Logger } from 'pino';
import type {
  RequeueAfter,
  WorkQueue,
  WorkQueueOptions,
} from '../../../adapters/background/work-queue.ts';
import { errorFields } from '../../../adapters/error-report.ts';
import type { KubeClient } from '../../../adapters/kube/client.ts';
import { patchConditions } from '../../../adapters/kube/conditions.ts';
import { hasStatus } from '../../../adapters/kube/errors.ts';
import type { EventRecorder } from '../../../adapters/kube/events.ts';
import { pause } from '../../../adapters/timing.ts';
import { HEALTH_LABEL, NODES, type Node } from '../../../model/resources/core.ts';
import { SECOND } from '../../../model/time.ts';
import { settingsOf } from '../../cache/settings-of.ts';
import type { Sources } from '../../cache/sources.ts';
import { isEmpty, nodeChanges, type NodeChanges } from './node-changes.ts';

const LONGEST_DELAY_MS = 30 * SECOND;
const BUSY_POLL_MS = 20;

interface Options extends Pick<Sources, 'view' | 'settings'> {
  client: KubeClient;
  log: Logger;
  /** Whether taints are being written. */
  isBusy: () => boolean;
  queue(reconcile: WorkQueueOptions['reconcile']): WorkQueue;
}

/**
 * Keeps each Node's health label and conditions. It writes one Node at a time, in a queue of its
 * own that gives way to taints, so that neither a fleet's first labels nor a refused write delays one.
 */
export class NodeHealthWriter {
  readonly queue: WorkQueue;
  readonly #options: Options;
  /** When each queued write stops giving way. A first label that says Healthy never does. */
  readonly #dueAt = new Map<string, number>();
  readonly #refused = new Set<string>();
  /** The nodes whose Event has said that another program has the condition. */
  readonly #blocked = new Set<string>();
  #retryAt = 0;

  constructor(options: Options) {
    this.#options = options;
    this.queue = options.queue((name) => this.#writeInTurn(name));
  }

  /** Queues a write, if the Node is out of date. */
  update(name: string, events: EventRecorder, requeueAfter: RequeueAfter): void {
    const node = this.#options.view.nodes.get(name);
    const changes = node && this.#changesOf(node);
    if (changes?.graceMs) requeueAfter(changes.graceMs);
    if (node && changes?.blocked.length) this.#announceBlocked(events, node, changes);
    else this.#blocked.delete(name);
    if (!changes || isEmpty(changes)) return void this.#refused.delete(name);

    const isFirstLabel = node.metadata.labels?.[HEALTH_LABEL] === undefined;
    const canWait = isFirstLabel && changes.labels?.[HEALTH_LABEL] === 'Healthy';
    if (!canWait && !this.#dueAt.has(name))
      this.#dueAt.set(name, performance.now() + LONGEST_DELAY_MS);
    this.#enqueue(name);
  }

  #enqueue(name: string): void {
    this.queue.add(name, this.#dueAt.has(name) ? 'change' : 'resync');
  }

  async #writeInTurn(name: string): Promise<void> {
    if (this.#options.isBusy() && performance.now() < (this.#dueAt.get(name) ?? Infinity)) {
      // The queue's one worker waits, which costs less than a timer for each of thousands of nodes.
      await pause(BUSY_POLL_MS);
      return this.#enqueue(name);
    }
    this.#dueAt.delete(name);
    await this.#write(name);
  }

  #changesOf(node: Node): NodeChanges {
    const { view } = this.#options;
    return nodeChanges({ view, settings: settingsOf(this.#options, node.metadata.name) }, node);
  }

  async #write(name: string): Promise<void> {
    const { client, view, log } = this.#options;
    const node = view.nodes.get(name);
    // An account that lacks the right would otherwise be refused for each node at each pass.
    const isBackingOff = this.#refused.has(name) && performance.now() < this.#retryAt;
    if (!node || isBackingOff) return;
    const changes = this.#changesOf(node);
    if (isEmpty(changes)) return;

    const { labels, conditions } = changes;
    const metadata = { resourceVersion: node.metadata.resourceVersion, labels };
    try {
      view.nodes.remember(await patchConditions(client, NODES, node, { metadata, conditions }));
    } catch (error) {
      if (hasStatus(error, 404)) return;
      if (!hasStatus(error, 403, 422)) throw error;
      return this.#noteRefusal(name, error);
    }
    log.info({ node: name, labels, conditions }, "wrote the Node's health");
    if (!this.#refused.delete(name)) return;
    this.#retryAt = 0;
    for (const other of this.#refused) this.#enqueue(other);
  }

  #noteRefusal(node: string, error: unknown): void {
    const { log, settings } = this.#options;
    if (this.#refused.size === 0)
      log.warn({ node, ...errorFields(error) }, "cannot write the Nodes' health; all else goes on");
    this.#refused.add(node);
    this.#retryAt = performance.now() + settings.retryDelay;
  }

  #announceBlocked(events: EventRecorder, node: Node, { blocked }: NodeChanges): void {
    if (this.#blocked.has(node.metadata.name)) return;
    this.#blocked.add(node.metadata.name);
    for (const { type, reason } of blocked) {
      const message = `The node should be replaced for ${reason}, but another program writes its condition ${type}, so gpuwarden does not`;
      events.record(NODES, node, { type: 'Warning', reason: 'ReplacementBlocked', message });
    }
  }
}
