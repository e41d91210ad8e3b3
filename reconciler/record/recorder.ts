import type { Logger } from 'pino';
import type { RequeueAfter } from '../../adapters/background/work-queue.ts';
import { errorFields } from '../../adapters/error-report.ts';
import { ownersOf } from '../../adapters/kube/owners.ts';
import { topOwnerOf, type Incident } from '../../model/incidents.ts';
import { PODS, type Pod } from '../../model/resources/core.ts';
import type { GpuIncident, IncidentPod, IncidentSpec } from '../../model/resources/incident.ts';
import { objectKey } from '../../model/resources/metadata.ts';
import { sameJson } from '../../model/same-json.ts';
import { SECOND } from '../../model/time.ts';
import type { Context } from '../node/context.ts';
import { gatherRecordFacts } from './facts.ts';
import { faultKeyOf, faultsOn } from './faults.ts';
import { incidentName } from './incident-name.ts';
import { isProvisional, nextIncident, openIncident } from './next-incident.ts';
import { noticeForOwner } from './owner-notice.ts';
import { rejoin } from './rejoin.ts';
import { storeIncident } from './store-incident.ts';

/** Changes come in bursts, and the taint goes first. */
const WRITE_DELAY_MS = 250;
const LONGEST_DELAY_MS = 30 * SECOND;
/** Past this, while writes fail, an incident that ends is dropped. */
const MOST_UNWRITTEN = 5000;

/** An incident that is open, or whose end is not stored yet. */
interface Entry {
  name: string;
  spec: IncidentSpec;
  stored?: GpuIncident;
  /** Set while there is something to write. */
  changedAt?: number;
  isProvisional?: boolean;
  /** Pods whose owners are not in the incident yet, by `podKey`. */
  pods: Map<string, Promise<Pod | undefined>>;
}

interface RecorderOptions extends Pick<Context, 'view' | 'settings' | 'client' | 'events'> {
  log: Logger;
  /** Whether taints are being written. */
  isBusy: () => boolean;
  /** Asks for a call of `write`. */
  queue: (name: string) => void;
  /** Runs before each attempt to write, so that no taint waits for it. */
  onChange: (incident: Incident) => void;
}

const podKey = (pod: IncidentPod) => `${objectKey(pod)} ${pod.seenAt}`;

/** Follows each fault in memory, and writes its GpuIncident when nothing more urgent waits. */
export class Recorder {
  readonly #options: RecorderOptions;
  readonly #entries = new Map<string, Entry>();
  readonly #openByNode = new Map<string, Set<Entry>>();
  readonly #openByKey = new Map<string, Entry>();
  #hasLoaded = false;

  constructor(options: RecorderOptions) {
    this.#options = options;
  }

