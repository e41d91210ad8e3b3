import { randomBytes } from 'node:crypto';
import { mkdirSync, statSync } from 'node:fs';
import type { LabProcess, Supervisor } from '../processes/supervisor.ts';
import {
  folderOf,
  KFD,
  link,
  PARTITIONS,
  partitionsOf,
  pathTo,
  RAS_BLOCKS,
  remove,
  sensorsOf,
  trapsOf,
  writeFiles,
  writeGpu,
  writeTopology,
  type AmdCard,
  type AmdGpu,
  type PartitionMode,
} from './amd-sysfs.ts';
import type { Owner } from './daemons.ts';
import { SimulatedHost } from './simulated-host.ts';

export const AMD_LAB_MODEL = 'AMD Instinct MI300X OAM';
const LAB_HIVE = '17293822569102707211';
const COUNT_WORDS = { ue: 'uncorrectable', ce: 'correctable', de: 'deferred' };

/** All are in one hive, unless `extra` says otherwise. */
export function newAmdCard(extra: Partial<AmdCard> = {}): AmdCard {
  const uuid = `GPU-${randomBytes(8).toString('hex')}`;
  return { uuid, model: AMD_LAB_MODEL, hive: LAB_HIVE, ...extra };
}

/** A made-up server with AMD Instinct GPUs. `tree.plugged()` and `tree.bound()` list none of them. */
export class SimulatedAmdHost extends SimulatedHost {
  readonly #cards: AmdCard[];
  #gpus: AmdGpu[] = [];
  /** By address, block and kind. They run from the driver's load, and outlast a reset. */
  readonly #counts = new Map<string, number>();
  /** By UUID. They are kept on the board. */
  readonly #badPages = new Map<string, string[]>();
  readonly #inReset = new Set<string>();
  #resets = 0;

  constructor(
    root: string,
    cards: AmdCard[],
    context: { supervisor: Supervisor; signal: AbortSignal },
  ) {
    super(root, [], context);
    this.#cards = cards;
    this.#loadDriver(cards);
  }

  get gpus(): AmdGpu[] {
    return this.#gpus;
  }

  override gpu(uuid: string): AmdGpu {
    const gpu = this.#gpus.find((bound) => bound.uuid === uuid);
    if (!gpu) throw new Error(`${uuid} is not on the host`);
    return gpu;
  }

  /** Writes a file of the GPU's in sysfs. `hwmon/` stands for its own folder below that. */
  override setReading(uuid: string, file: string, value: string | undefined): void {
    const { pciAddress, place } = this.gpu(uuid);
    const path = `${folderOf(pciAddress)}/${file.replace(/^hwmon/, `hwmon/hwmon${place + 2}`)}`;
    if (value === undefined) remove(this.tree, path);
    else this.tree.write(path, `${value}\n`);
  }

  /** Of the link to the host. The GPU's own files go on showing its inner link. */
  setLink(uuid: string, files: Record<string, unknown>): void {
    writeFiles(this.tree, pathTo(this.gpu(uuid).pciAddress)[1]?.folder ?? '', files);
  }

