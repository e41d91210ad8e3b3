import { GPU_CHECKS } from '../../checks/all-checks.ts';
import { CheckRunner } from '../../checks/check-runner.ts';
import { nvlinks } from '../../checks/gpu/nvlinks.ts';
import { GracePeriod } from '../../checks/history/grace-period.ts';
import type { Observation } from '../../model/finding.ts';
import type {
  GpuReadings,
  GpuTopic,
  LinkReadings,
  LinkTraffic,
  PciGpu,
  ToolReadings,
} from '../../model/readings.ts';
import type { BestLinks, ReportedGpu } from '../../model/resources/gpu-node.ts';
import type { HostState } from './host-state.ts';

/** Feeds one GPU's checks from its three sources: sysfs, the vendor's tool, and its listing of links. */
export class GpuChecks {
  readonly runner: CheckRunner<GpuReadings>;
  readonly #host: HostState;
  readonly #pastLinks: () => BestLinks;
  #bus: PciGpu | undefined;
  #sysfsShowsWidth = false;
  #links: LinkReadings | undefined;
  #linksReadAt = 0;
  /** Links retrain after a reset, so nothing from before one counts here. */
  #linksSinceChange: GracePeriod | undefined;

  constructor(host: HostState, restored: Observation[], pastLinks: () => BestLinks) {
    this.#host = host;
    this.#pastLinks = pastLinks;
    this.runner = new CheckRunner(GPU_CHECKS, {
      ...host.runnerOptions,
      restored,
      pastPeaks: pastLinks,
      // Loading a driver, like a reset, causes errors of its own.
      isStarting: () => host.upgrade !== undefined,
    });
  }

  get nvlinksNotUp(): ReportedGpu['nvlinksNotUp'] {
    const since = this.#linksSinceChange;
    if (!since) return this.bestLinks?.nvlinks ? { hasLasted: false } : undefined;
    const hasLasted = since.confirmed.length > 0;
    return hasLasted || since.pending.length > 0 ? { hasLasted } : undefined;
  }

  get bestLinks(): BestLinks | undefined {
    const [past, seen] = [this.#pastLinks(), this.runner.peaks];
    const bestOf = (key: keyof BestLinks) => Math.max(past[key] ?? 0, seen[key] ?? 0) || undefined;
    const best = {
      pcieWidth: bestOf('pcieWidth'),
      pcieGeneration: bestOf('pcieGeneration'),
      nvlinks: bestOf('nvlinks'),
      hivePeers: bestOf('hivePeers'),
    };
    return Object.values(best).some(Boolean) ? best : undefined;
  }

  /** The tool's readings with the latest of the other sources, for the metrics. */
  joinedWith(ofTool: Partial<ToolReadings> | undefined): Partial<GpuReadings> {
    const links = ofTool && this.#links;
    const fitted =
      links?.nvlinks.fitted ?? this.#host.settings.expectedNvlinks ?? this.bestLinks?.nvlinks;
    return {
      ...ofTool,
      ...links,
      pcieWidth: { lanes: this.#bus?.linkWidth || ofTool?.pcieWidth?.lanes },
      pcieErrors: this.#bus?.errors,
      nvlinks: links && { ...links.nvlinks, fitted },
    };
  }

  recordBus(bus: PciGpu | undefined, readAt: number): void {
    this.#bus = bus?.answers ? bus : undefined;
    if (!bus?.answers) return this.runner.interrupt((topic) => topic === 'pcieWidth');
    // A hypervisor can make a healthy link read as dead, so that counts only after a real width.
    this.#sysfsShowsWidth ||= Boolean(bus.linkWidth);
    const pcieWidth = this.#sysfsShowsWidth ? { lanes: bus.linkWidth } : undefined;
    this.runner.record({ pcieWidth, pcieErrors: bus.errors ?? {} }, readAt);
  }

  recordTool(readings: Partial<GpuReadings>, readAt: number): void {
    const pcieWidth = this.#sysfsShowsWidth ? undefined : readings.pcieWidth;
    this.runner.record({ ...readings, pcieWidth }, readAt);
  }

  recordLinks(links: LinkReadings, readAt: number): void {
    const seconds = (readAt - this.#linksReadAt) / 1000;
    const nvlinkTraffic = withRate(links.nvlinkTraffic, this.#links?.nvlinkTraffic, seconds);
    this.#links = { ...links, nvlinkTraffic };
    this.#linksReadAt = readAt;
    // Without counters nothing grows, so what was found in them ends.
    const found = this.runner.record({ ...links, nvlinkErrors: links.nvlinkErrors ?? {} }, readAt);
    const down = found.filter(({ reason }) => nvlinks.reasons.includes(reason));
    this.#linksSinceChange ??= new GracePeriod();
    this.#linksSinceChange.record(down, readAt, this.#host.linkGraceMs);
  }

  isFromSysfs(topic: GpuTopic): boolean {
    return topic === 'pcieErrors' || (topic === 'pcieWidth' && this.#sysfsShowsWidth);
  }

  /** For a reset or a new driver. */
  restart(): void {
    this.runner.restart();
    this.#links = undefined;
    this.#linksSinceChange = undefined;
  }
}

function withRate(now: LinkTraffic | undefined, before: LinkTraffic | undefined, seconds: number) {
  if (!now || !before) return now;
  const bytes = now.sentBytes - before.sentBytes + now.receivedBytes - before.receivedBytes;
  // A counter that falls was reset.
  return bytes < 0 ? now : { ...now, bytesPerSecond: bytes / seconds };
}
