import { join, resolve } from 'node:path';
import { SingleFlight } from '../../../adapters/background/single-flight.ts';
import { readFromMemory } from '../../../adapters/host/kernel-files.ts';
import { gpuFolder } from '../../../adapters/host/pci-bus.ts';
import { TIMED_OUT } from '../../../adapters/timing.ts';
import { DRIVER_RESET_MS } from '../../../checks/log/overdue-reset.ts';
import { canonicalPciAddress } from '../../../model/pci-address.ts';
import type { ToolAnswer } from '../../../model/readings.ts';
import type { ReportedGpu } from '../../../model/resources/gpu-node.ts';
import type { DeviceLocation, DriverSettings, GpuDriver, ReadOptions } from '../../gpu-vendor.ts';
import { ErrorCounter } from './error-counter.ts';
import { hasSensors, readGpuFiles, type GpuFiles } from './gpu-files.ts';
import { hiveOf, isBound, listDriverGpus } from './identity.ts';
import { readPartitions, renderMinorIn, type Partition } from './kfd.ts';
import { readGpu } from './readings.ts';
import { NO_STEPS } from './steps.ts';

/** The device plugin's id for any partition but a GPU's first, which has the PCI address. */
export function isPartitionId(id: string): boolean {
  return /^amdgpu_xcp[_.]\d+$/.test(id);
}

/** amdgpu on this host, through sysfs alone. Each GPU is read by itself, so that none stalls another. */
export class AmdDriver implements GpuDriver {
  readonly processGroup = undefined;
  readonly #hostRoot: string;
  readonly #reads = new Map<string, SingleFlight<GpuFiles>>();
  readonly #counters = new Map<string, ErrorCounter>();
  /** The addresses of the GPUs that have a UUID. */
  readonly #named = new Set<string>();
  /** A virtual function never has any. */
  readonly #hadSensors = new Set<string>();
  readonly #hungSince = new Map<string, number>();
  #partitions: Partition[] = [];
  #timeoutMs = 0;
  #whySuspended: string | undefined;

  constructor({ hostRoot }: DriverSettings, restored: ReportedGpu[]) {
    this.#hostRoot = resolve(hostRoot);
    for (const { pciAddress, uuid, findings } of restored) {
      if (uuid) this.#named.add(pciAddress);
      const hadGrown = findings.some(
        ({ check, reason }) => reason === 'UncorrectableError' && check !== 'kernel-log',
      );
      this.#counters.set(pciAddress, new ErrorCounter(hadGrown));
    }
  }

  async listGpus() {
    const gpus = await listDriverGpus(this.#hostRoot, this.#named);
    for (const { pciAddress, uuid } of gpus) if (uuid) this.#named.add(pciAddress);
    return gpus;
  }

  async read(expected: string[], { timeoutMs }: ReadOptions): Promise<Map<string, ToolAnswer>> {
    this.#timeoutMs = timeoutMs;
    const hives = expected.map((address) => hiveOf(gpuFolder(this.#hostRoot, address)));
    const answers = expected.map(async (address, place) => {
      const peers = hives.filter((hive, other) => hive && hive === hives[place] && other !== place);
      return [address, await this.#readOne(address, peers.length)] as const;
    });
    return new Map(await Promise.all(answers));
  }

  /** What sysfs shows of xGMI comes with the other readings. */
  readLinks() {
    return Promise.resolve(new Map<string, never>());
  }

  readSwitchManager() {
    return Promise.resolve([]);
  }

  learnDeviceIds(ids: string[]): Promise<void> {
    this.#partitions = ids.some(isPartitionId) ? readPartitions(this.#hostRoot) : [];
    return Promise.resolve();
  }

  locate(id: string): DeviceLocation {
    if (!isPartitionId(id)) return { pciAddress: canonicalPciAddress(id) };
    const minor = renderMinorIn(join(this.#hostRoot, 'sys/devices/platform', id));
    const partition = this.#partitions.find(({ renderMinor }) => renderMinor === minor);
    return { pciAddress: partition?.pciAddress };
  }

  suspend(reason: string | undefined): void {
    this.#whySuspended = reason;
  }

  forget(pciAddress?: string): void {
    if (pciAddress) this.#counters.delete(pciAddress);
    else this.#counters.clear();
  }

  steps() {
    return NO_STEPS;
  }

  async #readOne(pciAddress: string, peers: number): Promise<ToolAnswer> {
    const folder = gpuFolder(this.#hostRoot, pciAddress);
    if (this.#whySuspended) return { kind: 'failed', message: this.#whySuspended };
    if (!isBound(folder)) return { kind: 'failed', message: 'amdgpu does not have the GPU' };
    // Taken first, so that a reading from before a reset is never compared with one from after it.
    const counter = this.#counters.get(pciAddress) ?? new ErrorCounter();
    this.#counters.set(pciAddress, counter);
    // A read would wake an idle card, or be refused. Asleep, it is not hot and has no new errors.
    if (readFromMemory(join(folder, 'power/runtime_status')) === 'suspended') {
      const readings = { temperature: {}, errorCounts: counter.record({ lines: new Map() }) };
      return { kind: 'read', gpu: { showsHealth: false, readings } };
    }

    const files = await this.#flightFor(folder).read();
    if (files === TIMED_OUT) return this.#hung(pciAddress);
    this.#hungSince.delete(pciAddress);
    // Where the kernel log cannot be read, this is the only sign of a reset.
    if (files.value.isInReset) this.forget(pciAddress);
    if (files.value.isInReset || files.value.isRefused)
      return { kind: 'failed', message: 'amdgpu gives no readings of the GPU, as during a reset' };
    if (hasSensors(files.value)) this.#hadSensors.add(pciAddress);
    else if (this.#hadSensors.has(pciAddress))
      return { kind: 'failed', message: "The GPU's sensors no longer answer" };
    const version = readFromMemory(join(this.#hostRoot, 'sys/module/amdgpu/version'));
    const kernelRelease = readFromMemory(join(this.#hostRoot, 'proc/sys/kernel/osrelease'));
    const gpu = readGpu(files.value, version, kernelRelease);
    const readings = { ...gpu.readings, errorCounts: counter.record(files.value), hive: { peers } };
    return { kind: 'read', gpu: { ...gpu, readings } };
  }

  /** The other GPUs still answer, so the agent's own watch does not see a driver that stays hung. */
  #hung(pciAddress: string): ToolAnswer {
    const since = this.#hungSince.get(pciAddress) ?? performance.now();
    this.#hungSince.set(pciAddress, since);
    const message = "A read of the GPU's files in sysfs has not returned";
    return { kind: 'hung', message, hasStayedHung: performance.now() - since >= DRIVER_RESET_MS };
  }

  #flightFor(folder: string): SingleFlight<GpuFiles> {
    const timeoutMs = () => this.#timeoutMs;
    const flight =
      this.#reads.get(folder) ?? new SingleFlight(() => readGpuFiles(folder), timeoutMs);
    this.#reads.set(folder, flight);
    return flight;
  }
}
