import type { Logger } from 'pino';
import { errorFields } from '../../adapters/error-report.ts';
import { pause, within } from '../../adapters/timing.ts';
import type { HostChecks } from './host-checks.ts';
import type { AgentSettings } from '../../model/settings/definitions.ts';
import type { CollectorStats } from '../../model/snapshots.ts';
import { Collector } from '../../adapters/background/collector.ts';

const FIRST_READING_WAIT_MS = 2000;
const REOPEN_LOG_MS = 1000;
const CUSTOM_CHECK_TICK_MS = 1000;

export interface CollectorsOptions {
  host: HostChecks;
  settings: AgentSettings;
  log: Logger;
  /** While this holds, nothing is run that would open a GPU. */
  isBusy: () => boolean;
  /** Whether someone else's decisions hang on who has this GPU open, though it is healthy. */
  isWatched: (uuid: string | undefined) => boolean;
  onReading: () => void;
}

/** Keeps a host's checks fed with readings, each source at its own pace. */
export class Collectors {
  readonly #options: CollectorsOptions;
  readonly #collectors;
  readonly #ofServer: { collector: Collector; everyIntervals: number }[];
  #isLogOpen = false;

  constructor(options: CollectorsOptions) {
    const { host, log, isBusy, isWatched } = options;
    const reading = (name: string, read: () => Promise<boolean>) =>
      new Collector(name, log, () => read().finally(() => this.#onReading()));
    this.#options = options;
    this.#collectors = {
      sysfs: reading('sysfs', async () => {
        await host.holders.recheckKnown();
        return host.readBus();
      }),
      procfs: reading('procfs', () => host.readDriver()),
      tool: reading(host.state.vendor.names.tool, async () => isBusy() || host.readTool()),
      links: reading('nvlink', async () => isBusy() || host.readLinks()),
      holders: reading('holders', () =>
        host.needsFullScan(isWatched) ? host.holders.scanAll() : host.holders.scanSome(),
      ),
      kernelLog: reading('kernel-log', () => host.kernelLog.catchUp()),
    };
    this.#ofServer = host.sources.map((reader) => ({
      collector: reading(reader.source.name, () => reader.read()),
      everyIntervals: reader.source.everyIntervals ?? 1,
    }));
    host.state.onCheckError = (check, error) =>
      log.error({ check, ...errorFields(error) }, 'a check has failed');
    host.kernelLog.onInjected = (text) =>
      log.warn(
        { text },
        'ignored a driver message that user space wrote; see --accept-injected-xids',
      );
  }

  get stats(): CollectorStats[] {
    const ofServer = this.#ofServer.map(({ collector }) => collector);
    return [...Object.values(this.#collectors), ...ofServer].map(({ stats }) => stats);
  }

  async takeFirstReadings(): Promise<void> {
    const { sysfs, procfs, tool, links, holders, kernelLog } = this.#collectors;
    await sysfs.once();
    // Log lines can only be bound to GPUs that are known, but a wedged driver must not hold them up.
    await within(FIRST_READING_WAIT_MS, procfs.once());
    if (this.#options.host.inventory.all().length === 0)
      await within(FIRST_READING_WAIT_MS, tool.once());
    this.#isLogOpen = await kernelLog.once();
    // A costly source is not waited for.
    const quick = this.#ofServer.filter(({ everyIntervals }) => everyIntervals === 1);
    // With these in the first report, a restart shows no blip and an outdated Xid starts no hold.
    await within(
      FIRST_READING_WAIT_MS,
      Promise.all([
        tool.once().then(() => links.once()),
        holders.once(),
        ...quick.map(({ collector }) => collector.once()),
      ]),
    );
  }

  async keepReading(signal: AbortSignal): Promise<void> {
    const { host, settings } = this.#options;
    const { sysfs, procfs, tool, links, holders } = this.#collectors;
    const interval = () => {
      const { checkInterval, lossGrace } = settings;
      const needsSecondLook = host.inventory.all().some(({ isSuspect }) => isSuspect);
      return needsSecondLook ? Math.min(checkInterval, lossGrace) : checkInterval;
    };
    // The agent's last report does not wait for a slow BMC.
    for (const { collector, everyIntervals } of this.#ofServer)
      void collector.repeat(() => settings.linkCheckInterval * everyIntervals, signal);
    await Promise.all([
      this.#runCustomChecks(signal),
      this.#followKernelLog(signal),
      ...[sysfs, procfs, tool].map((collector) => collector.repeat(interval, signal)),
      links.repeat(() => settings.linkCheckInterval, signal),
      holders.repeat(() => settings.holderScanInterval, signal),
    ]);
  }

  /** Makes up for partial scans as soon as the holders matter, though after a fault's report. */
  scanHoldersIfNeeded(): void {
    const { host, isWatched } = this.#options;
    if (!host.holders.isPartial) return;
    setImmediate(() => {
      if (host.holders.isPartial && host.needsFullScan(isWatched))
        void this.#collectors.holders.once();
    });
  }

  #onReading(): void {
    this.#options.onReading();
    this.scanHoldersIfNeeded();
  }

  async #runCustomChecks(signal: AbortSignal): Promise<void> {
    const { host, settings, log, isBusy } = this.#options;
    const warn = (error: unknown) =>
      log.warn(errorFields(error), 'a custom check could not be run');
    while (!signal.aborted) {
      const runs = isBusy() ? [] : host.custom.startDue();
      for (const run of runs) run.then(() => this.#onReading(), warn);
      const tickMs = settings.customChecks.length > 0 ? CUSTOM_CHECK_TICK_MS : Infinity;
      await pause(Math.min(settings.checkInterval, tickMs), signal);
    }
    await host.custom.interrupt();
  }

  async #followKernelLog(signal: AbortSignal): Promise<void> {
    const { host, log } = this.#options;
    const onEvents = () => {
      host.holders.pace.rest();
      this.#onReading();
    };
    while (!signal.aborted) {
      if (this.#isLogOpen) {
        await host.kernelLog
          .follow(signal, onEvents)
          .catch((error) => log.warn(errorFields(error), 'reopening the kernel log'));
      }
      await pause(REOPEN_LOG_MS, signal);
      this.#isLogOpen = !signal.aborted && (await this.#collectors.kernelLog.once());
    }
    host.kernelLog.close();
  }
}
