import { SingleFlight } from '../../adapters/background/single-flight.ts';
import { isDeviceDenied } from '../../adapters/host/device-access.ts';
import { readPciBus, type PciBus } from '../../adapters/host/pci-bus.ts';
import { TIMED_OUT } from '../../adapters/timing.ts';
import { sumStats } from '../../checks/check-runner.ts';
import { isChannelRepair } from '../../checks/log/disproof.ts';
import { checkNodeReboot } from '../../checks/node-reboot.ts';
import { UPGRADE_UNDER_WAY } from '../../checks/node/driver-upgrade.ts';
import { withoutServerRepeats } from '../../checks/server-causes.ts';
import { withoutFalseLosses, visibilityFinding } from '../../checks/visibility.ts';
import { clock } from '../../model/clock.ts';
import { messageOf } from '../../model/errors.ts';
import { worstFirst, type Observation } from '../../model/finding.ts';
import { isPresent, type NodeReport } from '../../model/resources/gpu-node.ts';
import type { KnownNetwork } from '../../model/resources/known-network.ts';
import type { NodeIdentity } from '../../model/settings/node-filter.ts';
import type { HostSnapshot } from '../../model/snapshots.ts';
import { listSome } from '../../model/text.ts';
import { isoTime } from '../../model/time.ts';
import type { DriverGpu, GpuVendor } from '../../vendors/gpu-vendor.ts';
import { CustomChecks } from './custom-checks.ts';
import { HangWatch } from './hang-watch.ts';
import { needsFullScan } from './holder-need.ts';
import { HolderTracker } from './holder-tracker.ts';
import { HostState, type HostCheckSettings, type HostStart } from './host-state.ts';
import { Inventory } from './inventory.ts';
import { KernelLogReader } from './kernel-log-reader.ts';
import { NodeChecks } from './node-checks.ts';
import { NODE_SOURCES } from './node-sources.ts';
import { SourceReader } from './source-reader.ts';

type HostReport = Pick<
  NodeReport,
  'vendor' | 'gpus' | 'findings' | keyof KnownNetwork | 'kernelLog'
>;

/** All passive checks of one host. Each source is read by itself, so none can stall another. */
export class HostChecks {
  readonly state: HostState;
  readonly inventory: Inventory;
  readonly holders: HolderTracker;
  readonly kernelLog: KernelLogReader;
  readonly custom: CustomChecks;
  readonly sources: SourceReader[];
  /** Of the vendor's bug report, only while it runs. What outlives it is a holder. */
  bugReportGroup: number | undefined;
  readonly #node: NodeChecks;
  readonly #hang: HangWatch;
  readonly #bus: SingleFlight<PciBus>;
  readonly #driver: SingleFlight<DriverGpu[]>;
  #lastReport: HostReport | undefined;
  readonly #problems: Partial<Record<'bus' | 'driver', Observation | undefined>> = {};

