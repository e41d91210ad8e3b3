import type { Logger } from 'pino';
import { WorkQueue, type WorkQueueOptions } from '../adapters/background/work-queue.ts';
import type { KubeClient } from '../adapters/kube/client.ts';
import type { ClusterAccess } from '../adapters/kube/cluster-access.ts';
import type { LeaderElection } from '../adapters/kube/leader-election.ts';
import { Transport } from '../adapters/kube/transport.ts';
import { ExpectedError } from '../model/errors.ts';
import type { ClusterView } from './cache/cluster-view.ts';

type Caches = readonly { isFresh: boolean }[];

interface QueueOptions {
  slowRunMs?: number;
  /** Its work waits while one of these is stale, and is taken up when that is fresh again. */
  caches?: Caches;
}

interface GuardOptions {
  access: ClusterAccess;
  /** The one that fills the caches. */
  unguarded: KubeClient;
  view: ClusterView;
  election: LeaderElection | undefined;
  log: Logger;
}

const areFresh = (caches: Caches) => caches.every(({ isFresh }) => isFresh);

/** Makes the clients and the queues that work only while this replica leads, on fresh caches. */
export class WriteGuard {
  readonly queues: WorkQueue[] = [];
  lastWriteAt = -Infinity;
  readonly #options: GuardOptions;

  constructor(options: GuardOptions) {
    this.#options = options;
  }

  get isLeader(): boolean {
    return this.#options.election?.isLeader ?? true;
  }

  get mayAct(): boolean {
    return this.isLeader && this.#options.view.isFresh;
  }

  assertMayWrite(caches: Caches = this.#options.view.essential): void {
    if (!this.isLeader) throw new ExpectedError('this replica is not the leader');
    if (!areFresh(caches)) throw new ExpectedError('a cache of the cluster is stale');
    this.lastWriteAt = performance.now();
  }

  client(caches?: Caches): KubeClient {
    const { access, unguarded, view } = this.#options;
    const client = unguarded.withTransport(
      new Transport(access, () => this.assertMayWrite(caches)),
    );
    client.onUnanswered = (resource, object) => view.readBack(resource, object);
    return client;
  }

  readonly queue = (
    name: string,
    concurrency: number,
    reconcile: WorkQueueOptions['reconcile'],
    { slowRunMs, caches = this.#options.view.essential }: QueueOptions = {},
  ): WorkQueue => {
    const queue = new WorkQueue({
      ...{ name, concurrency, slowRunMs, log: this.#options.log },
      reconcile: async (key, requeueAfter) =>
        this.isLeader && areFresh(caches) ? reconcile(key, requeueAfter) : undefined,
    });
    this.queues.push(queue);
    return queue;
  };
}
