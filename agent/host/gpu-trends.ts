import { countLinks, type NvLinkStatus } from '../../vendors/nvidia/smi/gpu-listing.ts';
import type { PciGpu } from '../../adapters/host/pci-bus.ts';
import type { SmiRow } from '../../vendors/nvidia/smi/row.ts';
import { healthOf, type Observation } from '../../model/finding.ts';
import { isBroken } from '../../model/health.ts';
import type { Reason } from '../../model/reasons.ts';
import type { BestLinks, ReportedGpu } from '../../model/resources/gpu-node.ts';
import type { Measurements } from '../../model/snapshots.ts';
import { checkNvLinks, isFabricUnreadable, isNormalWhenPartitioned } from '../../checks/nvlink.ts';
import { checkPcieErrors, checkPcieSpeed, checkPcieWidth } from '../../checks/pcie.ts';
import { checkPassingStates } from '../../checks/smi-reading.ts';
import { CounterGrowth } from '../../checks/history/counter-growth.ts';
import type { HostState } from './host-state.ts';
import { Lasting } from '../../checks/history/grace-period.ts';

export interface NvLinkWiring {
  /** The GPU's kind and company give every link a peer. */
  shouldHaveAll: boolean;
  hasLinkedPeer: boolean;
  /** How many links it has, where its model or its neighbours show that. */
  fitted: number | undefined;
}

/** The checks of one GPU that compare a reading with earlier ones. */
export class GpuTrends {
  readonly #host: HostState;
  readonly #pastLinks: () => BestLinks;
  readonly #seen: BestLinks = {};
  readonly #watches: Record<'states' | 'fabric' | 'width' | 'speed' | 'nvlinks', Lasting>;
  readonly #correctable = new CounterGrowth();
  readonly #uncorrectable = new CounterGrowth();
  #pcieErrors: Observation[] = [];
  #bus: PciGpu | undefined;
  #sysfsShowsWidth = false;
  #nvlinks: NvLinkStatus | undefined;
  #fittedNvLinks: number | undefined;
  /** Links retrain after a reset, so nothing from before one counts here. */
  #nvlinksSinceChange: Lasting | undefined;

