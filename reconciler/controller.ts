import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import type { Priority, WorkQueue } from '../adapters/background/work-queue.ts';
import { KubeClient } from '../adapters/kube/client.ts';
import type { ClusterAccess } from '../adapters/kube/cluster-access.ts';
import { EventRecorder } from '../adapters/kube/events.ts';
import { incidentReader } from '../adapters/kube/incident-reader.ts';
import { LeaderElection } from '../adapters/kube/leader-election.ts';
import { Transport } from '../adapters/kube/transport.ts';
import { TIMED_OUT, untilAborted, within } from '../adapters/timing.ts';
import { ExpectedError } from '../model/errors.ts';
import { fleetModeOf, type KnownMode } from '../model/fleet-mode.ts';
import type { FleetState } from '../model/fleet-state.ts';
import type { IncidentReader } from '../model/incidents.ts';
import { hasStartupTaint } from '../model/resources/acceptance.ts';
import { sameJson } from '../model/same-json.ts';
import type { ControllerSettings } from '../model/settings/definitions.ts';
import { enforcesAnywhere } from '../model/settings/node-overrides.ts';
import type { FleetSnapshot, ProcessSnapshot } from '../model/snapshots.ts';
import { MINUTE, SECOND } from '../model/time.ts';
import type { VendorProfiles } from '../vendors/vendor-profile.ts';
import { CheckReconciler } from './active-checks/check-reconciler.ts';
import { PoolReconciler } from './agent-pools/pool-reconciler.ts';
import { Ages } from './cache/ages.ts';
import { cachedObjects } from './cache/cached-objects.ts';
import { ClusterView } from './cache/cluster-view.ts';
import { FleetCounters } from './cache/fleet-counters.ts';
import { FreshClaims } from './cache/fresh-claims.ts';
import { PodNames } from './cache/pod-names.ts';
import type { Context } from './node/context.ts';
import { FabricController, type ConnectFabric } from './fabric/fabric-controller.ts';
import { expireControls } from './node/expire-controls.ts';
import { FleetLoad } from './node/fleet-load.ts';
import { NodeHealthWriter } from './node/health/node-health-writer.ts';
import { recordNodeFindings } from './node/node-events.ts';
import { NodeLocks } from './node/node-locks.ts';
import { reconcileNode } from './node/reconcile-node.ts';
import { fleetSnapshot } from './node/snapshot/fleet-snapshot.ts';
import { StaleEvictions } from './node/stale-evictions/stale-evictions.ts';
import { StuckPods } from './node/stuck-pods/stuck-pods.ts';
import { schedulingFieldsOfNode, schedulingFieldsOfRule } from './node/taint/enforcement.ts';
import { MassFailure } from './node/taint/mass-failure.ts';
import { OnDemandReconciler } from './on-demand/on-demand-reconciler.ts';
import { unboundPodsIn } from './on-demand/unbound-pods.ts';
import { RecordController } from './record/record-controller.ts';
import { isNodeQuiet, nodesInRound } from './routine-passes.ts';
import { allNodeNames, connectTriggers, triggerEverything, type Triggers } from './triggers.ts';
import { WriteGuard } from './write-guard.ts';

const RESYNC_MS = MINUTE;
const SLOW_PASS_MS = SECOND;
const SHUTDOWN_WAIT_MS = 5 * SECOND;

export interface ControllerOptions {
  access: ClusterAccess;
  vendors: VendorProfiles;
  settings: ControllerSettings;
  namespace: string;
  log: Logger;
  connectFabric?: ConnectFabric;
}

/** Decides for the whole fleet. A standby keeps its caches warm and does nothing else. */
export class Controller {
  readonly incidents: IncidentReader;
  readonly #guard: WriteGuard;
  readonly #context: Context;
  readonly #election: LeaderElection | undefined;
  readonly #nodes: WorkQueue;
  readonly #controls: WorkQueue;
  readonly #checks: CheckReconciler;
  readonly #checkQueue: WorkQueue;
  readonly #pools: WorkQueue;
  readonly #fabric: FabricController | undefined;
  readonly #onDemand: OnDemandReconciler | undefined;
  readonly #record: RecordController;

