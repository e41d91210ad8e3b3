import type { Logger } from 'pino';
import { readBootId, readUptimeMs } from '../../adapters/host/procfs.ts';
import type { KubeClient } from '../../adapters/kube/client.ts';
import { Informer } from '../../adapters/kube/informer.ts';
import { pause, within } from '../../adapters/timing.ts';
import { HostChecks } from '../../checks/host/host-checks.ts';
import { messageOf, UsageError } from '../../model/errors.ts';
import { NODES, type Node } from '../../model/resources/core.ts';
import { GPU_NODES, type GpuNode, type NodeReport } from '../../model/resources/gpu-node.ts';
import type { AgentSettings } from '../../model/settings/definitions.ts';
import type { HostSnapshot, ProcessSnapshot } from '../../model/snapshots.ts';
import { isoTime } from '../../model/time.ts';
import { Collector } from '../collector.ts';
import { WorkQueue, type Revisit } from '../work-queue.ts';
import { OrderRunner } from './order-runner.ts';
import { OwnNode, WATCH_SECONDS } from './own-node.ts';
import { Pauses } from './pauses.ts';
import { Reporter } from './reporter.ts';

const FIRST_READING_WAIT_MS = 2000;
const REOPEN_LOG_MS = 1000;
const CUSTOM_CHECK_TICK_MS = 1000;

export interface AgentOptions {
  client: KubeClient;
  settings: AgentSettings;
  nodeName: string;
  namespace: string;
  log: Logger;
}

/** Checks one node's GPUs, reports what it finds, and obeys. It decides nothing. */
export class Agent {
  snapshot: HostSnapshot = {
    gpus: [],
    unnamed: [],
    findings: [],
    kernelRecordsLost: 0,
    infinibandPorts: [],
    customChecks: [],
  };
  readonly #options: AgentOptions;
  readonly #node: OwnNode;
  readonly #host: HostChecks;
  readonly #gpuNodes: Informer<GpuNode>;
  readonly #reporter: Reporter;
  readonly #orders: OrderRunner;
  readonly #pauses: Pauses;
  readonly #orderQueue: WorkQueue;
  readonly #collectors: Record<
    'sysfs' | 'procfs' | 'smi' | 'nvlink' | 'infiniband' | 'holders' | 'kernelLog' | 'lease',
    Collector
  >;
  #isReporting = false;

  static async start(options: AgentOptions): Promise<Agent> {
    const { client, nodeName: name, settings } = options;
    const node = await client.get(NODES, { name });
    if (!node)
      throw new UsageError(
        `node is "${name}", but there is no such Node; allowed: a name from \`kubectl get nodes\``,
      );
    const stored = await client.get(GPU_NODES, { name });
    const { hostRoot } = settings;
    const boot = { bootId: await readBootId(hostRoot), uptimeMs: await readUptimeMs(hostRoot) };
    return new Agent(options, node, stored?.status, boot);
  }

  private constructor(
    options: AgentOptions,
    node: Node,
    stored: NodeReport | undefined,
    { bootId, uptimeMs }: { bootId: string; uptimeMs: number | undefined },
  ) {
    const { client, nodeName, namespace, log } = options;
    this.#node = new OwnNode(client, node, options.settings, log);
    const { settings } = this.#node;
    const restored = stored?.bootId === bootId ? stored : undefined;
    const bootSeenAt = restored?.bootSeenAt ?? isoTime(Date.now());
    const isFirstSight = !stored?.kernelLog;
    const host = new HostChecks(settings, { stored, restored, isFirstSight, uptimeMs });
    host.setNode(this.#node.identity);
    host.kernelLog.onInjected = (text) =>
      log.warn(
        { text },
        'ignored a driver message that user space wrote; see --accept-injected-xids',
      );
    this.#options = options;
    this.#host = host;

    const scope = { fieldSelector: `metadata.name=${nodeName}`, watchSeconds: WATCH_SECONDS };
    const gpuNodes = new Informer(client, GPU_NODES, log, scope);
    this.#gpuNodes = gpuNodes;
    const flush = () => this.#reporter.flush();
    const pauses = new Pauses({ host, settings, flush }, restored);
    this.#pauses = pauses;
    const currentReport = (): NodeReport => {
      const sequence = host.kernelLog.position;
      const kernelLog = sequence === undefined ? undefined : { sequence };
      const { findings, ...seen } = host.report();
      return {
        bootId,
        bootSeenAt,
        ...seen,
        findings: [...findings, ...pauses.findings],
        kernelLog,
        orderResults: this.#orders.results,
        paused: pauses.list.length > 0 ? pauses.list : undefined,
      };
    };
    const leaseDurationMs = settings.agentLeaseDuration;
    this.#reporter = new Reporter({
      client,
      gpuNodes,
      node,
      namespace,
      leaseDurationMs,
      log,
      currentReport,
    });

