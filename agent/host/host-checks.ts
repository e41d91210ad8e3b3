import { isDeviceDenied } from '../../adapters/host/device-access.ts';
import { listInfinibandPorts } from '../../adapters/host/infiniband.ts';
import { NvidiaSmi } from '../../vendors/nvidia/smi/run.ts';
import { readPciBus, type PciBus } from '../../adapters/host/pci-bus.ts';
import { listDriverGpus, type DriverGpu } from '../../adapters/host/procfs.ts';
import { SmiQuery, type SmiAnswer } from '../../vendors/nvidia/smi/query.ts';
import { TIMED_OUT } from '../../adapters/timing.ts';
import { clock } from '../../model/clock.ts';
import { driverUpgradeStep } from '../../model/driver-upgrade.ts';
import { messageOf } from '../../model/errors.ts';
import { worstFirst, type Observation } from '../../model/finding.ts';
import { isPresent, type NodeReport } from '../../model/resources/gpu-node.ts';
import type { NodeIdentity } from '../../model/settings/node-filter.ts';
import type { HostSnapshot, InfinibandPort } from '../../model/snapshots.ts';
import { isoTime } from '../../model/time.ts';
import { UPGRADE_UNDER_WAY } from '../../checks/driver-upgrade.ts';
import { LICENCE_FIELD } from '../../checks/licence.ts';
import { checkNodeReboot } from '../../checks/node-reboot.ts';
import { isFullyLinked, linksOfModel } from '../../checks/nvlink.ts';
import { discountBlindness, visibilityFinding } from '../../checks/visibility.ts';
import { CustomChecks } from './custom-checks.ts';
import { HolderTracker } from './holder-tracker.ts';
import { HostState, type HostCheckSettings, type HostStart } from './host-state.ts';
import { Inventory } from './inventory.ts';
import { KernelLogReader } from './kernel-log-reader.ts';
import { NodeChecks } from './node-checks.ts';
import { SingleFlight } from '../../adapters/background/single-flight.ts';
import { readDetails } from '../../vendors/nvidia/smi/details.ts';

/** All passive checks of one host. Each source is read by itself, so none can stall another. */
export class HostChecks {
  readonly state: HostState;
  readonly inventory: Inventory;
  readonly holders: HolderTracker;
  readonly kernelLog: KernelLogReader;
  readonly custom: CustomChecks;
  readonly smi: NvidiaSmi;
  readonly query: SmiQuery;
  readonly #node: NodeChecks;
  readonly #bus: SingleFlight<PciBus>;
  readonly #driver: SingleFlight<DriverGpu[]>;
  readonly #ports: SingleFlight<InfinibandPort[]>;
  readonly #problems: Partial<Record<'bus' | 'driver', Observation | undefined>> = {};

  constructor(settings: HostCheckSettings, start: HostStart) {
    const { stored, restored, isFirstSight } = start;
    const { hostRoot } = settings;
    this.state = new HostState(settings, start);
    this.inventory = new Inventory(this.state, restored?.gpus);
    this.custom = new CustomChecks(this.state, this.inventory, stored);
    this.holders = new HolderTracker(
      settings,
      this.inventory,
      ({ processGroup }) =>
        this.custom.ownsProcessGroup(processGroup) ||
        (processGroup !== undefined && processGroup === this.smi.processGroup),
    );
    this.kernelLog = new KernelLogReader(this.state, this.inventory, {
      restored,
      isFirstSight,
      refreshInventory: () => this.readInventory(),
    });
    this.smi = new NvidiaSmi(settings);
    this.#node = new NodeChecks(this.state, this.inventory, restored);
    this.query = new SmiQuery(this.smi, settings);
    const timeoutMs = () => settings.probeTimeout;
    this.#bus = new SingleFlight(() => readPciBus(hostRoot), timeoutMs);
    this.#driver = new SingleFlight(() => listDriverGpus(hostRoot), timeoutMs);
    this.#ports = new SingleFlight(() => listInfinibandPorts(hostRoot), timeoutMs);
  }