  partition(uuid: string, mode: PartitionMode): void {
    const gpu = this.gpu(uuid);
    gpu.mode = mode;
    gpu.partitions = partitionsOf(gpu.pciAddress, gpu.place, PARTITIONS[mode]);
    writeTopology(this.tree, this.#gpus);
  }

  /** A line of the driver's about this GPU. */
  logDriver(uuid: string, text: string): void {
    const prefix = text.startsWith('{') ? '' : 'amdgpu: ';
    this.logKernel(`amdgpu ${this.gpu(uuid).pciAddress}: ${prefix}${text}`);
  }

  /** Counts and logs errors, and does nothing about them. */
  countErrors(uuid: string, kind: keyof typeof COUNT_WORDS, { block = 'umc', count = 1 } = {}) {
    const key = `${uuid} ${block} ${kind}`;
    const total = (this.#counts.get(key) ?? 0) + count;
    this.#counts.set(key, total);
    const errors = `${COUNT_WORDS[kind]} hardware errors detected`;
    this.logDriver(uuid, `{7}socket: 0, die: 1, ${count} new ${errors} in ${block} block`);
    this.logDriver(uuid, `{7}socket: 0, die: 1, ${total} ${errors} in total in ${block} block`);
    if (!this.#inReset.has(uuid)) this.#writeRas(this.gpu(uuid));
  }

  /** `R` is retired, `P` pending, and `F` could not be retired. */
  addBadPage(uuid: string, state: 'R' | 'P' | 'F'): void {
    this.#badPages.set(uuid, [...(this.#badPages.get(uuid) ?? []), state]);
    this.#writeRas(this.gpu(uuid));
  }

  /** The driver begins to reset the hive. `finishReset` or `failReset` ends that. */
  uncorrectableError(uuid: string, block = 'umc'): void {
    // Whichever GPU is interrupted first says so, and it need not be the one at fault.
    const first = this.#hiveOf(uuid).at(-1)?.uuid ?? uuid;
    this.logDriver(first, '{7}uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!');
    this.countErrors(uuid, 'ue', { block });
    this.beginReset(first);
  }

  /** A job hangs the GPU, and the driver begins to reset the hive. */
  hang(uuid: string): void {
    this.logDriver(uuid, 'qcm fence wait loop timeout expired');
    this.logDriver(
      uuid,
      'The cp might be in an unrecoverable state due to an unsuccessful queues preemption',
    );
    this.beginReset(uuid);
  }

  /** Only this GPU logs it. All of its hive become unreadable. */
  beginReset(uuid: string): void {
    this.#resets++;
    this.logDriver(uuid, 'GPU reset begin!');
    for (const gpu of this.#hiveOf(uuid)) {
      const folder = folderOf(gpu.pciAddress);
      this.#inReset.add(gpu.uuid);
      // Root can read any plain file, so a link to itself stands in for EPERM.
      for (const file of Object.keys(sensorsOf(gpu)))
        link(this.tree, `${folder}/${file}`, `${folder}/${file}`);
      for (const block of RAS_BLOCKS)
        this.setReading(gpu.uuid, `ras/${block}_err_count`, 'Query currently inaccessible');
    }
  }

  /** Ends the reset of this GPU's hive well. */
  finishReset(uuid: string): void {
    const hive = this.#hiveOf(uuid);
    for (const gpu of hive) {
      this.logDriver(gpu.uuid, 'GPU reset succeeded, trying to resume');
      this.logKernel('[drm] VRAM is lost due to GPU reset!');
      this.#inReset.delete(gpu.uuid);
      this.#retirePages(gpu.uuid);
      writeFiles(this.tree, folderOf(gpu.pciAddress), sensorsOf(gpu));
      this.#writeRas(gpu);
    }
    for (const gpu of hive) this.logDriver(gpu.uuid, `GPU reset(${this.#resets}) succeeded!`);
  }

  /** The whole hive fails with it, and stays unreadable until a reboot. */
  failReset(uuid: string): void {
    const { pciAddress } = this.gpu(uuid);
    this.logDriver(uuid, `ASIC reset failed with error, -62 for drm dev, ${pciAddress}`);
    for (const gpu of this.#hiveOf(uuid))
      this.logDriver(gpu.uuid, `GPU reset(${this.#resets}) failed`);
    this.logDriver(uuid, 'GPU reset end with ret = -62');
  }

  /** An application's bad pointer. */
  pageFault(uuid: string, times = 1): void {
    for (let count = 0; count < times; count++) {
      this.logDriver(uuid, '[gfxhub0] no-retry page fault (src_id:0 ring:24 vmid:3 pasid:32769)');
      this.logDriver(uuid, ' for process python3 pid 12924 thread python3 pid 12924)');
      this.logDriver(uuid, 'VM_L2_PROTECTION_FAULT_STATUS:0x00301031');
      this.logDriver(uuid, '\\x09 Faulty UTCL2 client ID: TCP (0x8)');
    }
  }

  /** It stays listed in sysfs. */
  override dropOffBus(uuid: string): void {
    const gpu = this.gpu(uuid);
    const folder = folderOf(gpu.pciAddress);
    this.tree.write(`${folder}/config`, Buffer.alloc(64, 0xff));
    for (const file of Object.keys(sensorsOf(gpu)))
      link(this.tree, `${folder}/${file}`, `${folder}/${file}`);
    this.logDriver(uuid, 'device lost from bus!');
  }

  /** The runtime opens every render node, and KFD shows the one partition that has its memory. */
  override startProcess(uuid: string, owner: Owner, partition = 0): LabProcess {
    const used = this.gpu(uuid).partitions[partition]?.gpuId;
    const started = this.hold([uuid], ['dev/kfd', ...this.#renderNodes], owner, 'link');
    const folder = `${KFD}/proc/${started.pid}`;
    for (const { gpuId } of this.#gpus.flatMap(({ partitions }) => partitions))
      writeFiles(this.tree, folder, { [`vram_${gpuId}`]: gpuId === used ? 2 ** 30 : 0 });
    writeFiles(this.tree, folder, { 'queues/0/gpuid': used });
    void started.exited.then(() => remove(this.tree, folder));
    return started;
  }

  /** It has every render node open, and KFD does not know of it. */
  override startMonitor(owner: Owner): LabProcess {
    return this.hold([], this.#renderNodes, owner, 'copy');
  }

  /** Partitions are whole again. The order, of UUIDs, decides the numbers of the device files. */
  override async reboot(order?: { uuid: string }[]): Promise<void> {
    await super.reboot();
    this.#loadDriver(order ?? this.#cards);
  }

  /** Of the files that no monitor may read, those that have been. */
  get forbiddenReads(): string[] {
    return this.#gpus.flatMap(trapsOf).filter((file) => statSync(this.tree.path(file)).atimeMs > 0);
  }

  get #renderNodes(): string[] {
    return this.#gpus.flatMap(({ partitions }) =>
      partitions.map(({ render }) => `dev/dri/renderD${render}`),
    );
  }

  #hiveOf(uuid: string): AmdGpu[] {
    const { hive } = this.gpu(uuid);
    return this.#gpus.filter((gpu) => gpu.uuid === uuid || (hive && gpu.hive === hive));
  }

  #retirePages(uuid: string): void {
    const pages = this.#badPages.get(uuid) ?? [];
    this.#badPages.set(
      uuid,
      pages.map((state) => state.replace('P', 'R')),
    );
  }

  #loadDriver(order: { uuid: string }[]): void {
    this.#counts.clear();
    this.#inReset.clear();
    this.#resets = 0;
    for (const { pciAddress } of this.#gpus) {
      remove(this.tree, `sys/bus/pci/devices/${pciAddress}`);
      remove(this.tree, folderOf(pciAddress));
    }
    this.#gpus = this.#cards.flatMap((card, slot) => {
      const pciAddress = `0000:${(0x15 + slot * 0x10).toString(16)}:00.0`;
      const place = order.findIndex(({ uuid }) => uuid === card.uuid);
      const partitions = partitionsOf(pciAddress, place, 1);
      const gpu = { ...card, pciAddress, place, partitions, minor: 128 + place * 8 };
      return place < 0 ? [] : [{ ...gpu, mode: 'SPX' as const }];
    });
    this.logKernel('[drm] amdgpu kernel modesetting enabled.');
    for (const gpu of this.#gpus) {
      this.#retirePages(gpu.uuid);
      this.#writeRas(gpu);
      writeGpu(this.tree, gpu);
      this.logDriver(gpu.uuid, 'MEM ECC is active.');
      this.logKernel(
        `[drm] Initialized amdgpu 3.59.0 for ${gpu.pciAddress} on minor ${gpu.place * 8}`,
      );
    }
    writeTopology(this.tree, this.#gpus);
    mkdirSync(this.tree.path(`${KFD}/proc`), { recursive: true });
    writeFiles(this.tree, '.', { 'dev/kfd': '', 'sys/module/amdgpu/version': '6.10.5' });
  }

  #writeRas({ uuid, pciAddress }: AmdGpu): void {
    const folder = `${folderOf(pciAddress)}/ras`;
    for (const block of RAS_BLOCKS) {
      const kinds = block === 'umc' ? ['ue', 'ce', 'de'] : ['ue', 'ce'];
      const lines = kinds.map(
        (kind) => `${kind}: ${this.#counts.get(`${uuid} ${block} ${kind}`) ?? 0}`,
      );
      writeFiles(this.tree, folder, { [`${block}_err_count`]: lines.join('\n') });
    }
    const pages = (this.#badPages.get(uuid) ?? []).map(
      (state, page) => `0x${page.toString(16).padStart(8, '0')} : 0x00001000 : ${state}`,
    );
    writeFiles(this.tree, folder, { gpu_vram_bad_pages: pages.join('\n') });
  }
}
