import type { Logger } from 'pino';
import type { KubeClient } from '../adapters/kube/client.ts';
import { Informer } from '../adapters/kube/informer.ts';
import { within } from '../adapters/timing.ts';
import { HostChecks } from './host/host-checks.ts';
import { UsageError } from '../model/errors.ts';
import { findingKey, type Finding } from '../model/finding.ts';
import { NODES, type Node } from '../model/resources/core.ts';
import { GPU_NODES, type GpuNode, type NodeReport } from '../model/resources/gpu-node.ts';
import { sameJson } from '../model/same-json.ts';
import type { AgentSettings } from '../model/settings/definitions.ts';
import { NO_READINGS, type HostSnapshot, type ProcessSnapshot } from '../model/snapshots.ts';
import { Collector } from '../adapters/background/collector.ts';
import { WorkQueue, type RequeueAfter } from '../adapters/background/work-queue.ts';
import type { FindVendor, GpuVendor } from '../vendors/gpu-vendor.ts';
import { readBoot, type Boot } from './boot.ts';
import { Collectors } from './host/collectors.ts';
import { isWatchedByController } from './host/holder-need.ts';
import { OrderRunner } from './orders/order-runner.ts';
import { OwnNode, WATCH_SECONDS } from './own-node.ts';
import { Pauses } from './orders/pauses.ts';
import { PluginAllocations } from './plugin-allocations.ts';
import { Reporter } from './reporter.ts';

const LAST_REPORT_MS = 1000;

export interface AgentOptions {
  client: KubeClient;
  findVendor: FindVendor;
  settings: AgentSettings;
  nodeName: string;
  namespace: string;
  log: Logger;
}

/** Checks one node's GPUs, reports what it finds, and obeys. It decides nothing. */
export class Agent {
  readonly #boot: Boot;
  readonly #node: OwnNode;
  readonly #host: HostChecks;
  readonly #collectors: Collectors;
  readonly #gpuNodes: Informer<GpuNode>;
  readonly #reporter: Reporter;
  readonly #orders: OrderRunner;
  readonly #pauses: Pauses;
  readonly #allocations: PluginAllocations;
  readonly #orderQueue: WorkQueue;
  readonly #kubelet: Collector;
  readonly #lease: Collector;
  #isReporting = false;
  #snapshot: HostSnapshot | undefined = NO_READINGS;

  static async start(options: AgentOptions): Promise<Agent> {
    const { client, nodeName: name, settings } = options;
    const node = await client.get(NODES, { name });
    if (!node)
      throw new UsageError(
        `node is "${name}", but there is no such Node; allowed: a name from \`kubectl get nodes\``,
      );
    const stored = await client.get(GPU_NODES, { name });
    const vendor = await options.findVendor(stored?.status?.vendor);
    const boot = await readBoot(settings.hostRoot, stored?.status, vendor.nameInReport);
    return new Agent(options, vendor, node, boot);
  }

