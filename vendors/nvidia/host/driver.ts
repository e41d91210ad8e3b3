import type { Observation } from '../../../model/finding.ts';
import type { GpuTopic, LinkReadings, ToolAnswer } from '../../../model/readings.ts';
import type { ReportedGpu } from '../../../model/resources/gpu-node.ts';
import type { AgentSettings } from '../../../model/settings/definitions.ts';
import type { DriverSteps } from '../../driver-steps.ts';
import type { DriverGpu, DriverSettings, GpuDriver, ReadOptions } from '../../gpu-vendor.ts';
import { isFullyLinked, linksOfModel } from '../nvlink-models.ts';
import { readGpu, topicsFor } from '../readings/topics.ts';
import { SmiDetails } from '../smi/details.ts';
import { saysVersionMismatch } from '../smi/messages.ts';
import { SmiQuery, type SmiAnswer } from '../smi/query.ts';
import { NvidiaSmi } from '../smi/run.ts';
import { DeviceIds } from './device-ids.ts';
import { DriverListing } from './procfs.ts';
import { NvidiaSteps } from './steps.ts';
import { SwitchManagerWatch } from './switch-manager-watch.ts';

/** NVIDIA's driver on this host, through its files in procfs and nvidia-smi. */
export class NvidiaDriver implements GpuDriver {
  readonly #topics: ReturnType<typeof topicsFor>;
  readonly #listing: DriverListing;
  readonly #smi: NvidiaSmi;
  readonly #query: SmiQuery;
  readonly #details: SmiDetails;
  readonly #switchManager: SwitchManagerWatch;
  readonly #deviceIds: DeviceIds;

  constructor(settings: DriverSettings, needs: GpuTopic[], restored: ReportedGpu[]) {
    this.#topics = topicsFor(needs);
    const topics = this.#topics.map(([, topic]) => topic);
    const fields = topics.flatMap(({ query = [] }) => query);
    this.#listing = new DriverListing(settings.hostRoot);
    this.#smi = new NvidiaSmi(settings);
    this.#query = new SmiQuery(this.#smi, settings, fields);
    this.#details = new SmiDetails(this.#smi, settings, topics);
    for (const gpu of restored) this.#details.restore(gpu);
    this.#switchManager = new SwitchManagerWatch(settings);
    this.#deviceIds = new DeviceIds(this.#query);
  }

  get processGroup(): number | undefined {
    return this.#smi.processGroup;
  }

  listGpus(): Promise<DriverGpu[]> {
    return this.#listing.read();
  }

  forgetListing(): void {
    this.#listing.forget();
  }

  async read(
    expected: string[],
    { isAllDue, timeoutMs }: ReadOptions,
  ): Promise<Map<string, ToolAnswer>> {
    const readAt = performance.now();
    const answers = [...(await this.#query.read(expected, timeoutMs))];
    const rows = answers.flatMap(([, answer]) => (answer.kind === 'row' ? [answer.row] : []));
    this.#listing.confirm((address) => rows.find((row) => row.pciAddress === address)?.uuid);
    if (rows.length > 0 && (isAllDue || this.#details.isDue(rows, readAt))) {
      await this.#switchManager.readMode();
      await this.#details.read(rows, readAt);
    }
    return new Map(answers.map(([pciAddress, answer]) => [pciAddress, this.#translate(answer)]));
  }

  async readLinks(gpuCount: number): Promise<Map<string, LinkReadings> | undefined> {
    const listed = await this.#query.readNvLinks();
    if (!listed) return undefined;
    const all = listed.flatMap(({ nvlinks }) => (typeof nvlinks === 'object' ? [nvlinks] : []));
    // With partitions, a GPU's links are up only while one with it is active.
    const isAnyUp = !this.#switchManager.isPartitioned && all.some(({ active }) => active.size > 0);
    const most = Math.max(0, ...all.map(({ active, inactive }) => active.size + inactive.size));
    const hasCounters = all.some(({ active }) => active.size > 0);
    const errors = hasCounters ? await this.#query.readLinkErrors() : [];
    const traffic = hasCounters ? await this.#query.readLinkTraffic() : [];
    const readings = new Map<string, LinkReadings>();
    for (const { uuid, model, nvlinks } of listed) {
      // A virtual machine that was given one GPU of a baseboard has no peer for its links.
      const shouldAllBeUp = isFullyLinked(model) && gpuCount > 1;
      readings.set(uuid, {
        nvlinks: {
          status: nvlinks === 'none' ? undefined : nvlinks,
          shouldAllBeUp,
          hasLinkedPeer: shouldAllBeUp && isAnyUp,
          fitted: (shouldAllBeUp && most) || linksOfModel(model),
        },
        nvlinkErrors: errors?.find((gpu) => gpu.uuid === uuid)?.nvlinkErrors,
        nvlinkTraffic: traffic?.find((gpu) => gpu.uuid === uuid)?.nvlinkTraffic,
      });
    }
    return readings;
  }

  readSwitchManager(): Promise<Observation[]> {
    return this.#switchManager.readLog();
  }

  learnDeviceIds(ids: string[]): Promise<void> {
    return this.#deviceIds.learn(ids);
  }

  locate(deviceId: string) {
    return this.#deviceIds.locate(deviceId);
  }

  suspend(reason: string | undefined): void {
    this.#smi.whySuspended = reason;
  }

  forget(pciAddress?: string): void {
    if (!pciAddress) this.#query.forgetFields();
    this.#listing.forget();
    this.#details.expire(pciAddress);
  }

  steps(settings: AgentSettings): DriverSteps {
    return new NvidiaSteps(this.#smi, settings);
  }

  #translate(answer: SmiAnswer): ToolAnswer {
    if (answer.kind === 'failed')
      return { ...answer, isVersionMismatch: saysVersionMismatch(answer.message) };
    if (answer.kind !== 'row') return answer;
    this.#details.addTo(answer.row);
    const gpu = readGpu(answer.row, this.#topics);
    const { switchFabric } = gpu.readings;
    if (switchFabric) switchFabric.isPartitioned = this.#switchManager.isPartitioned;
    return { kind: 'read', gpu };
  }
}
