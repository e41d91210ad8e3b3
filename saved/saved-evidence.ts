import { countLinks } from '../vendors/nvidia/smi/gpu-listing.ts';
import type { SmiRow } from '../vendors/nvidia/smi/row.ts';
import { dated, findingKey, type Observation } from '../model/finding.ts';
import { LIMITS } from '../model/limits.ts';
import type { Expectations } from '../model/settings/definitions.ts';
import type { InfinibandPort } from '../model/snapshots.ts';
import { isExplainedBy, withoutSymptoms } from '../checks/causes.ts';
import { checkPortStates } from '../checks/infiniband.ts';
import { checkNodeReboot } from '../checks/node-reboot.ts';
import { isNormalWhenPartitioned, linksOfModel } from '../checks/nvlink.ts';
import { checkPcieSpeed, checkPcieWidth } from '../checks/pcie.ts';
import { checkPassingStates, checkRow, showsHealth } from '../checks/smi-reading.ts';
import { verdictOn, type Verdict } from '../checks/verdict.ts';
import { checkDriver, checkGpuCount, visibilityFinding } from '../checks/visibility.ts';
import { agrees, describeDeparted, joinGpus, type Identity } from './join-gpus.ts';
import { unlistedGpus, type BusGpu } from './unlisted-gpus.ts';
import { SavedFaults } from './saved-faults.ts';
import { SavedGpu } from './saved-gpu.ts';

const CUT_SHORT = visibilityFinding('ReadingIncomplete', 'The report on this GPU is cut short');

/** Thrown past the limit, which keeps memory flat whatever a file holds. */
export class TooManyGpus extends Error {}

/** All that the files say, joined by PCI address and UUID. */
export class SavedEvidence {
  readonly nodeLog = new SavedFaults();
  readonly managerLog = new SavedFaults();
  /** The GPUs that lspci lists, by address. */
  readonly onBus = new Map<string, BusGpu>();
  readonly ports = new Map<string, InfinibandPort>();
  hasDiagnostic = false;
  smiFoundNone = false;
  isFabricPartitioned = false;
  readonly #expectations: Expectations;
  readonly #gpus: SavedGpu[] = [];
  readonly #nodeReadings = new Map<string, Observation>();

  constructor(expectations: Expectations) {
    this.#expectations = expectations;
  }

  get isEmpty(): boolean {
    const known = this.#gpus.length + this.ports.size + this.#nodeReadings.size;
    return known === 0 && !this.hasDiagnostic;
  }

  /** The latest GPU that agrees with all that is known of this one, or else a new one. */
  gpu(identity: Identity): SavedGpu {
    let gpu = this.#gpus.findLast((known) => agrees(known, identity));
    if (!gpu) {
      if (this.#gpus.length >= LIMITS.savedGpus) throw new TooManyGpus();
      gpu = new SavedGpu();
      this.#gpus.push(gpu);
    }
    gpu.uuid ??= identity.uuid;
    gpu.pciAddress ??= identity.pciAddress;
    return gpu;
  }

  addRow(row: SmiRow, { isCut = false } = {}): void {
    const gpu = this.gpu({ uuid: row.uuid, pciAddress: row.pciAddress });
    gpu.model ??= row.model;
    gpu.isListed = true;
    const loss = checkDriver({ presence: 'OnBus', answer: { kind: 'row', row } });
    if (loss) return gpu.add([loss]);

    const { expectedPcieWidth, expectedPcieGeneration } = this.#expectations;
    const width = row.number('pcie.link.width.current');
    gpu.add([
      ...checkRow(row),
      ...checkPassingStates(row, this.#expectations),
      ...(width ? checkPcieWidth(width, expectedPcieWidth) : []),
      ...(checkPcieSpeed(row, expectedPcieGeneration) ?? []),
      ...(isCut ? [CUT_SHORT] : []),
    ]);
    if (showsHealth(row)) gpu.row = row;
  }

  addToNode(observations: Observation[]): void {
    for (const observation of observations)
      this.#nodeReadings.set(findingKey(observation), observation);
  }

  /** `problems` are about the files themselves. */
  verdict(problems: Observation[]): Verdict {
    const now = Date.now();
    const { present, departed } = joinGpus(this.#gpus);
    const isWhole =
      problems.length === 0 &&
      ![...this.#nodeReadings.values()].some(({ reason }) => reason === 'PartialInput');
    const joined = [
      ...present,
      ...(isWhole ? unlistedGpus(this.onBus, present, this.smiFoundNone) : []),
    ];
    if (this.isFabricPartitioned) for (const gpu of joined) gpu.forget(isNormalWhenPartitioned);
    const anyReadsWell = joined.some(({ readsWell }) => readsWell);
    const links = joined.flatMap(({ nvlinks }) => (typeof nvlinks === 'object' ? [nvlinks] : []));
    const hasLinkedPeer = !this.isFabricPartitioned && links.some(({ active }) => active.size > 0);

    const gpus = joined.map((gpu) => {
      const { uuid, pciAddress, model, nvlinks, holders, logged } = gpu;
      // Its successor in the slot shows as well that its fault is over.
      const readsWell = joined.some(
        (other) =>
          (other === gpu || (pciAddress && other.pciAddress === pciAddress)) && other.readsWell,
      );
      return {
        ...{ uuid, pciAddress, model },
        xidCounts: logged.xidCounts,
        holders: holders.size > 0 ? [...holders.values()] : undefined,
        nvlinks: typeof nvlinks === 'object' ? countLinks(nvlinks, linksOfModel(model)) : undefined,
        findings: withoutSymptoms([
          ...logged.findings(readsWell),
          ...dated(gpu.readings(this.#expectations, hasLinkedPeer), [], now),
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
      ...this.#nodeReadings.values(),
      ...this.#checkCounts(joined),
      ...departed.flatMap(describeDeparted),
      ...problems,
    ];
    const verdict = verdictOn(gpus, [
      ...checkNodeReboot(gpus, logged),
      ...logged,
      ...dated(node, [], now),
    ]);
    return { ...verdict, infinibandPorts: [...this.ports.values()] };
  }

  /** A log names only the GPUs that had something to say, so it cannot show one to be absent. */
  #checkCounts(gpus: SavedGpu[]): Observation[] {
    const { expectedGpus, expectedInfinibandPorts } = this.#expectations;
    const ports = [...this.ports.values()];
    // Output without addresses can only be counted against lspci's.
    const hasNoAddresses = gpus.every(({ pciAddress }) => !pciAddress);
    const bound = [...this.onBus.values()].filter(({ driver = 'nvidia' }) => driver === 'nvidia');
    const expected = expectedGpus ?? (hasNoAddresses ? bound.length : undefined);
    return [
      ...(gpus.some(({ isListed }) => isListed) ? checkGpuCount(gpus.length, expected) : []),
      ...(ports.length > 0 ? checkPortStates(ports, [], expectedInfinibandPorts) : []),
    ];
  }
}