    this.#orders = new OrderRunner(
      { host, settings, pauses, bootId, log, flush },
      stored?.orderResults ?? [],
    );
    const reconcile = (_: string, revisit: Revisit) =>
      this.#orders.attendTo(gpuNodes.get(nodeName), revisit);
    this.#orderQueue = new WorkQueue({ name: 'orders', concurrency: 1, log, reconcile });
    this.#collectors = this.#makeCollectors();
  }

  get isReady(): boolean {
    return this.#isReporting && this.#collectors.lease.stats.lastSuccessSeconds !== undefined;
  }

  processSnapshot(): ProcessSnapshot {
    return {
      collectors: Object.values(this.#collectors).map(({ stats }) => stats),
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
    const { sysfs, procfs, smi, nvlink, infiniband, holders, kernelLog, lease } = this.#collectors;
    const interval = () => {
      const { checkInterval, lossGrace } = settings;
      const needsSecondLook = this.#host.inventory.all().some(({ isSuspect }) => isSuspect);
      return needsSecondLook ? Math.min(checkInterval, lossGrace) : checkInterval;
    };
    this.#node.onChange = () => {
      this.#host.setNode(this.#node.identity);
      this.#publish();
    };
    const watchingNode = informer.run(signal);

    await sysfs.once();
    // Log lines can only be bound to GPUs that are known, but a wedged driver must not hold them up.
    await within(FIRST_READING_WAIT_MS, procfs.once());
    if (this.#host.inventory.all().length === 0) await within(FIRST_READING_WAIT_MS, smi.once());
    const isLogOpen = await kernelLog.once();
    // With these in the first report, a restart shows no blip and an outdated Xid starts no hold.
    await within(
      FIRST_READING_WAIT_MS,
      Promise.all([smi.once().then(() => nvlink.once()), infiniband.once(), holders.once()]),
    );

    this.#isReporting = true;
    this.#gpuNodes.onChange(() => {
      this.#orderQueue.add('order');
      this.#publish();
    });
    await Promise.all([
      watchingNode,
      this.#gpuNodes.run(signal),
      this.#runCustomChecks(signal),
      this.#followKernelLog(isLogOpen, signal),
      ...[sysfs, procfs, smi].map((collector) => collector.repeat(interval, signal)),
      ...[nvlink, infiniband].map((links) =>
        links.repeat(() => settings.linkCheckInterval, signal),
      ),
      holders.repeat(() => settings.holderScanInterval, signal),
      lease.repeat(() => settings.agentLeaseDuration / 4, signal),
    ]);
    await this.#orderQueue.stop();
    await this.#reporter.queue.stop();
  }

  #makeCollectors() {
    const host = this.#host;
    const { log } = this.#options;
    const reading = (name: string, read: () => Promise<boolean>) =>
      new Collector(name, log, () => read().finally(() => this.#publish()));
    return {
      sysfs: reading('sysfs', async () => {
        await host.holders.recheckKnown();
        return host.readBus();
      }),
      procfs: reading('procfs', () => host.readDriver()),
      smi: reading('nvidia-smi', async () => this.#orders.isBusy || host.readSmi()),
      nvlink: reading('nvlink', async () => this.#orders.isBusy || host.readNvLinks()),
      infiniband: reading('infiniband', () => host.readInfiniband()),
      holders: reading('holders', () => host.holders.scanAll()),
      kernelLog: reading('kernel-log', () => host.kernelLog.catchUp()),
      lease: new Collector('lease', log, () => this.#reporter.renewLease().then(() => true)),
    };
  }

  #publish(): void {
    const snapshot = this.#host.snapshot();
    this.snapshot = { ...snapshot, findings: [...snapshot.findings, ...this.#pauses.findings] };
    if (this.#isReporting) this.#reporter.publishSoon();
  }

  async #runCustomChecks(signal: AbortSignal): Promise<void> {
    const { custom } = this.#host;
    const warn = (error: unknown) =>
      this.#options.log.warn({ error: messageOf(error) }, 'a custom check could not be run');
    while (!signal.aborted) {
      const runs = this.#orders.isBusy ? [] : custom.startDue();
      for (const run of runs) run.then(() => this.#publish(), warn);
      await pause(Math.min(this.#node.settings.checkInterval, CUSTOM_CHECK_TICK_MS), signal);
    }
    await custom.interrupt();
  }

  async #followKernelLog(isOpen: boolean, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      if (isOpen) {
        await this.#host.kernelLog
          .follow(signal, () => this.#publish())
          .catch((error) =>
            this.#options.log.warn({ error: messageOf(error) }, 'reopening the kernel log'),
          );
      }
      await pause(REOPEN_LOG_MS, signal);
      isOpen = !signal.aborted && (await this.#collectors.kernelLog.once());
    }
    this.#host.kernelLog.close();
  }
}
