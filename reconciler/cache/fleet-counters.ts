import { clock } from '../../model/clock.ts';
import type { ComposableResource } from '../../model/resources/composability.ts';
import { holdsInForce, isStrandedByCordon, type GpuStatus } from '../../model/resources/gpu.ts';
import { isAutomatic } from '../../model/resources/hold.ts';
import { msSince, SECOND } from '../../model/time.ts';
import { newFleetTotals } from '../../model/totals.ts';
import type { ClusterView } from './cluster-view.ts';

// Two machines' clocks can make a duration negative.
const secondsSince = (time: string) => Math.max(msSince(time, clock.now()), 0) / SECOND;

/** Counts what happens in the fleet while this replica leads, from the changes in its caches. */
export class FleetCounters {
  readonly totals = newFleetTotals();
  readonly #view: ClusterView;
  /** When the fault was found, for GPUs whose first hold has yet to be enforced. */
  readonly #awaitingTaint = new Map<string, string>();
  #countedUntil: number | undefined;

  constructor(view: ClusterView, isLeading: () => boolean) {
    this.#view = view;
    view.gpus.onChange((current, previous) => {
      if (isLeading() && current?.status) this.#noteGpu(previous?.status, current.status);
    });
    view.resources.onChange((current, previous) => {
      if (isLeading() && previous) this.#noteResource(previous, current);
    });
  }

  /** Call this once a GPU's holds keep pods away, with how long they have. */
  noteEnforced({ uuid, devices, isolation }: GpuStatus, forMs: number): void {
    if (devices.length === 0 && isolation?.mode !== 'Cordon') return;
    const foundAt = this.#awaitingTaint.get(uuid);
    if (foundAt)
      this.totals.faultToTaint.observe(Math.max(secondsSince(foundAt) - forMs / SECOND, 0));
    this.#awaitingTaint.delete(uuid);
  }

  /** Call this often: all the time since the last call goes to the holds that are in force now. */
  countTimeLost(heldOrDeferred: GpuStatus[]): void {
    const now = performance.now();
    const seconds = (now - (this.#countedUntil ?? now)) / 1000;
    this.#countedUntil = now;
    for (const [strongest] of heldOrDeferred.map(holdsInForce)) {
      if (strongest) this.totals.secondsLost.inc({ reason: strongest.reason }, seconds);
    }
    const stranded = this.#view.nodesByRole
      .get('cordoned')
      .flatMap(({ metadata }) => this.#view.gpusOn(metadata.name))
      .filter(isStrandedByCordon);
    this.totals.secondsLost.inc({ reason: 'Cordon' }, seconds * stranded.length);
  }

  #noteGpu(before: GpuStatus | undefined, after: GpuStatus): void {
    const known = holdsInForce(before);
    const started = holdsInForce(after).filter(
      (hold) => !known.some(({ reason }) => reason === hold.reason),
    );
    for (const { reason } of started) this.totals.holdsStarted.inc({ reason });

    const cause = started.find(isAutomatic);
    const finding = after.findings.find(({ reason }) => reason === cause?.reason);
    if (known.length === 0 && finding)
      this.#awaitingTaint.set(after.uuid, finding.lastSeen ?? finding.since);
    if (!after.outage) this.#awaitingTaint.delete(after.uuid);

    if (!before?.outage) return;
    const { reason, since } = before.outage;
    const workloads = ({ pods }: GpuStatus) =>
      pods.filter((pod) => !pod.startsWith(`${this.#view.namespace}/`));
    if (workloads(before).length > 0 && workloads(after).length === 0)
      this.totals.draining.observe(secondsSince(since));
    if (!after.outage) this.totals.unavailability.observe({ reason }, secondsSince(since));
  }

  #noteResource(
    { status: before }: ComposableResource,
    after: ComposableResource | undefined,
  ): void {
    if (!before?.operation) return;
    const { step, stepStartedAt, startedAt } = before.operation;
    const operation = before.state === 'Detaching' ? 'detach' : 'attach';
    const next = after?.status?.operation;
    if (next?.stepStartedAt !== stepStartedAt)
      this.totals.steps.observe({ operation, step }, secondsSince(stepStartedAt));
    const goal = operation === 'attach' ? 'Online' : 'Deleting';
    if (!next && after?.status?.state === goal)
      this.totals.operations.observe({ operation }, secondsSince(startedAt));
  }
}
