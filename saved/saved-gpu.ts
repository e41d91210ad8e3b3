import { GPU_CHECKS } from '../checks/all-checks.ts';
import { evaluateOnce } from '../checks/evaluate.ts';
import { findingKey, healthOf, type Observation } from '../model/finding.ts';
import type { GpuReadings, LinkErrors, LinksReading, ToolReadings } from '../model/readings.ts';
import type { Holder } from '../model/resources/gpu-node.ts';
import type { Expectations } from '../model/settings/definitions.ts';
import { SavedFaults } from './saved-faults.ts';

const FABRIC_DOWN = findingKey({ check: 'nvlink', reason: 'NvLinkFabricDown', message: '' });

/** What the files say of one GPU. */
export class SavedGpu {
  uuid: string | undefined;
  pciAddress: string | undefined;
  model: string | undefined;
  vendor: string | undefined;
  nvlinks: LinksReading | undefined;
  retiredPages = 0;
  /** The vendor's tool names it, where a log only mentions it. */
  isListed = false;
  /** The last readings that show its health. */
  latest: Partial<ToolReadings> | undefined;
  readonly holders = new Map<number, Omit<Holder, 'since'>>();
  readonly logged = new SavedFaults();
  /** The first listing and the latest, between which errors may have grown. */
  #linkErrors: LinkErrors[] = [];
  readonly #expectations: Expectations;
  readonly #found = new Map<string, Observation>();
  /** Its fault in the fabric is one only if the fabric has no partitions, which a later file may show. */
  #isOnlyJoiningFabric = false;

  constructor(expectations: Expectations) {
    this.#expectations = expectations;
  }

  get readsWell(): boolean {
    const health = healthOf([...this.#found.values()]);
    return this.latest !== undefined && (health === 'Healthy' || health === 'Degraded');
  }

  /** Whether a reading already says why the GPU shows no health. */
  get isExplained(): boolean {
    return ['Unknown', 'Faulty', 'Lost'].includes(healthOf([...this.#found.values()]));
  }

  add(observations: Observation[]): void {
    for (const observation of observations) this.#found.set(findingKey(observation), observation);
  }

  addReadings(readings: Partial<GpuReadings>): void {
    const found = evaluateOnce(GPU_CHECKS, readings, this.#expectations);
    if (found.some((observation) => findingKey(observation) === FABRIC_DOWN))
      this.#isOnlyJoiningFabric = readings.switchFabric?.state?.value === 'InProgress';
    this.add(found);
  }

  /** Takes the same object again while its listing is still being read. */
  addLinkErrors(errors: LinkErrors): void {
    this.#linkErrors = [this.#linkErrors[0] ?? errors, errors];
  }

  noteFabricPartitioned(): void {
    if (this.#isOnlyJoiningFabric) this.#found.delete(FABRIC_DOWN);
  }

  /** For an entry that turns out to be the same GPU. */
  absorb(other: SavedGpu): void {
    this.model ??= other.model;
    this.vendor ??= other.vendor;
    this.nvlinks ??= other.nvlinks;
    for (const errors of other.#linkErrors) this.addLinkErrors(errors);
    this.latest ??= other.latest;
    if (other.#found.has(FABRIC_DOWN)) this.#isOnlyJoiningFabric = other.#isOnlyJoiningFabric;
    this.isListed ||= other.isListed;
    this.retiredPages += other.retiredPages;
    for (const [pid, holder] of other.holders) this.holders.set(pid, holder);
    this.logged.absorb(other.logged);
    this.add([...other.#found.values()]);
  }

  /** Whether the tool has named it, and has said nothing else of it. */
  get isOnlyNamed(): boolean {
    const showsLinks = this.nvlinks !== undefined || this.#linkErrors.length > 0;
    return this.isListed && !this.latest && !showsLinks && !this.isExplained;
  }

  /** Links and listed pages are judged only now, when all are known. */
  observations({ isAnyLinkUp }: { isAnyLinkUp: boolean }): Observation[] {
    const { nvlinks, retiredPages } = this;
    const [firstErrors, nvlinkErrors] = this.#linkErrors;
    const gathered = {
      nvlinkErrors,
      nvlinks: nvlinks && { ...nvlinks, hasLinkedPeer: isAnyLinkUp && nvlinks.shouldAllBeUp },
      memory: this.latest ? undefined : { retiredPages },
    };
    const earlier = { nvlinkErrors: firstErrors };
    return [
      ...this.#found.values(),
      ...evaluateOnce(GPU_CHECKS, gathered, this.#expectations, earlier),
    ];
  }
}
