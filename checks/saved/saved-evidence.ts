import { countLinks } from '../../adapters/host/gpu-listing.ts';
import type { SmiRow } from '../../adapters/host/smi-row.ts';
import { dated, findingKey, type Observation } from '../../model/finding.ts';
import { LIMITS } from '../../model/limits.ts';
import type { Expectations } from '../../model/settings/definitions.ts';
import type { InfinibandPort } from '../../model/snapshots.ts';
import { checkPortStates } from '../infiniband.ts';
import { checkNodeReboot } from '../node-reboot.ts';
import { checkPcieSpeed, checkPcieWidth } from '../pcie.ts';
import { checkPassingStates, checkRow, showsHealth } from '../smi-reading.ts';
import { verdictOn, type Verdict } from '../verdict.ts';
import { checkDriver, checkGpuCount, visibilityFinding } from '../visibility.ts';
import { SavedFaults } from './saved-faults.ts';
import { SavedGpu } from './saved-gpu.ts';

const CUT_SHORT = visibilityFinding('ReadingIncomplete', 'The report on this GPU is cut short');

/** Thrown past the limit, which keeps memory flat whatever a file holds. */
export class TooManyGpus extends Error {}

interface Identity {
  uuid?: string;
  pciAddress?: string;
}

/** All that the files say, joined by PCI address and UUID. */
export class SavedEvidence {
  readonly nodeLog = new SavedFaults();
  readonly ports = new Map<string, InfinibandPort>();
  hasDiagnostic = false;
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
    const joined = this.#joined();
    const well = joined.filter(({ readsWell }) => readsWell);
    const gpus = joined.map((gpu) => {
      const { uuid, pciAddress, model, nvlinks, holders, logged } = gpu;
      // Its successor in the slot shows as well that its fault is over.
      const readsWell = well.some(
        (other) => other === gpu || (pciAddress && other.pciAddress === pciAddress),
      );
      return {
        ...{ uuid, pciAddress, model },
        xidCounts: logged.xidCounts,
        holders: holders.size > 0 ? [...holders.values()] : undefined,
        nvlinks: typeof nvlinks === 'object' ? countLinks(nvlinks) : undefined,
        findings: [
          ...logged.findings(readsWell),
          ...dated(gpu.readings(this.#expectations), [], now),
        ],
      };
    });
    const node = [...this.#nodeReadings.values(), ...this.#checkCounts(joined), ...problems];
    const verdict = verdictOn(gpus, [
      ...checkNodeReboot(gpus),
      ...this.nodeLog.findings(well.length > 0),
      ...dated(node, [], now),
    ]);
    return { ...verdict, infinibandPorts: [...this.ports.values()] };
  }

  /** A log names only the GPUs that had something to say, so it cannot show one to be absent. */
  #checkCounts(gpus: SavedGpu[]): Observation[] {
    const { expectedGpus, expectedInfinibandPorts } = this.#expectations;
    const ports = [...this.ports.values()];
    return [
      ...(gpus.some(({ isListed }) => isListed) ? checkGpuCount(gpus.length, expectedGpus) : []),
      ...(ports.length > 0 ? checkPortStates(ports, [], expectedInfinibandPorts) : []),
    ];
  }

  /** An address from one file and a UUID from another may be linked only by a third. */
  #joined(): SavedGpu[] {
    const named = this.#gpus.filter(({ uuid, pciAddress }) => uuid && pciAddress);
    return this.#gpus.filter((gpu) => {
      const whole = named.includes(gpu) ? undefined : named.findLast((other) => agrees(other, gpu));
      whole?.absorb(gpu);
      return !whole;
    });
  }
}

function agrees(a: Identity, b: Identity): boolean {
  const byUuid = a.uuid && b.uuid ? a.uuid === b.uuid : undefined;
  const byAddress = a.pciAddress && b.pciAddress ? a.pciAddress === b.pciAddress : undefined;
  return (byUuid ?? byAddress ?? false) && byAddress !== false;
}