  constructor(vendor: GpuVendor, settings: HostCheckSettings, start: HostStart) {
    const { stored, restored, isFirstSight } = start;
    const { hostRoot } = settings;
    this.state = new HostState(vendor, settings, start);
    this.inventory = new Inventory(this.state, restored?.gpus);
    this.custom = new CustomChecks(this.state, this.inventory, stored);
    this.holders = new HolderTracker(
      this.state,
      this.inventory,
      ({ processGroup }) =>
        this.custom.ownsProcessGroup(processGroup) ||
        (processGroup !== undefined &&
          [this.state.driver.processGroup, this.bugReportGroup].includes(processGroup)),
    );
    this.kernelLog = new KernelLogReader(this.state, this.inventory, {
      restored,
      isFirstSight,
      refreshInventory: () => this.readInventory(),
    });
    this.#node = new NodeChecks(this.state, start);
    const restoredFindings = restored?.gpus.flatMap(({ findings }) => findings) ?? [];
    this.#hang = new HangWatch(restoredFindings.some(({ reason }) => reason === 'DriverHung'));
    const timeoutMs = () => settings.probeTimeout;
    this.#bus = new SingleFlight(
      () => readPciBus(hostRoot, vendor.pciVendorId, vendor.pciLayout),
      timeoutMs,
    );
    this.#driver = new SingleFlight(() => this.state.driver.listGpus(), timeoutMs);
    this.sources = NODE_SOURCES.map((source) => new SourceReader(source, settings, this.#node));
  }

  /** Call this before the first reading, and whenever the Node's labels change. */
  setNode(node: NodeIdentity): void {
    this.custom.node = node;
    const step = this.state.vendor.profile.operator.upgradeStep(node.labels);
    const hasChanged = this.state.setUpgradeStep(step);
    this.state.driver.suspend(this.state.upgrade && UPGRADE_UNDER_WAY.message);
    if (!hasChanged) return;
    void this.custom.interrupt();
    this.state.driver.forget();
    this.#hang.restart();
    this.#problems.driver = undefined;
    for (const slot of this.inventory.all()) slot.forgetDriver();
  }

  // Each `read…` returns whether it got its reading. One that an upgrade forbids is no failure.

  async readInventory(): Promise<boolean> {
    this.state.driver.forgetListing?.();
    const sawBus = await this.readBus();
    return (await this.readDriver()) && sawBus;
  }

  async readBus(): Promise<boolean> {
    try {
      const reading = await this.#bus.read();
      if (reading === TIMED_OUT) throw new Error('the read has not returned');
      this.inventory.recordBus(reading.value.gpus, reading.readAt);
      this.#node.runner.record({ switches: reading.value.switches }, reading.readAt);
      this.#problems.bus = undefined;
    } catch (error) {
      const message = `The PCI bus cannot be listed: ${messageOf(error)}`;
      this.#problems.bus = visibilityFinding('SysfsUnreadable', message);
      this.#node.recordFailure('switches');
      for (const { checks } of this.inventory.all())
        checks.runner.noteSource((topic) => checks.isFromSysfs(topic), { hasFailed: true });
    }
    return !this.#problems.bus;
  }

  async readDriver(): Promise<boolean> {
    // An open file of the driver's would keep its module from being unloaded.
    if (this.state.upgrade) return true;
    const reading = await this.#driver.read();
    if (reading === TIMED_OUT) {
      const message = `A read of ${this.state.vendor.names.driverFiles} has not returned`;
      this.#problems.driver = visibilityFinding('ProbeHung', message);
      return false;
    }
    // A GPU that came since the bus was listed must not be taken for one that left it.
    if (reading.value.some(({ pciAddress }) => !this.inventory.at(pciAddress)))
      await this.readBus();
    this.inventory.recordDriver(reading.value, reading.readAt);
    this.#problems.driver = undefined;
    return true;
  }

  async readTool(): Promise<boolean> {
    const { vendor, driver, settings } = this.state;
    const readAt = performance.now();
    const startedAtTime = isoTime(clock.now());
    const present = this.inventory.all().filter(isPresent);
    const said = await driver.read(
      present.map(({ pciAddress }) => pciAddress),
      {
        timeoutMs: this.#hang.timeoutOfNextTry(settings.probeTimeout),
        isAllDue: present.some(({ logged }) => logged.all().some(isChannelRepair)),
      },
    );
    const hasNewGpu = [...said.keys()].some((pciAddress) => !this.inventory.at(pciAddress));
    if (hasNewGpu && !this.state.upgrade) await this.readInventory();
    if (this.state.upgrade) return true;

    const isOffBus = (pciAddress: string) => this.inventory.at(pciAddress)?.bus?.answers === false;
    const isDenied = (pciAddress: string) => {
      const minor = this.inventory.at(pciAddress)?.minor;
      return (
        minor !== undefined && isDeviceDenied(settings.hostRoot, vendor.profile.deviceFile(minor))
      );
    };
    const answers = withoutFalseLosses(said, { isOffBus, isDenied }, vendor.names);
    const hasStayedHung = this.#hang.record(
      [...answers.values()],
      performance.now(),
      settings.probeTimeout,
    );
    for (const answer of answers.values())
      if (answer.kind === 'hung') answer.hasStayedHung ||= hasStayedHung;
    this.inventory.recordAnswers(answers, readAt, startedAtTime);
    this.#node.recordAnswers([...answers.values()], readAt);
    return [...answers.values()].every(({ kind }) => kind !== 'hung' && kind !== 'failed');
  }