  constructor({ access, vendors, settings, namespace, log, connectFabric }: ControllerOptions) {
    const unguarded = new KubeClient(new Transport(access));
    this.incidents = incidentReader(unguarded);
    const view = new ClusterView(unguarded, log, {
      vendors,
      namespace,
      agentNamespace: settings.agentNamespace,
      hasFabric: connectFabric !== undefined,
      attachesOnDemand: settings.onDemand.length > 0,
    });
    const forChecks = [...view.essential, view.activeChecks, view.checkJobs, view.checkPods];
    const forPools = [view.nodes, view.agentPools, view.daemonSets];
    this.#election = settings.leaderElect
      ? new LeaderElection(unguarded, namespace, settings.leaderLeaseDuration, log)
      : undefined;
    const guard = new WriteGuard({ access, unguarded, view, election: this.#election, log });
    this.#guard = guard;
    const { queue } = guard;
    const client = guard.client();
    const mayAct = () => guard.mayAct;
    const isBusy = () => this.#nodes.hasChanges;
    const triggerNode = (node: string) => this.#triggers('change').node(node);
    const context: Context = {
      client,
      reader: client,
      view,
      settings,
      events: new EventRecorder(unguarded, log, isBusy),
      load: new FleetLoad(view, settings),
      massFailure: new MassFailure(triggerNode, log),
      counters: new FleetCounters(view, mayAct),
      freshClaims: new FreshClaims(client),
      podNames: new PodNames(client),
      stuckPods: new StuckPods(client, view, settings.stuckPodLimit),
      staleEvictions: new StaleEvictions({
        ...{ reader: client, view, settings, mayAct },
        onFound: triggerNode,
      }),
      nodeHealth: new NodeHealthWriter({
        ...{ client, view, settings, log, isBusy },
        queue: (write) => queue('node-health', 1, write, { slowRunMs: SLOW_PASS_MS }),
      }),
      mayHavePodConditions: new Map(),
      locks: new NodeLocks(),
      ages: {
        rules: new Ages(view.rules, schedulingFieldsOfRule),
        cordons: new Ages(view.nodes, schedulingFieldsOfNode),
      },
      evictions: { Drain: 0, ForceEvict: 0, StuckPod: 0 },
      isBehind: () => this.#nodes.isBehind,
      onHoldsStored: (node) => this.#record.recorder.observe(node),
    };
    this.#context = context;
    this.#nodes = queue(
      'nodes',
      16,
      (node, requeueAfter) => reconcileNode(context, node, requeueAfter),
      { slowRunMs: SLOW_PASS_MS },
    );
    this.#controls = queue('controls', 1, (_, requeueAfter) =>
      expireControls(context, requeueAfter),
    );
    this.#checks = new CheckReconciler({ ...context, client: guard.client(forChecks) });
    // All in one pass, since checks compete for GPUs and depend on each other.
    this.#checkQueue = queue(
      'active-checks',
      1,
      (_, requeueAfter) => this.#checks.reconcile(requeueAfter),
      { caches: forChecks },
    );
    const pools = new PoolReconciler({ ...context, client: guard.client(forPools) });
    this.#pools = queue('agent-pools', 1, (name) => pools.reconcile(name), {
      caches: forPools,
    });
    this.#record = new RecordController({ context, log, isBusy, queue });
    this.#fabric =
      connectFabric &&
      new FabricController(connectFabric, {
        ...{ context, log, queue },
        assertMayWrite: () => guard.assertMayWrite(),
        resync: () => this.#resync(),
      });
    const vendor = vendors.find(({ canAttach }) => canAttach);
    if (this.#fabric && vendor)
      this.#onDemand = new OnDemandReconciler({
        context: this.#fabric.context,
        vendor,
        log,
        queue,
      });

    const later = this.#triggers('requeue');
    connectTriggers(view, this.#triggers('change'), {
      ...later,
      node: (name) => {
        if (context.massFailure.postpones(name)) this.#checks.noteChange(name);
        else later.node(name);
      },
    });
    recordNodeFindings(context, mayAct);
    for (const controls of [view.pauses, view.silences]) controls.onChange(() => this.#resync());
    view.activeChecks.onChange((current, previous) => {
      const uidAndSpec = (check: typeof current) => [check?.metadata.uid, check?.spec];
      if (!sameJson(uidAndSpec(current), uidAndSpec(previous))) this.#resync();
    });
    view.nodes.onChange((node) => {
      if (hasStartupTaint(node)) this.#checkQueue.add('all');
    });
    view.taintSupport.onChange = () => this.#resync();
    for (const informer of view.informers) {
      informer.onFresh = () => this.#resync();
      informer.onUnreadableChange = () => this.#resync();
    }
  }

  /** Ready to enforce. A side cache that is stale has an alert, and does not stop a rollout. */
  get isReady(): boolean {
    return this.#context.view.isFresh;
  }

  /** Only the leader exports the fleet's metrics, so that sums over replicas stay right. */
  fleetSnapshot(): FleetSnapshot | undefined {
    if (!this.#guard.isLeader || !this.#hasSynced) return undefined;
    const fleet = fleetSnapshot(this.#context, this.#checks.snapshot(), this.#fabric?.snapshot());
    return { ...fleet, lemons: this.#record.lemons, onDemand: this.#onDemand?.snapshot() };
  }

  /** A standby can show this too, since its caches are warm. */
  fleetState(): FleetState | undefined {
    if (!this.#hasSynced) return undefined;
    const { view, settings } = this.#context;
    return {
      ...cachedObjects(view),
      unboundPods: unboundPodsIn(view, this.#onDemand?.snapshot()?.waits),
      mode: this.#mode,
      controller: {
        mode: enforcesAnywhere(settings) ? 'enforce' : 'observe',
        isFresh: view.isFresh,
        isFabricUp: this.#fabric?.isUp,
      },
    };
  }

  actingMode(): KnownMode | undefined {
    return this.#guard.mayAct ? this.#mode : undefined;
  }

  processSnapshot(): ProcessSnapshot {
    return {
      leader: this.#guard.isLeader,
      collectors: Object.values(this.#fabric?.collectors ?? {}).map(({ stats }) => stats),
      queues: this.#guard.queues.map(({ stats }) => stats),
      caches: this.#context.view.informers.map(({ name, isFresh, ageSeconds }) => ({
        resource: name,
        fresh: isFresh,
        ageSeconds,
      })),
    };
  }

  /**
   * Runs until the signal aborts. Throws if leadership is lost: a fresh process is the safe way
   * back.
   */
  async run(signal: AbortSignal): Promise<void> {
    const { view, load, counters } = this.#context;
    const watching = new AbortController();
    setMaxListeners(0, watching.signal);
    for (const informer of view.informers) void informer.run(watching.signal);
    await this.#election?.acquire(signal);

    void this.#fabric?.keepReading(signal);
    const counting = setInterval(() => counters.countTimeLost(load.heldOrDeferred()), SECOND);
    let round = 0;
    const resync = setInterval(() => this.#resync(round++), RESYNC_MS);
    this.#resync();
    await (this.#election ? this.#election.keep(signal) : untilAborted(signal));
    for (const timer of [resync, counting]) clearInterval(timer);
    if (!signal.aborted) throw new ExpectedError('lost the leader Lease');

    const stopped = await within(
      SHUTDOWN_WAIT_MS,
      Promise.all(this.#guard.queues.map((queue) => queue.stop())),
    );
    watching.abort();
    // With work still under way, the Lease is left to run out.
    if (stopped !== TIMED_OUT) await this.#election?.release(this.#guard.lastWriteAt);
    await this.#fabric?.close();
  }

  get #mode(): KnownMode {
    const { view, settings } = this.#context;
    const mode = fleetModeOf(settings, () =>
      view.gpuNodes.all().flatMap(({ metadata }) => view.nodes.get(metadata.name)?.metadata ?? []),
    );
    return settings.onDemand.length > 0 ? { ...mode, attachesOnDemand: true } : mode;
  }

  get #hasSynced(): boolean {
    return this.#context.view.essential.every(({ ageSeconds }) => ageSeconds !== undefined);
  }

  /** Only in a routine round do quiet nodes take turns. */
  #resync(round?: number): void {
    if (!this.#guard.isLeader) return;
    const { view } = this.#context;
    const isQuiet = (node: string) => round !== undefined && isNodeQuiet(view, node);
    const due = nodesInRound(allNodeNames(view), round ?? 0, isQuiet);
    for (const node of due.forActiveChecks) this.#checks.noteChange(node);
    this.#controls.add('expiry');
    this.#checkQueue.add('all');
    this.#record.resync();
    this.#onDemand?.wake();
    triggerEverything(view, this.#triggers('resync'), due.forHealth);
  }

  #triggers(priority: Priority): Triggers {
    const add = (queue: WorkQueue | undefined, name: string) => {
      if (this.#guard.mayAct) queue?.add(name, priority);
    };
    return {
      node: (name) => {
        if (priority !== 'resync') this.#checks.noteChange(name);
        add(this.#nodes, name);
        add(this.#fabric?.machines, name);
        this.#onDemand?.wake();
      },
      pool: (name) => {
        if (this.#guard.isLeader) this.#pools.add(name, priority);
      },
      request: (name) => add(this.#fabric?.requests, name),
    };
  }
}
