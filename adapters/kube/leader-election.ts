import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Logger } from 'pino';
import { clock } from '../../model/clock.ts';
import { LEASES, microTime, type Lease } from '../../model/resources/core.ts';
import type { ObjectRef } from '../../model/resources/metadata.ts';
import { errorFields } from '../error-report.ts';
import { pause, TIMED_OUT, within } from '../timing.ts';
import type { KubeClient } from './client.ts';
import { isConflict } from './errors.ts';

export const LEADER_LEASE = 'gpuwarden-controller';
/** Finds it without knowing the controller's namespace. */
export const LEADER_LEASES = { fieldSelector: `metadata.name=${LEADER_LEASE}` };

/** Expiry is timed on this process's monotonic clock, so clocks need not agree. */
export class LeaderElection {
  readonly #identity = `${hostname()}_${randomUUID()}`;
  readonly #client: KubeClient;
  readonly #lease: ObjectRef;
  readonly #durationMs: number;
  readonly #log: Logger;
  #observed = { resourceVersion: '', at: 0 };
  #mayActUntil = 0;

  constructor(client: KubeClient, namespace: string, durationMs: number, log: Logger) {
    this.#client = client;
    this.#lease = { name: LEADER_LEASE, namespace };
    this.#durationMs = durationMs;
    this.#log = log;
  }

  get isLeader(): boolean {
    return performance.now() < this.#mayActUntil;
  }

  /** Resolves once this process leads, or the signal aborts. */
  async acquire(signal: AbortSignal): Promise<void> {
    while (!signal.aborted && !(await this.#tryToHold())) await this.#pause(signal);
    if (this.isLeader) this.#log.info({ identity: this.#identity }, 'became the leader');
  }

  /** Renews the Lease. Resolves once leadership is lost, or the signal aborts. */
  async keep(signal: AbortSignal): Promise<void> {
    for (;;) {
      await this.#pause(signal);
      if (signal.aborted || !this.isLeader) return;
      const remaining = this.#mayActUntil - performance.now();
      if ((await within(remaining, this.#tryToHold())) === TIMED_OUT) return;
    }
  }

  /** Lets a standby take over, once its caches have had the same margin as when a Lease runs out. */
  async release(lastWriteAt = -Infinity): Promise<void> {
    this.#mayActUntil = 0;
    const marginLeftMs = lastWriteAt + this.#durationMs / 3 - performance.now();
    if (marginLeftMs > 0) await pause(marginLeftMs);
    const lease = await this.#client.get(LEASES, this.#lease);
    if (lease?.spec.holderIdentity !== this.#identity) return;
    await this.#client.replace(LEASES, { metadata: lease.metadata, spec: {} });
  }

  #pause(signal: AbortSignal): Promise<void> {
    return pause(this.#durationMs / 7.5, signal);
  }

  async #tryToHold(): Promise<boolean> {
    const startedAt = performance.now();
    try {
      const lease = await this.#client.get(LEASES, this.#lease);
      if (lease && this.#isHeldByAnother(lease)) {
        this.#mayActUntil = 0;
        return false;
      }
      await this.#write(lease);
      // The last third is a margin, in which writes already sent can land.
      this.#mayActUntil = startedAt + (this.#durationMs * 2) / 3;
      return this.isLeader;
    } catch (error) {
      if (!isConflict(error)) this.#log.warn(errorFields(error), 'cannot write the leader Lease');
      return false;
    }
  }

  #isHeldByAnother({ metadata: { resourceVersion }, spec }: Lease): boolean {
    if (resourceVersion !== this.#observed.resourceVersion) {
      this.#observed = { resourceVersion, at: performance.now() };
    }
    if (!spec.holderIdentity || spec.holderIdentity === this.#identity) return false;
    const durationMs = spec.leaseDurationSeconds
      ? spec.leaseDurationSeconds * 1000
      : this.#durationMs;
    return performance.now() - this.#observed.at < durationMs;
  }

  async #write(lease: Lease | undefined): Promise<void> {
    const now = microTime(clock.now());
    const spec = {
      holderIdentity: this.#identity,
      leaseDurationSeconds: Math.ceil(this.#durationMs / 1000),
      acquireTime: lease?.spec.holderIdentity === this.#identity ? lease.spec.acquireTime : now,
      renewTime: now,
    };
    if (lease)
      await this.#client.replace(LEASES, { metadata: lease.metadata, spec }, this.#durationMs / 3);
    else await this.#client.create(LEASES, { metadata: { ...this.#lease }, spec });
  }
}
