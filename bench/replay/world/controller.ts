// The controller's own caches, policy and brakes. Its writes go straight into its caches.
import { gpuName } from '../../../model/gpu-uuid.ts';
import type { GpuStatus } from '../../../model/resources/gpu.ts';
import { isByBrake } from '../../../model/resources/hold.ts';
import { sameJson } from '../../../model/same-json.ts';
import { CONTROLLER_SETTINGS } from '../../../model/settings/definitions.ts';
import { resolveSettings } from '../../../model/settings/resolve.ts';
import { MINUTE } from '../../../model/time.ts';
import { PodNames } from '../../../reconciler/cache/pod-names.ts';
import { FleetLoad } from '../../../reconciler/node/fleet-load.ts';
import { gatherFacts } from '../../../reconciler/node/gather-facts.ts';
import type { StaleEvictions } from '../../../reconciler/node/stale-evictions/stale-evictions.ts';
import { StuckPods } from '../../../reconciler/node/stuck-pods/stuck-pods.ts';
import { planNode } from '../../../reconciler/policy/plan-node.ts';
import { NVIDIA_PROFILE } from '../../../vendors/nvidia/profile.ts';
import { GPUS_PER_NODE, range } from '../../plan.ts';
import type { Decisions, NodeState, Profile } from '../decisions.ts';
import type { NodeUpdate } from './agent.ts';
import { POD_UID } from './server.ts';
import { NO_CLIENT, SimulatedView } from './simulated-view.ts';
import { setTime, traceTimeOf } from './virtual-time.ts';

/** Each write is a reason for another pass, as in the controller. */
const MOST_PASSES = 10;

/** `updates` are those of all nodes, in order. */
export function decide(profile: Profile, updates: NodeUpdate[]): Decisions {
  const controller = new Controller(profile);
  for (const update of updates) {
    controller.runUntil(update.at);
    controller.takeIn(update);
  }
  controller.runUntil(Infinity);
  return controller.decisions;
}

class Controller {
  readonly decisions: Decisions = new Map();
  readonly #view: SimulatedView;
  readonly #context: Parameters<typeof gatherFacts>[0];
  readonly #load: FleetLoad;
  /** By node: when its decisions can next change with time alone. */
  readonly #deadlines = new Map<string, number>();
  readonly #braked = new Set<string>();