  private constructor(options: AgentOptions, vendor: GpuVendor, node: Node, boot: Boot) {
    const { client, nodeName, namespace, log } = options;
    const { bootId, stored, restored } = boot;
    this.#boot = boot;
    this.#node = new OwnNode(client, node, options.settings, log);
    const { settings } = this.#node;
    const host = new HostChecks(vendor, settings, boot);
    host.setNode(this.#node.identity);
    this.#host = host;
    this.#collectors = new Collectors({
      ...{ host, settings, log },
      isBusy: () => this.#orders.isBusy,
      isWatched: (uuid) => isWatchedByController(this.#gpuNodes.get(nodeName)?.spec, uuid),
      onReading: () => this.#publish(),
    });

    const scope = { fieldSelector: `metadata.name=${nodeName}`, watchSeconds: WATCH_SECONDS };
    const gpuNodes = new Informer(client, GPU_NODES, log, scope);
    this.#gpuNodes = gpuNodes;
    this.#reporter = new Reporter({
      ...{ client, gpuNodes, node, namespace, log },
      leaseDurationMs: settings.agentLeaseDuration,
      currentReport: () => this.#report(),
    });
    this.#lease = new Collector('lease', log, () => this.#reporter.renewLease().then(() => true));

    const allocations = new PluginAllocations(host, this.#node, restored);
    this.#allocations = allocations;
    this.#kubelet = new Collector('pod-resources', log, async () => {
      const before = allocations.current;
      const isWhole = await allocations.read(gpuNodes.get(nodeName)?.spec?.podsToConfirm);
      // A node without a device plugin has nothing to report.
      if (before ?? allocations.current) this.#publish();
      return isWhole;
    });

    const flush = () => this.#reporter.flush();
    const pauses = new Pauses({ host, settings, flush }, restored);
    this.#pauses = pauses;
    this.#orders = new OrderRunner(
      { host, settings, pauses, allocations, bootId, log, flush },
      stored?.orderResults ?? [],
    );
    const reconcile = (_: string, requeueAfter: RequeueAfter) =>
      this.#orders.reconcile(gpuNodes.get(nodeName), requeueAfter);
    this.#orderQueue = new WorkQueue({ name: 'orders', concurrency: 1, log, reconcile });
  }

  get isReady(): boolean {
    return this.#isReporting && this.#lease.stats.lastSuccessSeconds !== undefined;
  }

  /** Made when it is asked for, since there are many readings to each scrape. */
  get snapshot(): HostSnapshot {
    this.#snapshot ??= this.#takeSnapshot();
    return this.#snapshot;
  }

  processSnapshot(): ProcessSnapshot {
    return {
      collectors: [...this.#collectors.stats, this.#kubelet.stats, this.#lease.stats],
      caches: [this.#gpuNodes, this.#node.informer].map(({ name, isFresh, ageSeconds }) => ({
        resource: name,
        fresh: isFresh,
        ageSeconds,
      })),
      queues: [this.#reporter.queue.stats, this.#orderQueue.stats],
    };
  }

  async run(signal: AbortSignal): Promise<void> {
    const { settings, informer } = this.#node;
    this.#node.onChange = () => {
      this.#host.setNode(this.#node.identity);
      this.#publish();
    };
    const watchingNode = informer.run(signal);
    await this.#collectors.takeFirstReadings();

    this.#isReporting = true;
    this.#gpuNodes.onChange((current, previous) => this.#onGpuNodeChange(current, previous));
    await Promise.all([
      watchingNode,
      this.#gpuNodes.run(signal),
      this.#collectors.keepReading(signal),
      this.#kubelet.repeat(() => settings.checkInterval, signal),
      this.#lease.repeat(() => settings.agentLeaseDuration / 4, signal),
    ]);
    await this.#orderQueue.stop();
    await this.#reporter.queue.stop();
    await within(
      LAST_REPORT_MS,
      this.#reporter.flushAll().catch(() => undefined),
    );
  }

  #onGpuNodeChange(current: GpuNode | undefined, previous: GpuNode | undefined): void {
    this.#snapshot = undefined;
    this.#collectors.scanHoldersIfNeeded();
    const isEcho =
      previous && sameJson(current?.spec, previous.spec) && this.#reporter.hasSent(current?.status);
    // Our own report tells us nothing, unless it may have brought back a fault that has ended.
    if (isEcho && !current?.spec?.endedFaults) return;
    if (!sameJson(current?.spec?.podsToConfirm, previous?.spec?.podsToConfirm))
      void this.#kubelet.once();
    this.#forgetEndedFaults(current);
    this.#orderQueue.add('order');
    this.#publish();
  }

  #forgetEndedFaults(gpuNode: GpuNode | undefined): void {
    for (const { uuid, bootId, key, sequence } of gpuNode?.spec?.endedFaults ?? []) {
      if (bootId !== this.#boot.bootId) continue;
      this.#host.inventory
        .find(uuid)
        ?.logged.clear((finding) => findingKey(finding) === key && finding.sequence === sequence);
    }
  }

  get #ownFindings(): Finding[] {
    return [...this.#pauses.findings, ...this.#allocations.findings];
  }

  #report(): NodeReport {
    const { bootId, bootSeenAt } = this.#boot;
    const seen = this.#host.report();
    return {
      bootId,
      bootSeenAt,
      ...seen,
      findings: [...seen.findings, ...this.#ownFindings],
      canReboot: this.#node.settings.rebootCommand ? true : undefined,
      podResources: this.#allocations.current,
      orderResults: this.#orders.results,
      paused: this.#pauses.list.length > 0 ? this.#pauses.list : undefined,
    };
  }

  #publish(): void {
    this.#snapshot = undefined;
    if (this.#isReporting) this.#reporter.publishSoon();
  }

  #takeSnapshot(): HostSnapshot {
    const snapshot = this.#host.snapshot();
    const users = this.#gpuNodes.get(this.#node.identity.name)?.spec?.users;
    const gpus = snapshot.gpus.map((gpu) => ({
      pods: users?.find(({ uuid }) => uuid === gpu.uuid)?.pods,
      ...gpu,
    }));
    return { ...snapshot, gpus, findings: [...snapshot.findings, ...this.#ownFindings] };
  }
}
