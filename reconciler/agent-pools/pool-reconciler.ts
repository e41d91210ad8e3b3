import { hasStatus } from '../../adapters/kube/errors.ts';
import { UsageError } from '../../model/errors.ts';
import {
  AGENT_POOLS,
  DAEMON_SETS,
  type AgentPool,
  type DaemonSet,
} from '../../model/resources/agent-pool.ts';
import { findCondition, objectKey } from '../../model/resources/metadata.ts';
import { sameJson } from '../../model/same-json.ts';
import type { Context } from '../node/context.ts';
import { daemonSetName, desiredDaemonSet } from './daemon-set.ts';
import { findOverlap, poolStatus, type Problem } from './pool-status.ts';

/** `kubectl rollout restart` sets this, and that is no drift. */
const RESTARTED_AT = 'kubectl.kubernetes.io/restartedAt';

type PoolReconcilerContext = Pick<Context, 'view' | 'settings' | 'client' | 'events'>;

/** Keeps one DaemonSet for each AgentPool. Kubernetes deletes it with its pool. */
export class PoolReconciler {
  readonly #context: PoolReconcilerContext;
  /** By pool: what was last written, and the generation that it gave. */
  readonly #written = new Map<string, unknown>();

  constructor(context: PoolReconcilerContext) {
    this.#context = context;
  }

  async reconcile(name: string): Promise<void> {
    const { client, view, events } = this.#context;
    const pool = view.agentPools.get(name);
    if (!pool || pool.metadata.deletionTimestamp) return void this.#written.delete(name);

    const problem =
      (await this.#sync(pool)) ?? findOverlap(pool, view.agentPools.all(), view.nodes.all());
    const own = problem?.reason === 'NotOwned' ? undefined : this.#daemonSetOf(pool);
    const status = poolStatus(pool, own, problem);
    if (sameJson(status, pool.status)) return;
    view.agentPools.remember(await client.replaceStatus(AGENT_POOLS, pool, status));
    if (problem && findCondition(pool.status, 'Ready')?.reason !== problem.reason)
      events.record(AGENT_POOLS, pool, { type: 'Warning', ...problem });
  }

  #daemonSetOf(pool: AgentPool): DaemonSet | undefined {
    const { view, settings } = this.#context;
    const namespace = settings.agentNamespace ?? view.namespace;
    return view.daemonSets.get(objectKey({ name: daemonSetName(pool), namespace }));
  }

  /** A pool that cannot be carried out leaves its agents running as they are. */
  async #sync(pool: AgentPool): Promise<Problem | undefined> {
    const existing = this.#daemonSetOf(pool);
    const owners = existing?.metadata.ownerReferences ?? [];
    if (existing && !owners.some(({ uid }) => uid === pool.metadata.uid)) {
      const message = `the DaemonSet ${objectKey(existing.metadata)} is not this pool's; delete it, or rename the pool`;
      return { reason: 'NotOwned', message };
    }
    try {
      await this.#write(pool, existing);
      return undefined;
    } catch (error) {
      if (error instanceof UsageError || hasStatus(error, 400, 422))
        return { reason: 'Invalid', message: error.message };
      throw error;
    }
  }

  async #write(pool: AgentPool, existing: DaemonSet | undefined): Promise<void> {
    const { client, view, settings } = this.#context;
    const { metadata, spec } = desiredDaemonSet(pool, { settings, namespace: view.namespace });
    const restartedAt = existing?.spec.template.metadata?.annotations?.[RESTARTED_AT];
    if (restartedAt) spec.template.metadata.annotations[RESTARTED_AT] = restartedAt;
    const stamp = ({ metadata: { uid, generation } }: DaemonSet) => ({ uid, generation, spec });
    if (existing && sameJson(this.#written.get(pool.metadata.name), stamp(existing))) return;

    // The whole spec is replaced, since a merge would keep a container or a variable that was added.
    const labels = { ...existing?.metadata.labels, ...metadata.labels };
    const body = { metadata: { ...existing?.metadata, ...metadata, labels }, spec };
    const written = await (existing
      ? client.replace(DAEMON_SETS, body)
      : client.create(DAEMON_SETS, body));
    this.#written.set(pool.metadata.name, stamp(view.daemonSets.remember(written)));
  }
}
