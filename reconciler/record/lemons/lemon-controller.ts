import type { RequeueAfter, WorkQueue } from '../../../adapters/background/work-queue.ts';
import { errorFields } from '../../../adapters/error-report.ts';
import { hasStatus } from '../../../adapters/kube/errors.ts';
import { incidentReader } from '../../../adapters/kube/incident-reader.ts';
import { clock } from '../../../model/clock.ts';
import { incidentOf, type IncidentSummary } from '../../../model/incidents.ts';
import type { Lemon } from '../../../model/lemons.ts';
import { LEMONS_ANNOTATION, type Node } from '../../../model/resources/core.ts';
import type { Gpu } from '../../../model/resources/gpu.ts';
import { HOUR, SECOND } from '../../../model/time.ts';
import type { RecordOptions } from '../options.ts';
import { FaultHistory, pastFaultOf, type PastFault } from './fault-history.ts';
import { labelNode } from './label-node.ts';
import { findLemons, forgetOldFaults, type LemonFacts } from './lemon-rule.ts';

/** No node has this name. */
const LOAD = '/load';
const BUSY_POLL_MS = SECOND / 4;
const FORGET_INTERVAL_MS = HOUR;

const isMarked = (node: Node | undefined) =>
  node?.metadata.annotations?.[LEMONS_ANNOTATION] !== undefined;
const placeOf = (gpu: Gpu | undefined) => (gpu?.status?.retiredAt ? undefined : gpu?.status?.node);

/** Labels the nodes that keep failing, or have a GPU that does. A node without faults gets no work. */
export class LemonController {
  readonly queue: WorkQueue;
  readonly #options: RecordOptions;
  readonly #history = new FaultHistory();
  readonly #lemonsByNode = new Map<string, Lemon[]>();
  /** The queue skips its work while a cache is stale. */
  readonly #due = new Set<string>();
  #hasLoaded = false;
  #isRefused = false;
  #forgetAt = 0;

  constructor(options: RecordOptions) {
    const { view } = options.context;
    this.#options = options;
    this.queue = options.queue('lemons', 2, (key, requeueAfter) =>
      key === LOAD ? this.#load(requeueAfter) : this.#reconcile(key, requeueAfter),
    );
    view.nodes.onChange((current, previous) => {
      const name = (current ?? previous)?.metadata.name ?? '';
      const isBack = !previous && this.#history.onNode(name).length > 0;
      if (isBack || isMarked(current) || this.#lemonsByNode.has(name)) this.#judgeSoon([name]);
    });
    view.gpus.onChange((current, previous) => {
      const places = [placeOf(current), placeOf(previous)];
      if (places[0] === places[1]) return;
      const uuid = (current?.status ?? previous?.status)?.uuid ?? '';
      if (this.#history.ofGpu(uuid).length > 0) this.#judgeSoon(places);
    });
    view.clearedIncidents.onChange((current, previous) => {
      const name = (current ?? previous)?.metadata.name ?? '';
      this.#judgeSoon(this.#nodesBehind(this.#history.get(name)));
    });
  }

  /** As judged, even where the Node could not be written. */
  get lemons(): Lemon[] | undefined {
    return this.#hasLoaded ? [...this.#lemonsByNode.values()].flat() : undefined;
  }

  /** Call it when an incident has opened, changed or ended, whether or not that can be stored. */
  note(incident: IncidentSummary): void {
    const changed = [this.#history.get(incident.name), ...this.#remember(incident)];
    this.#judgeSoon(changed.flatMap((fault) => this.#nodesBehind(fault)));
  }

  resync(): void {
    if (this.#hasLoaded) {
      this.#forgetIfDue();
      this.#judgeSoon([...this.#due, ...this.#lemonsByNode.keys()]);
    } else if (this.#options.context.view.openIncidents.isFresh) {
      this.queue.add(LOAD, 'resync');
    }
  }

  /** Returns the faults that now count differently. */
  #remember(incident: IncidentSummary): PastFault[] {
    const fault = pastFaultOf(incident);
    if (fault) return [fault, ...this.#history.add(fault)];
    this.#history.remove(incident.name);
    return [];
  }

  /** Only the leader writes incidents, so it reads the stored ones just once. */
  async #load(requeueAfter: RequeueAfter): Promise<void> {
    const { client, view } = this.#options.context;
    if (this.#hasLoaded) return;
    if (this.#options.isBusy()) return requeueAfter(BUSY_POLL_MS);
    const rememberIfNew = (incident: IncidentSummary) => {
      if (!this.#history.get(incident.name)) this.#remember(incident);
    };
    // The list can lag, and what it shows as open would then never end.
    await incidentReader(client).find({}, (incident) => {
      if (incident.endedAt) rememberIfNew(incident);
      return false;
    });
    for (const stored of view.openIncidents.all()) rememberIfNew(incidentOf(stored));
    this.#hasLoaded = true;
    this.#forgetIfDue();
    const marked = view.nodes.all().filter(isMarked);
    this.#judgeSoon([
      ...marked.map(({ metadata }) => metadata.name),
      ...this.#history.all().flatMap(({ node, uuid }) => [node, uuid && placeOf(view.gpu(uuid))]),
      ...this.#due,
    ]);
  }

  async #reconcile(name: string, requeueAfter: RequeueAfter): Promise<void> {
    const { context, log, isBusy } = this.#options;
    const { view } = context;
    if (!this.#hasLoaded || !view.clearedIncidents.isFresh) return;
    // A cordon goes before a rule, and would have to be tried again if the Node changed under it.
    if (isBusy()) return requeueAfter(BUSY_POLL_MS);
    this.#due.delete(name);
    const node = view.nodes.get(name);
    const uuids = view.gpusOn(name).map(({ uuid }) => uuid);
    const facts = this.#facts;
    const lemons = node ? findLemons(name, uuids, facts) : [];
    if (lemons.length > 0) this.#lemonsByNode.set(name, lemons);
    else this.#lemonsByNode.delete(name);
    for (const { until } of lemons) if (until) requeueAfter(Date.parse(until) - facts.now);
    try {
      if (node) await labelNode(context, node, lemons);
    } catch (error) {
      this.#due.add(name);
      // An observe-only account may lack the right, and that is no failure. The next resync tries again.
      if (!hasStatus(error, 403, 422)) throw error;
      if (!this.#isRefused)
        log.warn({ node: name, ...errorFields(error) }, 'cannot label lemons; all else goes on');
      this.#isRefused = true;
    }
  }

  get #facts(): LemonFacts {
    const { view, settings } = this.#options.context;
    const isCleared = (incident: string) => view.clearedIncidents.get(incident) !== undefined;
    return { history: this.#history, rule: settings, now: clock.now(), isCleared };
  }

  /** Its own node, and those where its GPU is now or has failed. */
  #nodesBehind(fault: PastFault | undefined): (string | undefined)[] {
    if (!fault?.uuid) return [fault?.node];
    const earlier = this.#history.ofGpu(fault.uuid).map(({ node }) => node);
    return [fault.node, placeOf(this.#options.context.view.gpu(fault.uuid)), ...earlier];
  }

  #judgeSoon(nodes: (string | undefined)[]): void {
    for (const node of nodes) {
      if (!node) continue;
      this.#due.add(node);
      if (this.#hasLoaded) this.queue.add(node, 'requeue');
    }
  }

  #forgetIfDue(): void {
    if (performance.now() < this.#forgetAt) return;
    this.#forgetAt = performance.now() + FORGET_INTERVAL_MS;
    forgetOldFaults(this.#facts);
  }
}