  constructor(host: HostState, restored: Observation[], pastLinks: () => BestLinks) {
    this.#host = host;
    this.#pastLinks = pastLinks;
    const watch = (...reasons: Reason[]) =>
      new Lasting(restored.filter(({ reason }) => reasons.includes(reason)));
    this.#watches = {
      states: watch(
        'ClockSlowdown',
        'ThermalSlowdown',
        'HighTemperature',
        'MigModeMismatch',
        'VgpuUnlicensed',
      ),
      fabric: watch('NvLinkFabricDown', 'NvLinkFabricDegraded'),
      width: watch('PcieLinkNarrow'),
      speed: watch('PcieLinkSlow'),
      nvlinks: watch('NvLinkDown', 'AllNvLinksDown'),
    };
  }

  get observations(): Observation[] {
    const lasting = Object.values(this.#watches).flatMap(({ confirmed }) => confirmed);
    return [...lasting, ...this.#pcieErrors];
  }

  /** A fault that has yet to last. Meanwhile the GPU is not known to be well. */
  get doubt(): Observation | undefined {
    return this.#watches.fabric.pending.find((observation) => isBroken(healthOf([observation])));
  }

  get nvlinksNotUp(): ReportedGpu['nvlinksNotUp'] {
    const since = this.#nvlinksSinceChange;
    if (!since) return this.bestLinks?.nvlinks ? { hasLasted: false } : undefined;
    const hasLasted = since.confirmed.length > 0;
    return hasLasted || since.pending.length > 0 ? { hasLasted } : undefined;
  }

  get bestLinks(): BestLinks | undefined {
    const past = this.#pastLinks();
    const bestOf = (key: keyof BestLinks) =>
      Math.max(past[key] ?? 0, this.#seen[key] ?? 0) || undefined;
    const best = {
      pcieWidth: bestOf('pcieWidth'),
      pcieGeneration: bestOf('pcieGeneration'),
      nvlinks: bestOf('nvlinks'),
    };
    return Object.values(best).some(Boolean) ? best : undefined;
  }

  measurements(row: SmiRow | undefined): Measurements {
    const fromRow = row?.measurements() ?? {};
    const links = row && this.#nvlinks;
    return {
      ...fromRow,
      pcieWidth: this.#bus?.linkWidth || fromRow.pcieWidth,
      pcieErrors: this.#bus?.errors,
      nvlinks: links && countLinks(links, this.#fittedNvLinks),
    };
  }

  recordBus(bus: PciGpu | undefined, readAt: number): void {
    this.#bus = bus?.answers ? bus : undefined;
    if (!bus?.answers) return this.#watches.width.interrupt();
    const { errorWindow, pcieErrorLimit } = this.#host.settings;
    // Loading a driver, like a reset, causes errors of its own.
    if (this.#host.upgrade) this.#rebaseCounters();
    const growth = {
      correctable: this.#correctable.record(bus.errors?.correctable, readAt, errorWindow),
      uncorrectable: this.#uncorrectable.record(bus.errors?.uncorrectable, readAt, errorWindow),
    };
    this.#pcieErrors = checkPcieErrors(growth, pcieErrorLimit);

    // A hypervisor can make a healthy link read as dead, so that counts only after a real width.
    this.#sysfsShowsWidth ||= Boolean(bus.linkWidth);
    if (this.#sysfsShowsWidth && bus.linkWidth !== undefined)
      this.#recordWidth(bus.linkWidth, readAt);
  }

  recordRow(row: SmiRow, readAt: number): void {
    const { settings, linkGraceMs, switchManager } = this.#host;
    const states = checkPassingStates(row, settings).filter(
      (state) => !(switchManager.isPartitioned && isNormalWhenPartitioned(state)),
    );
    const isOfFabric = ({ check }: Observation) => check === 'nvlink';
    const others = states.filter((state) => !isOfFabric(state));
    const fabric = states.filter(isOfFabric);
    const isBlind = isFabricUnreadable(row) && !isBroken(healthOf(fabric));
    if (isBlind) this.#watches.fabric.interrupt();
    else this.#watches.fabric.record(fabric, readAt, linkGraceMs);
    this.#watches.states.record(others, readAt, settings.degradedGrace);

    const width = row.number('pcie.link.width.current');
    if (width && !this.#sysfsShowsWidth) this.#recordWidth(width, readAt);

    this.#note('pcieGeneration', row.number('pcie.link.gen.current'));
    const wanted = settings.expectedPcieGeneration ?? this.bestLinks?.pcieGeneration;
    const speed = checkPcieSpeed(row, wanted);
    if (speed) this.#watches.speed.record(speed, readAt, linkGraceMs);
    else this.#watches.speed.interrupt();
  }

  recordNvLinks(status: NvLinkStatus | undefined, wiring: NvLinkWiring, readAt: number): void {
    const { shouldHaveAll, hasLinkedPeer, fitted } = wiring;
    const { expectedNvlinks } = this.#host.settings;
    this.#nvlinks = status;
    this.#note('nvlinks', status?.active.size);
    const wanted = {
      links: expectedNvlinks ?? this.bestLinks?.nvlinks,
      all: shouldHaveAll && expectedNvlinks === undefined,
      hasLinkedPeer,
    };
    this.#fittedNvLinks = fitted ?? wanted.links;
    const observations = status ? checkNvLinks(status, wanted) : [];
    this.#nvlinksSinceChange ??= new Lasting();
    for (const watch of [this.#watches.nvlinks, this.#nvlinksSinceChange])
      watch.record(observations, readAt, this.#host.linkGraceMs);
  }

  /** For a gap in nvidia-smi's readings. */
  interrupt(): void {
    const { states, fabric, speed, nvlinks } = this.#watches;
    for (const watch of [states, fabric, speed, nvlinks]) watch.interrupt();
  }

  /** For a reset or a new driver. What is confirmed stands until it is read again. */
  restart(): void {
    this.interrupt();
    this.#watches.width.interrupt();
    this.#rebaseCounters();
    this.#nvlinks = undefined;
    this.#nvlinksSinceChange = undefined;
  }

  #recordWidth(width: number, readAt: number): void {
    this.#note('pcieWidth', width);
    const wanted = this.#host.settings.expectedPcieWidth ?? this.bestLinks?.pcieWidth;
    this.#watches.width.record(checkPcieWidth(width, wanted), readAt, this.#host.linkGraceMs);
  }

  #note(key: keyof BestLinks, value = 0): void {
    this.#seen[key] = Math.max(this.#seen[key] ?? 0, Math.floor(value));
  }

  #rebaseCounters(): void {
    this.#correctable.rebase();
    this.#uncorrectable.rebase();
  }
}
