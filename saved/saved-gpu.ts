import type { ListedGpu } from '../vendors/nvidia/smi/gpu-listing.ts';
import { SmiRow } from '../vendors/nvidia/smi/row.ts';
import { findingKey, healthOf, type Observation } from '../model/finding.ts';
import type { Holder } from '../model/resources/gpu-node.ts';
import type { Expectations } from '../model/settings/definitions.ts';
import { checkMemory } from '../checks/memory.ts';
import { checkNvLinks, isFullyLinked } from '../checks/nvlink.ts';
import { NO_HEALTH_FIELD } from '../checks/smi-reading.ts';
import { SavedFaults } from './saved-faults.ts';

/** What the files say of one GPU. */
export class SavedGpu {
  uuid: string | undefined;
  pciAddress: string | undefined;
  model: string | undefined;
  nvlinks: ListedGpu['nvlinks'];
  retiredPages = 0;
  /** nvidia-smi names it, where a log only mentions it. */
  isListed = false;
  /** The last row that shows its health. */
  row: SmiRow | undefined;
  readonly holders = new Map<number, Omit<Holder, 'since'>>();
  readonly logged = new SavedFaults();
  readonly #readings = new Map<string, Observation>();

  get readsWell(): boolean {
    const health = healthOf([...this.#readings.values()]);
    return this.row !== undefined && (health === 'Healthy' || health === 'Degraded');
  }

  /** Whether a reading already says why the GPU shows no health. */
  get isExplained(): boolean {
    return ['Unknown', 'Faulty', 'Lost'].includes(healthOf([...this.#readings.values()]));
  }

  add(observations: Observation[]): void {
    for (const observation of observations)
      this.#readings.set(findingKey(observation), observation);
  }

  forget(isMistaken: (observation: Observation) => boolean): void {
    for (const [key, observation] of this.#readings) {
      if (isMistaken(observation)) this.#readings.delete(key);
    }
  }

  /** For an entry that turns out to be the same GPU. */
  absorb(other: SavedGpu): void {
    this.model ??= other.model;
    this.nvlinks ??= other.nvlinks;
    this.row ??= other.row;
    this.isListed ||= other.isListed;
    this.retiredPages += other.retiredPages;
    for (const [pid, holder] of other.holders) this.holders.set(pid, holder);
    this.logged.absorb(other.logged);
    this.add([...other.#readings.values()]);
  }

  /** `hasLinkedPeer` says that another GPU of the machine has an NVLink up. */
  readings({ expectedNvlinks: links }: Expectations, hasLinkedPeer: boolean): Observation[] {
    const { nvlinks } = this;
    const wanted = {
      links,
      all: links === undefined && isFullyLinked(this.model),
      hasLinkedPeer: hasLinkedPeer && isFullyLinked(this.model),
    };
    const pages = new SmiRow(['retired_pages.dbe'], [String(this.retiredPages)]);
    const isOnlyNamed = this.isListed && !this.row && !nvlinks && !this.isExplained;
    return [
      ...this.#readings.values(),
      ...(typeof nvlinks === 'object' ? checkNvLinks(nvlinks, wanted) : []),
      ...(this.row ? [] : checkMemory(pages)),
      ...(isOnlyNamed ? [NO_HEALTH_FIELD] : []),
    ];
  }
}