  async readLinks(): Promise<boolean> {
    const { driver } = this.state;
    const readAt = performance.now();
    const present = this.inventory.all().filter(isPresent);
    this.#node.ofSwitchManager = await driver.readSwitchManager();
    // Only a driver that has just answered is asked for more.
    if (!present.some(({ readings }) => readings)) return true;
    const listed = await driver.readLinks(present.length);
    for (const slot of present.filter((slot) => slot.accepts(readAt))) {
      const links = listed?.get(slot.uuid ?? '');
      if (links) slot.checks.recordLinks(links, readAt);
      else
        slot.checks.runner.noteSource((topic) => topic.startsWith('nvlink'), {
          hasFailed: !listed,
        });
    }
    return listed !== undefined;
  }

  /** What is known now. It reads nothing. */
  report(now = clock.now()): HostReport {
    const gpus = this.inventory.all().map((slot) => {
      const gpu = slot.report(now);
      const custom = gpu.uuid && gpu.presence !== 'Removed' ? this.custom.findingsOn(gpu.uuid) : [];
      gpu.findings = [...gpu.findings, ...custom];
      return gpu;
    });
    const blindSpots = [
      ...Object.values(this.#problems).filter((problem) => problem !== undefined),
      ...this.kernelLog.observations(),
      ...this.holders.observations(),
      ...describeUnwatched(this.state.vendor),
    ];
    const logged = this.kernelLog.nodeFindingsBeside(gpus);
    const findings = [
      ...checkNodeReboot(gpus, logged),
      ...logged,
      ...this.kernelLog.server.findingsBeside(this.#node.readings.raidArrays ?? [], now),
      ...this.custom.findingsOn(),
      ...this.#node.findings(gpus.length, blindSpots, now),
    ];
    const { position: sequence, firstSequence } = this.kernelLog;
    this.#lastReport = {
      vendor: this.state.vendor.nameInReport,
      gpus,
      kernelLog: sequence === undefined ? undefined : { sequence, firstSequence },
      findings: worstFirst(withoutServerRepeats(findings)),
      ...this.#node.network.known,
    };
    return this.#lastReport;
  }

  /** As of the last report, which follows each reading. */
  needsFullScan(isWatched: (uuid: string | undefined) => boolean): boolean {
    if (!this.#lastReport) return true;
    const { gpus, findings } = this.#lastReport;
    const uses = gpus
      .filter(({ presence }) => presence !== 'Removed')
      .map(({ pciAddress, uuid, findings, holders }) => {
        const slot = this.inventory.at(pciAddress);
        return {
          findings: [...findings, ...(slot?.checks.runner.pending ?? [])],
          holders,
          utilizationRatio: slot?.readings?.usage?.utilizationRatio,
          isWatched: isWatched(uuid),
        };
      });
    return needsFullScan(uses, findings);
  }

  snapshot(): HostSnapshot {
    const { gpus, findings } = this.report();
    const { vendor } = this.state.vendor.names;
    return {
      gpus: gpus.flatMap(({ uuid, ...gpu }) => {
        const slot = this.inventory.at(gpu.pciAddress);
        if (!uuid || !slot || gpu.presence === 'Removed') return [];
        const readings = isPresent(gpu) ? slot.checks.joinedWith(slot.readings) : {};
        return [{ uuid, vendor, readings, xidCounts: slot.logged.xidCounts, ...gpu }];
      }),
      unnamed: gpus.filter(({ uuid, presence }) => !uuid && presence !== 'Removed'),
      findings,
      unreadableProcesses: this.holders.unreadable?.length,
      holdersCompleteAt: this.holders.completeAt,
      kernelRecordsLost: this.kernelLog.recordsLost,
      unrecognisedDriverLines: this.kernelLog.unrecognisedLines,
      node: this.#node.readings,
      sources: this.sources.map(({ source, isObserved }) => ({ name: source.name, isObserved })),
      customChecks: this.custom.lastRuns,
      checks: sumStats([
        ...this.inventory
          .all()
          .filter(isPresent)
          .flatMap(({ checks }) => checks.runner.stats),
        ...this.#node.runner.stats,
      ]),
    };
  }
}

function describeUnwatched({ names, unwatched = [] }: GpuVendor): Observation[] {
  const others = unwatched.map(({ vendor, gpus }) => `${vendor} GPUs at ${listSome(gpus, 8)}`);
  const message = `Only this host's ${names.vendor} GPUs are watched, and not its ${others.join(' or its ')}`;
  return others.length > 0 ? [visibilityFinding('GpusNotWatched', message)] : [];
}