  constructor(profile: Profile) {
    const settings = resolveSettings(CONTROLLER_SETTINGS, { flags: { profile } });
    const view = new SimulatedView();
    this.#view = view;
    this.#load = new FleetLoad(view, settings);
    this.#context = {
      ...{ view, settings, podNames: new PodNames(NO_CLIENT) },
      stuckPods: new StuckPods(NO_CLIENT, view, settings.stuckPodLimit),
      staleEvictions: { on: () => undefined } as unknown as StaleEvictions,
    };
  }

  takeIn({ node, at, report, isAgentAlive, isReady }: NodeUpdate): void {
    const view = this.#view;
    setTime(at);
    if (!view.nodes.get(node)) this.#allocateGpus(node);
    const conditions = [{ type: 'Ready', status: isReady ? 'True' : 'Unknown' }];
    view.store(view.nodes, node, { spec: {}, status: { conditions } });
    if (view.gpuNodes.get(node)?.status?.bootId !== report.bootId) this.#publishGpus(node, report);
    view.store(view.gpuNodes, node, { status: report });
    if (isAgentAlive) view.aliveAgents.add(node);
    else view.aliveAgents.delete(node);
    this.#reconcileWithBraked(node);
  }

  runUntil(end: number): void {
    for (;;) {
      const [node, at = end] = [...this.#deadlines].sort(([, a], [, b]) => a - b)[0] ?? [];
      if (!node || at >= end) return;
      setTime(at);
      this.#reconcileWithBraked(node);
    }
  }

  /** The controller asks again every few seconds for a node that a brake holds up. */
  #reconcileWithBraked(node: string): void {
    for (const name of new Set([node, ...this.#braked])) this.#reconcile(name);
  }

  #reconcile(node: string): void {
    let passes = 0;
    while (this.#plan(node))
      if (++passes > MOST_PASSES) throw new Error(`the decisions about ${node} never settle`);

    const statuses = this.#view.gpusOn(node);
    if (statuses.some(({ deferred }) => deferred.some(isByBrake))) this.#braked.add(node);
    else this.#braked.delete(node);
    const deadlines = statuses
      .flatMap((status) => this.#deadlinesOf(status))
      .filter((time) => time > performance.now());
    if (deadlines.length > 0) this.#deadlines.set(node, Math.min(...deadlines));
    else this.#deadlines.delete(node);
    this.#record(node, statuses);
  }

  /** Returns whether it wrote anything. */
  #plan(node: string): boolean {
    const view = this.#view;
    // No cache is watched, so none counts as fresh.
    const facts = { ...gatherFacts(this.#context, node), areChecksStale: false };
    const changed = planNode(facts, this.#load.elsewhereThan(node)).filter(
      ({ gpu, status }) => !sameJson(gpu?.status, status),
    );
    for (const { status } of changed) view.store(view.gpus, gpuName(status.uuid), { status });
    return changed.length > 0;
  }

  #deadlinesOf({ node, holds, deferred, findings }: GpuStatus): number[] {
    const deadlines = holds.flatMap(({ recovery }) =>
      recovery ? traceTimeOf(recovery.until) : [],
    );
    const bootSeenAt = this.#view.gpuNodes.get(node)?.status?.bootSeenAt;
    if (bootSeenAt && findings.some(({ reason }) => reason === 'ReadingPending'))
      deadlines.push(traceTimeOf(bootSeenAt) + this.#context.settings.bootGrace);
    if (deferred.some(({ cause }) => cause === 'EvictionRate'))
      deadlines.push(performance.now() + MINUTE);
    return deadlines;
  }

  #record(node: string, statuses: GpuStatus[]): void {
    const findings = [
      ...(this.#view.liveReport(node)?.findings ?? []),
      ...statuses.flatMap((status) => status.findings),
    ];
    const state: NodeState = {
      at: performance.now(),
      findings: findings.map(({ reason, since }) => ({ reason, since: traceTimeOf(since) })),
      holds: statuses.flatMap(({ uuid, holds }) =>
        holds.map(({ reason, wholeNode = false, recovery }) => ({
          ...{ uuid, reason, wholeNode },
          isRecovering: recovery !== undefined,
        })),
      ),
      braked: statuses.flatMap(({ deferred }) => deferred.filter(isByBrake)).map((d) => d.reason),
    };
    const states = this.decisions.get(node) ?? [];
    if (!sameJson({ ...states.at(-1), at: state.at }, state)) states.push(state);
    this.decisions.set(node, states);
  }

  /** The DRA plugin publishes what it finds at each boot. */
  #publishGpus(node: string, { gpus }: NodeUpdate['report']): void {
    const devices = gpus.map(({ uuid, minor, pciAddress }) => ({
      ...{ name: `gpu-${minor}`, gpuUuid: uuid, pciAddress },
      ...{ isPassthrough: false, taints: undefined },
    }));
    const pool = { name: node, generation: 1, resourceSliceCount: 1 };
    const spec = { driver: NVIDIA_PROFILE.draDriver, nodeName: node, pool, devices };
    this.#view.store(this.#view.slices.of(NVIDIA_PROFILE).informer, node, { spec });
  }

  /** One pod has all of them and never leaves, so each eviction has to pass the brakes. */
  #allocateGpus(node: string): void {
    const results = range(GPUS_PER_NODE).map((minor) => ({
      ...{ driver: NVIDIA_PROFILE.draDriver, pool: node },
      ...{ device: `gpu-${minor}`, request: 'gpus' },
    }));
    const reservedFor = [{ resource: 'pods', name: node, uid: POD_UID }];
    const status = { allocation: { devices: { results } }, reservedFor };
    this.#view.store(this.#view.claims, node, { spec: {}, status });
  }
}
