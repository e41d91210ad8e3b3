import PQueue from 'p-queue';
import type { Logger } from 'pino';
import type {
  RequeueAfter,
  WorkQueue,
  WorkQueueOptions,
} from '../../adapters/background/work-queue.ts';
import {
  BINDING_GATE_FIX,
  BINDING_GATE_OFF,
  keepsBindingConditions,
} from '../../adapters/kube/binding-gate.ts';
import { clock } from '../../model/clock.ts';
import type { Obstacle, OnDemandSnapshot } from '../../model/on-demand.ts';
import { isOffer, isOnDemand, placeholdersOf } from '../../model/resources/pool-offer.ts';
import { enforcesAnywhere } from '../../model/settings/node-overrides.ts';
import { MINUTE, SECOND } from '../../model/time.ts';
import type { VendorProfile } from '../../vendors/vendor-profile.ts';
import type { FabricContext } from '../fabric/context.ts';
import type { OnDemandFacts } from './facts.ts';
import { Catalog } from './gather/catalog.ts';
import { gatherAttached, gatherBuiltIn } from './gather/gpus.ts';
import { gatherNodes } from './gather/nodes.ts';
import { gatherPods, type GatheredPod, type PodSources } from './gather/pods.ts';
import { PoolCounts } from './gather/pool-counts.ts';
import { newMemory } from './plan/memory.ts';
import { planOnDemand, type OnDemandPlan } from './plan/plan-on-demand.ts';
import { PodWaits } from './pod-waits.ts';
import { needsSignal, signalClaim } from './signal-claim.ts';
import { opensOffer, storedOffers, writeOffers } from './write-offers.ts';
import { requestWrites } from './write-requests.ts';

const WRITES_AT_ONCE = 8;
/** While a pod waits or a GPU is idle, time alone changes the plan. */
const TICK_MS = SECOND;
const GATE_RECHECK_MS = MINUTE;
/** How long the offers stand while the cache of pods is stale. */
const LONGEST_BLIND_MS = 15 * SECOND;
/** After a pass that was long to plan, the next waits this many times as long. Taints come first. */
const REST_FACTOR = 4;
/** An attach is dozens of writes in a row, and one plan does for several of them. */
const SHORTEST_REST_MS = 50;

interface OnDemandOptions {
  context: FabricContext;
  vendor: VendorProfile;
  log: Logger;
  queue: (name: string, concurrency: number, reconcile: WorkQueueOptions['reconcile']) => WorkQueue;
}

/** Offers the fabric's pool to the scheduler, and attaches a GPU for each pod that takes the offer. */
export class OnDemandReconciler {
  /** One key plans and writes. The other reads the fabric, which can be slow. */
  readonly queue: WorkQueue;
  readonly #context: FabricContext & PodSources;
  readonly #log: Logger;
  readonly #counts: PoolCounts;
  readonly #waits: PodWaits;
  readonly #ownRequests;
  #memory = newMemory();
  #gate: { isOn: boolean; at: number } | undefined;
  #last: Omit<OnDemandSnapshot, 'waits' | 'freeGpus'> | undefined;
  #restUntil = 0;
  #blindSince: number | undefined;

