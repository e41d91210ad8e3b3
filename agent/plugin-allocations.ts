import { join } from 'node:path';
import PQueue from 'p-queue';
import { listAllocatable, listPodDevices } from '../adapters/kubelet/pod-resources.ts';
import { sortResources } from '../adapters/kubelet/resource-kinds.ts';
import { objectKey } from '../model/resources/metadata.ts';
import type { HostChecks } from './host/host-checks.ts';
import { clock } from '../model/clock.ts';
import { messageOf } from '../model/errors.ts';
import { dated, observe, type Finding } from '../model/finding.ts';
import { canonicalPciAddress } from '../model/pci-address.ts';
import { extendedResources, offersPluginGpus, type Node } from '../model/resources/core.ts';
import type { NodeReport, Order, PodResources } from '../model/resources/gpu-node.ts';
import { listSome, plainLine } from '../model/text.ts';
import type { OwnNode } from './own-node.ts';
import { Refusal } from '../model/order-errors.ts';

const NOTHING = { allocations: [], allocatable: [] };

/** Which pod has which GPU, where a device plugin hands them out and only the kubelet knows. */
export class PluginAllocations {
  current: PodResources | undefined;
  findings: Finding[];
  readonly #host: HostChecks;
  readonly #node: OwnNode;
  readonly #readings = new PQueue({ concurrency: 1 });

  constructor(host: HostChecks, node: OwnNode, restored: NodeReport | undefined) {
    this.#host = host;
    this.#node = node;
    this.current = restored?.podResources;
    this.findings = restored?.findings.filter(({ check }) => check === 'allocations') ?? [];
  }

  /** Returns whether it got a whole reading, or needed none. */
  read(confirmed?: string[]): Promise<boolean> {
    return this.#readings.add(async () => {
      const node = this.#node.object;
      this.current =
        extendedResources(node).length > 0 ? await this.#ask(node, confirmed) : undefined;
      const { isPluginResource } = this.#host.state.vendor.profile;
      const hasGpus = offersPluginGpus(node, this.current, isPluginResource);
      const problem = hasGpus ? this.current?.problem : undefined;
      const observed = problem ? [observe('allocations', 'AllocationsUnreadable', problem)] : [];
      this.findings = dated(observed, this.findings, clock.now());
      return !problem;
    });
  }

  /** A pod has its GPU from its admission on, long before any process opens it. */
  async refuseIfAllocated({ uuid, askKubelet }: Order): Promise<void> {
    if (!askKubelet) return;
    await this.read();
    if (this.current?.problem) throw new Refusal(this.current.problem);
    const pods = (this.current?.allocations ?? [])
      .filter((allocation) => allocation.uuid === uuid)
      .map(objectKey)
      .filter((pod) => !askKubelet.finishedPods.includes(pod));
    if (pods.length > 0) throw new Refusal(`the kubelet has given it to pod ${listSome(pods)}`);
  }

  async #ask(node: Node, confirmed = this.current?.confirmed): Promise<PodResources> {
    const { hostRoot, podResourcesSocket, probeTimeout } = this.#node.settings;
    const { vendor, driver } = this.#host.state;
    const socket = join(hostRoot, podResourcesSocket);
    const listed = new Map<string, boolean>();
    const areGpus = (resource: string, ids: string[]) => {
      const verdict = vendor.namesGpus(resource, ids) || ids.some((id) => this.#slotAt(id));
      if (ids.length > 0) listed.set(resource, verdict || listed.get(resource) === true);
      return verdict;
    };
    try {
      const pods = await listPodDevices(socket, probeTimeout, areGpus);
      const offered = await listAllocatable(socket, probeTimeout, areGpus);
      const allocated = pods.flatMap(({ ids }) => ids);
      await driver.learnDeviceIds([...allocated, ...offered]);

      const allocations = pods
        .sort((a, b) => objectKey(a).localeCompare(objectKey(b)))
        .flatMap(({ ids, ...pod }) => this.#uuidsOf(ids).map((uuid) => ({ uuid, ...pod })));
      const unknown = allocated.filter((id) => !this.#uuidOf(id)).sort();
      const problem =
        unknown.length > 0
          ? plainLine(`The kubelet lists the device ${listSome(unknown)}, which is no known GPU`)
          : undefined;
      const kinds = sortResources(node, listed, this.current, (name) => vendor.namesGpus(name, []));
      return { allocations, allocatable: this.#uuidsOf(offered), ...kinds, confirmed, problem };
    } catch (error) {
      const problem = plainLine(`The kubelet cannot be asked at ${socket}: ${messageOf(error)}`);
      return { ...NOTHING, ...this.current, problem };
    }
  }

  #uuidsOf(ids: string[]): string[] {
    return [...new Set(ids.flatMap((id) => this.#uuidOf(id) ?? []))].sort();
  }

  #uuidOf(id: string): string | undefined {
    const { uuid, minor, pciAddress = '' } = this.#host.state.driver.locate(id);
    const { inventory } = this.#host;
    if (minor !== undefined) return inventory.all().find((slot) => slot.minor === minor)?.uuid;
    return uuid ?? inventory.at(pciAddress)?.uuid;
  }

  /** Plugins for virtual machines and for network adapters name PCI addresses. */
  #slotAt(id: string) {
    const address = canonicalPciAddress(id);
    return this.#host.inventory.all().find(({ pciAddress }) => pciAddress === address);
  }
}
