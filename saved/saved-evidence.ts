import { RdmaListing } from '../adapters/host/rdma-listing.ts';
import { NODE_CHECKS } from '../checks/all-checks.ts';
import { isExplainedBy, withoutSymptoms } from '../checks/causes.ts';
import { evaluateOnce } from '../checks/evaluate.ts';
import { checkNodeReboot } from '../checks/node-reboot.ts';
import { withoutServerRepeats } from '../checks/server-causes.ts';
import { verdictOn, type Verdict } from '../checks/verdict.ts';
import { checkDriver, visibilityFinding, type VendorNames } from '../checks/visibility.ts';
import type { BmcEvent } from '../model/fans-and-power.ts';
import { dated, findingKey, type Observation } from '../model/finding.ts';
import { LIMITS } from '../model/limits.ts';
import { countLinks, type NodeReadings, type ReadGpu } from '../model/readings.ts';
import type { Expectations } from '../model/settings/definitions.ts';
import { agrees, describeDeparted, joinGpus, type Identity } from './join-gpus.ts';
import { savedRdmaReading } from './saved-rdma.ts';
import { unlistedGpus, type BusGpu } from './unlisted-gpus.ts';
import { SavedFaults } from './saved-faults.ts';
import { SavedGpu } from './saved-gpu.ts';
import { SavedServerFaults } from './saved-server-faults.ts';

const CUT_SHORT = visibilityFinding('ReadingIncomplete', 'The report on this GPU is cut short');

/** Thrown past the limit, which keeps memory flat whatever a file holds. */
export class TooManyGpus extends Error {}

/** All that the files say, joined by PCI address and UUID. */
export class SavedEvidence {
  readonly nodeLog = new SavedFaults();
  readonly managerLog = new SavedFaults();
  readonly serverLog = new SavedServerFaults();
  /** The GPUs that lspci lists, by address. */
  readonly onBus = new Map<string, BusGpu>();
  readonly rdma = new RdmaListing();
  readonly sensors: Partial<Pick<NodeReadings, 'bmcSensors' | 'hwmonSensors'>> = {};
  readonly bmcEvents = new Map<string, BmcEvent>();
  /** Whose drivers have logged, each as a report names it. */
  readonly vendors = new Set<string | undefined>();
  hasDiagnostic = false;
  hasMemoryOrDisks = false;
  toolFoundNone = false;
  isFabricPartitioned = false;
  readonly #expectations: Expectations;
  readonly #names: VendorNames;
  readonly #noHealthValue: Observation;
  readonly #gpus: SavedGpu[] = [];
  readonly #ofNode = new Map<string, Observation>();

  constructor(expectations: Expectations, vendor: { names: VendorNames; noHealthValue: string }) {
    this.#names = vendor.names;
    this.#noHealthValue = visibilityFinding('ReadingIncomplete', vendor.noHealthValue);
    this.#expectations = expectations;
  }

  get isEmpty(): boolean {
    const known = this.#gpus.length + this.#ofNode.size;
    const hasOther =
      this.hasDiagnostic || this.hasMemoryOrDisks || Object.keys(this.sensors).length > 0;
    return known === 0 && !savedRdmaReading(this.rdma) && !hasOther;
  }

  knows(identity: Identity): boolean {
    return this.#gpus.some((known) => agrees(known, identity));
  }