  constructor({ context, vendor, log, queue }: OnDemandOptions) {
    const { view, events } = context;
    const withPlaceholders = view.claims.index((claim) =>
      placeholdersOf(claim).length > 0 ? [''] : [],
    );
    this.#context = {
      ...context,
      vendor,
      withPlaceholders,
      catalog: new Catalog({ ...context, log }, vendor),
    };
    this.#log = log;
    this.#counts = new PoolCounts(context);
    this.#waits = new PodWaits(events);
    this.#ownRequests = view.requests.index((request) => (isOnDemand(request) ? [''] : []));
    this.queue = queue('on-demand', 2, (key, requeueAfter) =>
      key === 'pools' ? this.#readPools() : this.#reconcile(requeueAfter),
    );
    const { informer: slices } = view.slices.of(vendor);
    for (const cache of [view.claims, view.unboundPods, view.requests, view.otherRules, slices])
      cache.onChange(() => this.wake());
  }

  /** Even without `onDemand`, what an earlier run has left is taken back. */
  wake(): void {
    const { view, vendor, withPlaceholders } = this.#context;
    const isNeeded =
      this.#isOn ||
      this.#ownRequests.count('') + withPlaceholders.count('') + storedOffers(view, vendor).length >
        0;
    if (isNeeded) this.queue.add('plan', 'requeue');
  }

  snapshot(): OnDemandSnapshot | undefined {
    if (!this.#isOn || !this.#last) return undefined;
    return { ...this.#last, waits: this.#waits.all(), freeGpus: this.#counts.freeGpus() };
  }

  get #isOn(): boolean {
    return this.#context.settings.onDemand.length > 0;
  }

  async #readPools(): Promise<void> {
    await this.#counts.read();
    this.wake();
  }

  async #reconcile(requeueAfter: RequeueAfter): Promise<void> {
    const context = this.#context;
    const restMs = this.#restUntil - performance.now();
    if (restMs > 0) return requeueAfter(restMs);
    if (!(await this.#isInformed(requeueAfter))) return;

    const startedAt = performance.now();
    const pods = gatherPods(context);
    const facts = this.#gather(pods);
    const plan = planOnDemand(facts, this.#memory);
    const planMs = performance.now() - startedAt;
    this.#restUntil = performance.now() + Math.max(planMs * REST_FACTOR, SHORTEST_REST_MS);
    const hasIdle = plan.requests.some(({ idle }) => idle.length > 0);
    if (pods.length > 0 || hasIdle || plan.memory.refusals.length > 0) requeueAfter(TICK_MS);
    await this.#carryOut(plan, facts, pods);
  }

  /** Reads what no cache has. A controller that has just started leaves all as it is until it knows. */
  async #isInformed(requeueAfter: RequeueAfter): Promise<boolean> {
    const { view, reachability, catalog } = this.#context;
    if (!this.#isOn) return reachability.isUp !== undefined;
    if (!view.unboundPods.isFresh) {
      this.#blindSince ??= clock.now();
      // Nothing would follow an allocation.
      if (clock.now() - this.#blindSince >= LONGEST_BLIND_MS) await writeOffers(this.#context, []);
      else requeueAfter(TICK_MS);
      return false;
    }
    this.#blindSince = undefined;
    if (reachability.isUp === undefined) return false;
    if (reachability.isUp) {
      const dueInMs = this.#counts.dueInMs(this.#waits.all().length > 0);
      if (dueInMs > 0) requeueAfter(dueInMs);
      else this.queue.add('pools');
      if (!this.#counts.pools) return false;
    }
    await catalog.refresh();
    const isGateDue = clock.now() - (this.#gate?.at ?? -Infinity) >= GATE_RECHECK_MS;
    if (!this.#gate?.isOn && isGateDue) await this.#probeGate();
    return true;
  }

  #gather(pods: GatheredPod[]): OnDemandFacts {
    const context = this.#context;
    const { settings, vendor, catalog } = context;
    const gpus = gatherAttached(context, (resource) => this.#counts.isCounted(resource));
    const needsAll = pods.some((pod) => pod.allocation ?? this.#memory.pods.get(pod.uid)?.move);
    for (const gpu of gatherBuiltIn(context, vendor)) {
      gpus.push(gpu);
      if (!needsAll) break;
    }
    return {
      ...{ now: clock.now(), pods, gpus, stoppedBy: this.#whyStopped() },
      ...{
        models: settings.onDemand,
        idleMs: settings.onDemandIdle,
        retryDelay: settings.retryDelay,
      },
      nodes: gatherNodes(context, this.#counts.pools ?? new Map<string, string>()),
      pools: this.#counts.counts((model) => catalog.productOf(model)),
    };
  }

  #whyStopped(): Obstacle | undefined {
    const { view, settings, reachability, vendor } = this.#context;
    if (!enforcesAnywhere(settings))
      return {
        cause: 'ObserveMode',
        message: 'a GPU would be attached for the pod, but the mode is observe',
      };
    if (view.whyPaused) return { cause: 'Paused', message: view.whyPaused };
    if (!reachability.isUp) return { cause: 'FabricDown', message: reachability.problem };
    if (view.isUpstreamActive)
      return { cause: 'CohdiActive', message: "CoHDI's operator runs; stop it" };
    const [foreign] = view.slices
      .of(vendor)
      .withoutNode.get('')
      .filter((slice) => !isOffer(slice));
    if (foreign)
      return {
        cause: 'CohdiActive',
        message: `the ResourceSlice ${foreign.metadata.name} offers a pool too; stop CoHDI's DRA driver and scaler, and delete it`,
      };
    return this.#gate?.isOn === false
      ? { cause: 'GateOff', message: `${BINDING_GATE_OFF}; ${BINDING_GATE_FIX}` }
      : undefined;
  }

  async #probeGate(): Promise<boolean> {
    const { client, vendor, settings } = this.#context;
    if (!enforcesAnywhere(settings)) return false;
    const isOn = await keepsBindingConditions(client, vendor.draDriver);
    this.#gate = { isOn, at: clock.now() };
    return isOn;
  }

  /** The offers come first: a pod that drops its placeholders must not find new ones. */
  async #carryOut(plan: OnDemandPlan, facts: OnDemandFacts, pods: GatheredPod[]): Promise<void> {
    const context = this.#context;
    const { view, client, catalog } = context;
    const { stoppedBy } = facts;
    if (plan.offers.some((offer) => opensOffer(context, offer)) && !(await this.#probeGate()))
      return this.wake();
    if (this.#isOn && stoppedBy && stoppedBy.message !== this.#last?.stoppedBy?.message)
      this.#log.warn(
        { cause: stoppedBy.cause },
        `no GPU is offered on demand: ${stoppedBy.message}`,
      );
    this.#last = { stoppedBy, models: plan.models };

    // An empty offer keeps what is known of its model. In these cases there is to be no slice at all.
    const isOff = ['ObserveMode', 'CohdiActive', 'GateOff'].includes(stoppedBy?.cause ?? '');
    const offers = (isOff ? [] : plan.offers).flatMap((offer) => {
      const model = facts.models.find(({ model }) => model === offer.model);
      const placeholder = catalog.placeholderOf(offer.model);
      return model ? { ...offer, placeholder, sample: catalog.sampleOf(model) } : [];
    });
    await writeOffers(context, offers);

    this.#memory = plan.memory;
    const waiting = pods.filter(({ allocation, unserved }) => allocation ?? unserved);
    this.#waits.update(
      plan.waits,
      [...waiting, ...plan.waits].map(({ uid }) => uid),
    );
    const claimsOf = new Map(pods.map(({ uid, claims }) => [uid, claims]));
    const signals = plan.signals.flatMap(({ pod, signal }) =>
      (claimsOf.get(pod.uid) ?? []).filter(needsSignal).map((claim) => async () => {
        view.claims.remember(await signalClaim(client, claim, signal));
      }),
    );
    const queue = new PQueue({ concurrency: WRITES_AT_ONCE });
    const writes = [...signals, ...requestWrites(context, plan.requests)];
    const results = await Promise.allSettled(writes.map((write) => queue.add(write)));
    const failure = results.find((result) => result.status === 'rejected');
    if (failure) throw failure.reason;
  }
}