  /** Call this before the first reading, and whenever the Node's labels change. */
  setNode(node: NodeIdentity): void {
    this.custom.node = node;
    const hasChanged = this.state.setUpgradeStep(driverUpgradeStep(node.labels));
    this.smi.embargo = this.state.upgrade && UPGRADE_UNDER_WAY.message;
    if (!hasChanged) return;
    void this.custom.interrupt();
    this.query.forgetFields();
    this.#problems.driver = undefined;
    for (const slot of this.inventory.all()) slot.forgetDriver();
  }

  // Each `read…` returns whether it got its reading. One that an upgrade forbids is no failure.

  async readInventory(): Promise<boolean> {
    const sawBus = await this.readBus();
    return (await this.readDriver()) && sawBus;
  }

  async readBus(): Promise<boolean> {
    try {
      const reading = await this.#bus.read();
      if (reading === TIMED_OUT) throw new Error('the read has not returned');
      this.inventory.recordBus(reading.value.gpus, reading.readAt);
      this.#node.recordSwitches(reading.value.nvSwitches, reading.readAt);
      this.#problems.bus = undefined;
    } catch (error) {
      const message = `The PCI bus cannot be listed: ${messageOf(error)}`;
      this.#problems.bus = visibilityFinding('SysfsUnreadable', message);
    }
    return !this.#problems.bus;
  }

