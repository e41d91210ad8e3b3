import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import type { FabricMachine } from '../../../adapters/fabric/fabric.ts';
import { ExpectedError, messageOf } from '../../../model/errors.ts';
import { FABRIC_HEALTHY, awaitsReplacement } from '../../../model/resources/composability.ts';
import { findCondition } from '../../../model/resources/metadata.ts';
import { plainLine } from '../../../model/text.ts';
import { isObserving } from '../../cache/settings-of.ts';
import { retryDelayMs } from '../../node/orders/progress.ts';
import type { FabricContext } from '../context.ts';
import type { OrphanWatch } from '../orphan-watch.ts';
import { fabricHealthOf } from './device-health.ts';
import type { Mapping } from './machine-directory.ts';
import { whyNodeIsGone } from './node-presence.ts';
import { ResourceRun } from './resource-run.ts';

const LONGEST_POLL_FACTOR = 8;
/** In a larger fleet each machine is read less often, so that the fabric's load grows no further. */
const MOST_READINGS_PER_INTERVAL = 300;

interface NextPoll {
  dueAt: number;
  failures: number;
  /** Whether it has its place among the other machines' readings. */
  hasTurn?: boolean;
}

type MachinePollerContext = Pick<
  FabricContext,
  'view' | 'settings' | 'client' | 'events' | 'fabric' | 'reachability'
>;

/** Reads each machine now and then, and compares what the fabric has with what is recorded. */
export class MachinePoller {
  readonly #context: MachinePollerContext;
  readonly #orphans: OrphanWatch;
  readonly #schedule = new Map<string, NextPoll>();
  #lastTurnAt = -Infinity;

  constructor(context: MachinePollerContext, orphans: OrphanWatch) {
    this.#context = context;
    this.#orphans = orphans;
  }

  async pollIfDue(node: string, mapping: Mapping, requeueAfter: RequeueAfter): Promise<void> {
    const { view, fabric, reachability, settings } = this.#context;
    if (!view.nodes.get(node)) {
      this.#schedule.delete(node);
      return this.#orphans.forget(node);
    }
    const machine = mapping.machine ?? this.#runs(node, mapping, requeueAfter)[0]?.boundMachine;
    if (!machine) return this.#orphans.forget(node);
    if (!reachability.isUp) return;
    const { dueAt, failures } = this.#nextPollOf(node);
    if (performance.now() < dueAt) return requeueAfter(dueAt - performance.now());

    const interval = settings.fabricPollInterval;
    const reading = await fabric.readMachine(machine).catch(messageOf);
    const hasFailed = typeof reading === 'string';
    const backoffMs = Math.min(
      retryDelayMs(failures + 2, interval),
      interval * LONGEST_POLL_FACTOR,
    );
    const waitMs = hasFailed ? backoffMs : interval;
    this.#schedule.set(node, {
      dueAt: performance.now() + waitMs,
      failures: hasFailed ? failures + 1 : 0,
    });
    requeueAfter(waitMs);

    const runs = this.#runs(node, mapping, requeueAfter);
    for (const run of runs)
      await (hasFailed ? recordProblem(run, reading) : recordHealth(run, reading));
    if (!hasFailed) await this.#orphans.compare(node, machine, reading);
    else if (runs.length === 0) throw new ExpectedError(reading);
  }

  /** Machines that are due together, as after a start, take turns. */
  #nextPollOf(node: string): NextPoll {
    const known = this.#schedule.get(node) ?? { dueAt: 0, failures: 0 };
    const now = performance.now();
    if (known.hasTurn || now < known.dueAt) return known;
    const gapMs = this.#context.settings.fabricPollInterval / MOST_READINGS_PER_INTERVAL;
    this.#lastTurnAt = Math.max(now, this.#lastTurnAt + gapMs);
    const nextPoll = { ...known, dueAt: this.#lastTurnAt, hasTurn: true };
    this.#schedule.set(node, nextPoll);
    return nextPoll;
  }

  /** Those that have a device on this machine, and are not detaching it. */
  #runs(node: string, mapping: Mapping, requeueAfter: RequeueAfter): ResourceRun[] {
    const { view } = this.#context;
    if (isObserving(this.#context, node)) return [];
    return view.resourcesByNode
      .get(node)
      .filter(({ spec, status }) => spec.type === 'gpu' && status?.cdi_device_id && status.machine)
      .filter((resource) => resource.status?.state !== 'Detaching' || awaitsReplacement(resource))
      .map((resource) => new ResourceRun(this.#context, resource, mapping, requeueAfter))
      .filter((run) => !whyNodeIsGone(run));
  }
}

/** While a resource is Online, bad health on the fabric is also its error. */
async function recordHealth(run: ResourceRun, machine: FabricMachine): Promise<void> {
  const { state, device_id: uuid } = run.status;
  const before = findCondition(run.status, FABRIC_HEALTHY)?.reason;
  const { conditions, fabricError } = fabricHealthOf(run, run.deviceOn(machine));
  const error = state === 'Online' && uuid ? fabricError : run.status.error;
  await run.save({ ...run.status, conditions, error });
  const reason = findCondition(run.status, FABRIC_HEALTHY)?.reason;
  if (fabricError && reason !== before) run.announce('Warning', `Device${reason}`, fabricError);
}

async function recordProblem(run: ResourceRun, problem: string): Promise<void> {
  const { state, device_id: uuid } = run.status;
  if (state === 'Online' && uuid)
    await run.save({ ...run.status, error: plainLine(problem, 1000) });
}