  /** The latest GPU that agrees with all that is known of this one, or else a new one. */
  gpu(identity: Identity): SavedGpu {
    let gpu = this.#gpus.findLast((known) => agrees(known, identity));
    if (!gpu) {
      if (this.#gpus.length >= LIMITS.savedGpus) throw new TooManyGpus();
      gpu = new SavedGpu(this.#expectations);
      this.#gpus.push(gpu);
    }
    gpu.uuid ??= identity.uuid;
    gpu.pciAddress ??= identity.pciAddress;
    return gpu;
  }

  addGpu(read: ReadGpu, { isCut = false } = {}): void {
    const gpu = this.gpu(read);
    gpu.model ??= read.model;
    gpu.isListed = true;
    const answer = { kind: 'read', gpu: read } as const;
    const loss = checkDriver({ presence: 'OnBus', answer }, this.#names);
    if (loss) return gpu.add([loss]);

    gpu.addReadings(read.readings);
    if (isCut) gpu.add([CUT_SHORT]);
    if (read.showsHealth) gpu.latest = read.readings;
  }

  addNodeReadings(readings: Partial<NodeReadings>): void {
    this.addToNode(evaluateOnce(NODE_CHECKS, readings, this.#expectations));
  }

  addToNode(observations: Observation[]): void {
    for (const observation of observations) this.#ofNode.set(findingKey(observation), observation);
  }

  /** `problems` are about the files themselves. */
  verdict(problems: Observation[]): Verdict {
    const now = Date.now();
    const { present, departed } = joinGpus(this.#gpus);
    const isWhole =
      problems.length === 0 &&
      ![...this.#ofNode.values()].some(({ reason }) => reason === 'PartialInput');
    const joined = isWhole ? [...present, ...this.#addUnlisted(present)] : present;
    if (this.isFabricPartitioned) for (const gpu of joined) gpu.noteFabricPartitioned();
    const anyReadsWell = joined.some(({ readsWell }) => readsWell);
    const isAnyLinkUp =
      !this.isFabricPartitioned && joined.some(({ nvlinks }) => nvlinks?.status?.active.size);

    const gpus = joined.map((gpu) => {
      const { uuid, pciAddress, model, vendor, nvlinks, holders, logged } = gpu;
      // Its successor in the slot shows as well that its fault is over.
      const readsWell = joined.some(
        (other) =>
          (other === gpu || (pciAddress && other.pciAddress === pciAddress)) && other.readsWell,
      );
      return {
        ...{ uuid, pciAddress, model, vendor },
        xidCounts: logged.xidCounts,
        holders: holders.size > 0 ? [...holders.values()] : undefined,
        nvlinks: nvlinks && countLinks(nvlinks),
        findings: withoutSymptoms([
          ...logged.findings(readsWell),
          ...dated(gpu.observations({ isAnyLinkUp }), [], now),
          ...dated(gpu.isOnlyNamed ? [this.#noHealthValue] : [], [], now),
        ]),
      };
    });
    const logged = [this.nodeLog, this.managerLog]
      .flatMap((log) => log.findings(anyReadsWell))
      .filter((finding) => !isExplainedBy(gpus, finding))
      // Both logs have a switch's errors.
      .filter(
        ({ message }, place, all) => all.findIndex((other) => other.message === message) === place,
      );
    const node = [
      ...this.#ofNode.values(),
      ...evaluateOnce(NODE_CHECKS, this.sensors, this.#expectations),
      ...this.#checkCounts(joined),
      ...departed.flatMap(describeDeparted),
      ...problems,
    ];
    const verdict = verdictOn(gpus, [
      ...checkNodeReboot(gpus, logged),
      ...logged,
      ...withoutServerRepeats([...this.serverLog.findings(now), ...dated(node, [], now)]),
    ]);
    const [vendor, ...others] = new Set([...this.vendors, ...gpus.map((gpu) => gpu.vendor)]);
    return {
      ...verdict,
      vendor: others.length === 0 ? vendor : undefined,
      rdma: savedRdmaReading(this.rdma),
    };
  }

  /** Marks the GPUs that only lspci shows, and returns those that were not known before. */
  #addUnlisted(known: SavedGpu[]): SavedGpu[] {
    return unlistedGpus(this, known, this.#names).flatMap(({ pciAddress, gpu, finding }) => {
      const entry = gpu ?? Object.assign(new SavedGpu(this.#expectations), { pciAddress });
      entry.add([finding]);
      return gpu ? [] : [entry];
    });
  }

  /** A log names only the GPUs that had something to say, so it cannot show one to be absent. */
  #checkCounts(gpus: SavedGpu[]): Observation[] {
    const { kernelDriver } = this.#names;
    // Output without addresses can only be counted against lspci's.
    const hasNoAddresses = gpus.every(({ pciAddress }) => !pciAddress);
    const bound = [...this.onBus.values()].filter(
      ({ driver = kernelDriver }) => driver === kernelDriver,
    );
    const { expectedGpus = hasNoAddresses ? bound.length : undefined } = this.#expectations;
    const readings = {
      gpuCount: { known: gpus.length, isFinal: gpus.some(({ isListed }) => isListed) },
      rdma: savedRdmaReading(this.rdma),
    };
    return evaluateOnce(NODE_CHECKS, readings, { ...this.#expectations, expectedGpus });
  }
}