  async readDriver(): Promise<boolean> {
    // An open file of the driver's would keep its module from being unloaded.
    if (this.state.upgrade) return true;
    const reading = await this.#driver.read();
    if (reading === TIMED_OUT) {
      const message = 'A read of /proc/driver/nvidia has not returned';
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

  async readSmi(): Promise<boolean> {
    const readAt = performance.now();
    const startedAtTime = isoTime(clock.now());
    const expected = this.inventory.all().filter(isPresent);
    const said = await this.query.read(expected.map(({ pciAddress }) => pciAddress));
    if (this.state.upgrade) return true;
    if ([...said.keys()].some((pciAddress) => !this.inventory.at(pciAddress)))
      await this.readInventory();
    const answers = discountBlindness(said, {
      isOffBus: (pciAddress) => this.inventory.at(pciAddress)?.bus?.answers === false,
      isDenied: (pciAddress) => {
        const minor = this.inventory.at(pciAddress)?.minor;
        return minor !== undefined && isDeviceDenied(this.state.settings.hostRoot, minor);
      },
    });
    await this.#readDetails(answers, readAt);
    if (this.state.upgrade) return true;
    this.inventory.recordAnswers(answers, readAt, startedAtTime);
    this.#node.recordAnswers([...answers.values()]);
    return [...answers.values()].every(({ kind }) => kind !== 'hung' && kind !== 'failed');
  }

  async readNvLinks(): Promise<boolean> {
    const readAt = performance.now();
    const present = this.inventory.all().filter(isPresent);
    await this.state.switchManager.readLog();
    // Only a driver that has just answered is asked for more.
    if (!present.some(({ row }) => row)) return true;
    const listed = await this.query.readNvLinks();
    const statuses = (listed ?? []).flatMap(({ nvlinks }) =>
      typeof nvlinks === 'object' ? [nvlinks] : [],
    );
    // With partitions, a GPU's links are up only while one with it is active.
    const isAnyUp =
      !this.state.switchManager.isPartitioned && statuses.some(({ active }) => active.size > 0);
    const mostLinks = Math.max(
      0,
      ...statuses.map(({ active, inactive }) => active.size + inactive.size),
    );
    for (const { uuid, model, nvlinks } of listed ?? []) {
      const slot = this.inventory.find(uuid);
      if (!slot?.accepts(readAt)) continue;
      // A virtual machine that was given one GPU of a baseboard has no peer for its links.
      const shouldHaveAll = isFullyLinked(model) && present.length > 1;
      const wiring = {
        shouldHaveAll,
        hasLinkedPeer: shouldHaveAll && isAnyUp,
        fitted: (shouldHaveAll && mostLinks) || linksOfModel(model),
      };
      slot.trends.recordNvLinks(nvlinks === 'none' ? undefined : nvlinks, wiring, readAt);
    }
    return listed !== undefined;
  }

  async readInfiniband(): Promise<boolean> {
    const reading = await this.#ports.read();
    if (reading === TIMED_OUT) this.#node.infiniband.ports = [];
    else this.#node.infiniband.record(reading.value, reading.readAt);
    return reading !== TIMED_OUT;
  }

  /** What is known now. It reads nothing. */
  report(
    now = clock.now(),
  ): Pick<NodeReport, 'gpus' | 'findings' | 'infinibandPorts' | 'kernelLog'> {
    const gpus = this.inventory.all().map((slot) => {
      const gpu = slot.report(now);
      const custom = gpu.uuid && gpu.presence !== 'Removed' ? this.custom.findingsOn(gpu.uuid) : [];
      return { ...gpu, findings: [...gpu.findings, ...custom] };
    });
    const blindSpots = [
      ...Object.values(this.#problems).filter((problem) => problem !== undefined),
      ...this.kernelLog.observations(),
      ...this.holders.observations(),
    ];
    const logged = this.kernelLog.nodeFindingsBeside(gpus);
    const findings = [
      ...checkNodeReboot(gpus, logged),
      ...logged,
      ...this.custom.findingsOn(),
      ...this.#node.findings(blindSpots, now),
    ];
    const { known } = this.#node.infiniband;
    const sequence = this.kernelLog.position;
    return {
      gpus,
      kernelLog: sequence === undefined ? undefined : { sequence },
      findings: worstFirst(findings),
      infinibandPorts: known.length > 0 ? known : undefined,
    };
  }

  snapshot(): HostSnapshot {
    const { gpus, findings } = this.report();
    return {
      gpus: gpus.flatMap(({ uuid, ...gpu }) => {
        const slot = this.inventory.at(gpu.pciAddress);
        if (!uuid || !slot || gpu.presence === 'Removed') return [];
        const measurements = isPresent(gpu) ? slot.trends.measurements(slot.row) : {};
        return [{ ...gpu, uuid, measurements, xidCounts: slot.logged.xidCounts }];
      }),
      unnamed: gpus.filter(({ uuid, presence }) => !uuid && presence !== 'Removed'),
      findings,
      unreadableProcesses: this.holders.unreadable?.length,
      kernelRecordsLost: this.kernelLog.recordsLost,
      unrecognisedDriverLines: this.kernelLog.unrecognisedLines,
      infinibandPorts: this.#node.infiniband.ports,
      customChecks: this.custom.lastRuns,
    };
  }

  /** What goes with the rows, and changes too slowly to be read each time. */
  async #readDetails(answers: Map<string, SmiAnswer>, readAt: number): Promise<void> {
    const slots = this.inventory
      .all()
      .filter((slot) => slot.accepts(readAt) && answers.get(slot.pciAddress)?.kind === 'row');
    if (!slots.some((slot) => slot.needsDetails(readAt))) return;
    await this.state.switchManager.readMode();
    const withLicence = slots.some(
      ({ details, detailsReadAt }) =>
        !details || detailsReadAt === undefined || details.text(LICENCE_FIELD),
    );
    const timeoutMs = this.state.settings.probeTimeout;
    const details = await readDetails(this.smi, { withLicence, timeoutMs });
    for (const slot of slots.filter((slot) => slot.accepts(readAt))) {
      slot.details = details.get(slot.pciAddress) ?? slot.details;
      slot.detailsReadAt = readAt;
    }
  }
}
