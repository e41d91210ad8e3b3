import { clock } from '../../model/clock.ts';
import { HOLD_ONLY_REASONS, POLICY_TABLE, REASONS } from '../../model/reasons.ts';
import type { ComposableResource } from '../../model/resources/composability.ts';
import { holdsInForce, type GpuStatus } from '../../model/resources/gpu.ts';
import { isAutomatic } from '../../model/resources/hold.ts';
import type { FleetTotals } from '../../model/snapshots.ts';
import { Counts, Durations } from '../../model/tallies.ts';
import { msSince } from '../../model/time.ts';
import type { ClusterView } from './cluster-view.ts';

const REACTION_SECONDS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300];
const STEP_SECONDS = [0.1, 0.5, 1, 2.5, 5, 15, 30, 60, 180, 600, 3600, 86_400];
const OUTAGE_SECONDS = [1, 5, 15, 60, 300, 900, 3600, 21_600, 86_400, 259_200, 604_800, 2_592_000];

const USUAL_REASONS = [
  ...REASONS.filter((reason) => POLICY_TABLE[reason].action !== 'Observe'),
  ...Object.keys(HOLD_ONLY_REASONS),
].map((reason) => ({ reason }));
const OPERATIONS = [{ operation: 'attach' }, { operation: 'detach' }];

/** Counts what happens in the fleet while this replica leads, from the changes in its caches. */
export class FleetTallies {
  readonly totals: FleetTotals = {
    holdsStarted: new Counts(USUAL_REASONS),
    secondsLost: new Counts([...USUAL_REASONS, { reason: 'Cordon' }]),
    faultToTaint: new Durations(REACTION_SECONDS, [{}]),
    draining: new Durations(OUTAGE_SECONDS, [{}]),
    unavailability: new Durations(OUTAGE_SECONDS),
    operations: new Durations(STEP_SECONDS, OPERATIONS),
    steps: new Durations(STEP_SECONDS),
  };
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

  /** Call this once a GPU's holds keep pods away. */
  noteEnforced({ uuid, devices, isolation }: GpuStatus): void {
    if (devices.length === 0 && isolation?.mode !== 'Cordon') return;
    const foundAt = this.#awaitingTaint.get(uuid);
    if (foundAt) this.totals.faultToTaint.observe({}, msSince(foundAt, clock.now()));
    this.#awaitingTaint.delete(uuid);
  }

  /** Call this often: all the time since the last call goes to the holds that are in force now. */
  countTimeLost(troubled: GpuStatus[]): void {
    const now = performance.now();
    const seconds = (now - (this.#countedUntil ?? now)) / 1000;
    this.#countedUntil = now;
    for (const [strongest] of troubled.map(holdsInForce)) {
      if (strongest) this.totals.secondsLost.add({ reason: strongest.reason }, seconds);
    }
    // Behind a cordon, a good GPU is lost once its work has ended.
    const shutOut = this.#view.nodesByRole
      .get('cordoned')
      .flatMap(({ metadata }) => this.#view.residents(metadata.name))
      .filter(({ holds, pods }) => holds.length + pods.length === 0);
    this.totals.secondsLost.add({ reason: 'Cordon' }, seconds * shutOut.length);
  }

  #noteGpu(before: GpuStatus | undefined, after: GpuStatus): void {
    const now = clock.now();
    const known = holdsInForce(before);
    const started = holdsInForce(after).filter(
      (hold) => !known.some(({ reason }) => reason === hold.reason),
    );
    for (const { reason } of started) this.totals.holdsStarted.add({ reason });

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
      this.totals.draining.observe({}, msSince(since, now));
    if (!after.outage) this.totals.unavailability.observe({ reason }, msSince(since, now));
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
      this.totals.steps.observe({ operation, step }, msSince(stepStartedAt, clock.now()));
    const goal = operation === 'attach' ? 'Online' : 'Deleting';
    if (!next && after?.status?.state === goal)
      this.totals.operations.observe({ operation }, msSince(startedAt, clock.now()));
  }
}