  /** Call it once a node's holds are stored. It waits for nothing, and never throws. */
  observe(node: string): void {
    try {
      if (this.#load()) this.#observe(node);
    } catch (error) {
      this.#options.log.error({ node, ...errorFields(error) }, 'cannot record an incident');
    }
  }

  /** Takes up writes that were skipped, and the incidents of nodes that get no pass any more. */
  resync(): void {
    if (!this.#load()) return;
    const { view, queue } = this.#options;
    for (const node of [...this.#openByNode.keys()])
      if (!view.nodes.get(node) && view.gpusByNode.count(node) === 0) this.observe(node);
    for (const { name, changedAt } of this.#entries.values()) if (changedAt) queue(name);
  }

  async write(name: string, requeueAfter: RequeueAfter): Promise<void> {
    const entry = this.#entries.get(name);
    if (!entry?.changedAt) return;
    const waitedMs = performance.now() - entry.changedAt;
    if (waitedMs < (this.#options.isBusy() ? LONGEST_DELAY_MS : WRITE_DELAY_MS))
      return requeueAfter(WRITE_DELAY_MS);

    if (!entry.isProvisional) this.#options.onChange({ name, ...entry.spec });
    // An owner is told once, so not before it is known what becomes of its pod.
    if (!entry.isProvisional) await this.#learnOwners(entry);
    const { spec } = entry;
    const { isWritten, stored } = sameJson(spec, entry.stored?.spec)
      ? { isWritten: true, stored: entry.stored }
      : await storeIncident(this.#options.client, name, spec, entry.stored);
    entry.stored = stored;
    if (!isWritten && stored) entry.spec = rejoin(stored.spec, entry.spec);
    const hasOwnersToLearn = !entry.isProvisional && entry.pods.size > 0;
    if (!isWritten || entry.spec !== spec || hasOwnersToLearn) return requeueAfter(WRITE_DELAY_MS);
    entry.changedAt = undefined;
    if (spec.endedAt) this.#entries.delete(name);
  }

  /** Only the leader writes incidents, so it needs the stored ones just once. */
  #load(): boolean {
    const { view } = this.#options;
    if (this.#hasLoaded || !view.isFresh || !view.openIncidents.isFresh) return this.#hasLoaded;
    for (const stored of view.openIncidents.all()) {
      const entry = { name: stored.metadata.name, spec: stored.spec, stored, pods: new Map() };
      if (stored.spec.endedAt) continue;
      this.#entries.set(entry.name, entry);
      this.#list(entry);
    }
    return (this.#hasLoaded = true);
  }

  #observe(node: string): void {
    const { view } = this.#options;
    const hasFindings = view.gpuNodes.get(node)?.status?.findings.length;
    const reported = view.gpuNodes.get(node)?.status?.gpus ?? [];
    const isQuiet =
      !hasFindings &&
      reported.every(({ findings }) => findings.length === 0) &&
      view.gpusOn(node).every(({ reason, uuid }) => !reason && !this.#openByKey.has(uuid));
    if ((isQuiet && !this.#openByNode.has(node)) || view.hasUnreadableGpu(node)) return;

    const facts = gatherRecordFacts(this.#options, node);
    // An incident goes with its GPU to another node.
    const open = [
      ...[...(this.#openByNode.get(node) ?? [])].filter(
        ({ spec }) => !spec.uuid || !view.gpu(spec.uuid)?.status,
      ),
      ...facts.gpus.flatMap(({ status }) => this.#openByKey.get(status.uuid) ?? []),
    ];
    const faults = faultsOn(
      facts,
      open.map(({ spec }) => spec),
    );
    for (const entry of open) {
      const key = faultKeyOf(entry.spec);
      const fault = faults.get(key);
      faults.delete(key);
      this.#update(entry, nextIncident(entry.spec, fault, facts), isProvisional(fault));
    }
    for (const fault of faults.values()) {
      const spec = openIncident(fault, facts);
      if (!spec) continue;
      const name = incidentName(spec);
      const ended = this.#entries.get(name);
      const entry = ended ?? { name, spec, pods: new Map() };
      this.#entries.set(name, entry);
      this.#update(entry, ended ? rejoin(ended.spec, spec) : spec, isProvisional(fault));
    }
  }

  #update(entry: Entry, spec: IncidentSpec, isProvisional: boolean): void {
    const { client, log, queue } = this.#options;
    const isFirst = entry.isProvisional === undefined;
    if (isProvisional === entry.isProvisional && sameJson(spec, entry.spec)) return;
    // At once, since Kubernetes can remove a pod within milliseconds of the taint.
    for (const pod of spec.pods.filter(({ owners, leftAt }) => !owners && !leftAt)) {
      const isNew = isFirst || entry.spec.pods.every((other) => podKey(other) !== podKey(pod));
      if (isNew)
        entry.pods.set(
          podKey(pod),
          client.get(PODS, pod).catch(() => undefined),
        );
    }
    this.#unlist(entry);
    Object.assign(entry, { spec, isProvisional, changedAt: entry.changedAt ?? performance.now() });
    if (!spec.endedAt) this.#list(entry);
    if (this.#entries.size - this.#openByKey.size <= MOST_UNWRITTEN || !spec.endedAt)
      return queue(entry.name);
    this.#entries.delete(entry.name);
    this.#options.onChange({ name: entry.name, ...spec });
    log.error({ incident: entry.name }, 'too many incidents wait to be written; dropping one');
  }

  async #learnOwners(entry: Entry): Promise<void> {
    const { client, events } = this.#options;
    for (const [key, reading] of entry.pods) {
      const listed = entry.spec.pods.find((pod) => podKey(pod) === key);
      const found = (await reading) ?? (listed && (await client.get(PODS, listed).catch(() => {})));
      const isSame = found && (listed?.uid ?? found.metadata.uid) === found.metadata.uid;
      const owners = isSame ? await ownersOf(client, found) : undefined;
      entry.pods.delete(key);
      if (!listed || !found || !owners) continue;

      const owner = topOwnerOf({ owners });
      const isTold = entry.spec.pods.some((pod) => topOwnerOf(pod)?.uid === owner?.uid);
      const withOwners = (pod: IncidentPod) => ({ ...pod, uid: found.metadata.uid, owners });
      const pods = entry.spec.pods.map((pod) => (podKey(pod) === key ? withOwners(pod) : pod));
      entry.spec = { ...entry.spec, pods };
      if (!owner || isTold) continue;
      const notice = noticeForOwner(entry.spec, withOwners(listed));
      events.recordOn({ ...owner, namespace: listed.namespace }, notice, entry.name);
    }
  }

  #list(entry: Entry): void {
    const { node } = entry.spec;
    this.#openByKey.set(faultKeyOf(entry.spec), entry);
    this.#openByNode.set(node, (this.#openByNode.get(node) ?? new Set<Entry>()).add(entry));
  }

  #unlist(entry: Entry): void {
    const { node } = entry.spec;
    const onNode = this.#openByNode.get(node);
    if (!onNode?.delete(entry)) return;
    this.#openByKey.delete(faultKeyOf(entry.spec));
    if (onNode.size === 0) this.#openByNode.delete(node);
  }
}
