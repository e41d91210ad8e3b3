import { NvidiaSmi } from '../../adapters/host/nvidia-smi.ts';
import { listPciGpus, type PciGpu } from '../../adapters/host/pci-bus.ts';
import { listDriverGpus, type DriverGpu } from '../../adapters/host/procfs.ts';
import { SmiQuery } from '../../adapters/host/smi-query.ts';
import { TIMED_OUT } from '../../adapters/timing.ts';
import { messageOf } from '../../model/errors.ts';
import { dated, type Finding, type Observation } from '../../model/finding.ts';
import { isPresent, type NodeReport, type ReportedGpu } from '../../model/resources/gpu-node.ts';
import type { HostSettings } from '../../model/settings/definitions.ts';
import type { HostSnapshot } from '../../model/snapshots.ts';
import { isoTime } from '../../model/time.ts';
import { checkNodeReboot } from '../node-reboot.ts';
import { visibilityFinding } from '../visibility.ts';
import { HolderTracker } from './holder-tracker.ts';
import { Inventory } from './inventory.ts';
import { KernelLogReader } from './kernel-log-reader.ts';
import { SingleFlight } from './single-flight.ts';

export interface HostStart {
  /** The report from earlier in this boot, if there is one. */
  restored?: NodeReport;
  isFirstSight: boolean;
  lossGraceMs: number;
  pausableUnits?: string[];
}

/** All passive checks of one host. Each source is read by itself, so none can stall another. */
export class HostChecks {
  readonly inventory: Inventory;
  readonly holders: HolderTracker;
  readonly kernelLog: KernelLogReader;
  readonly smi: NvidiaSmi;
  readonly #query: SmiQuery;
  readonly #bus: SingleFlight<PciGpu[]>;
  readonly #driver: SingleFlight<DriverGpu[]>;
  readonly #lossGraceMs: number;
  #busProblem: Observation | undefined;
  #driverProblem: Observation | undefined;
  #nodeFindings: Finding[];

  constructor(settings: HostSettings, start: HostStart) {
    const { restored, isFirstSight, lossGraceMs, pausableUnits = [] } = start;
    const { hostRoot, nvidiaSmi, probeTimeout } = settings;
    this.inventory = new Inventory(restored?.gpus);
    this.holders = new HolderTracker(hostRoot, this.inventory, pausableUnits);
    const refreshInventory = () => this.readInventory();
    this.kernelLog = new KernelLogReader(settings, this.inventory, {
      restored,
      isFirstSight,
      refreshInventory,
    });
    this.smi = new NvidiaSmi(settings, nvidiaSmi);
    this.#query = new SmiQuery(this.smi, probeTimeout);
    this.#bus = new SingleFlight(() => listPciGpus(hostRoot), probeTimeout);
    this.#driver = new SingleFlight(() => listDriverGpus(hostRoot), probeTimeout);
    this.#lossGraceMs = lossGraceMs;
    this.#nodeFindings = restored?.findings ?? [];
  }

  // Each `read…` returns whether it got its reading.

  async readInventory(): Promise<boolean> {
    const sawBus = await this.readBus();
    return (await this.readDriver()) && sawBus;
  }

  async readBus(): Promise<boolean> {
    try {
      const reading = await this.#bus.read();
      if (reading === TIMED_OUT) throw new Error('the read has not returned');
      this.inventory.recordBus(reading.value, reading.readAt);
      this.#busProblem = undefined;
    } catch (error) {
      this.#busProblem = visibilityFinding(
        'SysfsUnreadable',
        `The PCI bus cannot be listed: ${messageOf(error)}`,
      );
    }
    return !this.#busProblem;
  }

  async readDriver(): Promise<boolean> {
    const reading = await this.#driver.read();
    if (reading === TIMED_OUT) {
      this.#driverProblem = visibilityFinding(
        'ProbeHung',
        'A read of /proc/driver/nvidia has not returned',
      );
      return false;
    }
    // A GPU that came since the bus was listed must not be taken for one that left it.
    if (reading.value.some(({ pciAddress }) => !this.inventory.at(pciAddress)))
      await this.readBus();
    this.inventory.recordDriver(reading.value, reading.readAt);
    this.#driverProblem = undefined;
    return true;
  }

  async readSmi(): Promise<boolean> {
    const readAt = performance.now();
    const startedAtTime = isoTime(Date.now());
    const expected = this.inventory.all().filter(isPresent);
    const answers = await this.#query.read(expected.map(({ pciAddress }) => pciAddress));
    if ([...answers.keys()].some((pciAddress) => !this.inventory.at(pciAddress)))
      await this.readInventory();
    this.inventory.recordAnswers(answers, readAt, startedAtTime);
    return [...answers.values()].every(({ kind }) => kind !== 'hung' && kind !== 'failed');
  }

  /** What is known now. It reads nothing. */
  report(now = Date.now()): { gpus: ReportedGpu[]; findings: Finding[] } {
    const gpus = this.inventory.all().map((slot) => slot.report(now, this.#lossGraceMs));
    const problems = [this.#busProblem, this.#driverProblem].filter(
      (problem) => problem !== undefined,
    );
    const blindSpots = [
      ...problems,
      ...this.kernelLog.observations(),
      ...this.holders.observations(),
    ];
    this.#nodeFindings = [
      ...checkNodeReboot(gpus),
      ...this.kernelLog.nodeFindings.all(),
      ...dated(blindSpots, this.#nodeFindings, now),
    ];
    return { gpus, findings: this.#nodeFindings };
  }

  snapshot(): HostSnapshot {
    const { gpus, findings } = this.report();
    return {
      gpus: gpus.flatMap(({ uuid, ...gpu }) => {
        const slot = this.inventory.at(gpu.pciAddress);
        if (!uuid || !slot || gpu.presence === 'Removed') return [];
        const measurements = (isPresent(gpu) && slot.row?.measurements()) || {};
        return [{ ...gpu, uuid, measurements, xidCounts: slot.logged.xidCounts }];
      }),
      unnamed: gpus.filter(({ uuid, presence }) => !uuid && presence !== 'Removed'),
      findings,
      unreadableProcesses: this.holders.unreadable?.length,
      kernelRecordsLost: this.kernelLog.recordsLost,
    };
  }
}
