import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { DraPlugin } from '../../lab/cluster/dra-plugin.ts';
import { SimulatedHost } from '../../lab/hardware/simulated-host.ts';
import type { Lab } from '../../lab/lab.ts';
import { waitFor } from '../../lab/wait-for.ts';
import type { GpuNode, NodeReport, Order, OrderResult } from '../../model/resources/gpu-node.ts';
import { isoTime } from '../../model/time.ts';
import { PATHS, type BareApi } from '../bare-api.ts';
import { GPU_NODE, grantLease } from '../fleet/synthetic-node.ts';

export async function startAgents(lab: Lab, api: BareApi, nodes: string[]): Promise<void> {
  const agents = await Promise.all(nodes.map((node) => SyntheticAgent.start(lab, api, node)));
  const orders = await api.watch<GpuNode>(PATHS.gpuNodes);
  orders.onEvent(({ object: { metadata, spec } }) => {
    if (spec?.order) void agents[nodes.indexOf(metadata.name)]?.obey(spec.order);
  });
  lab.context.signal.addEventListener('abort', () => orders.close());
}

/** A fabric's machine whose agent makes the same writes as a real one, and takes no time for its host. */
class SyntheticAgent {
  readonly #api: BareApi;
  readonly #node: string;
  readonly #host: SimulatedHost;
  readonly #report: NodeReport = {
    ...{ bootId: randomUUID(), bootSeenAt: isoTime(Date.now()) },
    ...{ gpus: [], findings: [], orderResults: [] },
  };

  static async start(lab: Lab, api: BareApi, node: string): Promise<SyntheticAgent> {
    const { context, client } = lab;
    const machine = randomUUID();
    const host = new SimulatedHost(join(context.folder, 'nodes', node), [], context);
    const plugin = new DraPlugin(client, node, host.tree);
    host.halt();
    lab.fabric.pool.machines.set(machine, host.tree);
    lab.kubelet.machines.set(node, { host, plugin });
    await lab.register(node, machine);

    const agent = new SyntheticAgent(api, node, host);
    await api.call('POST', PATHS.gpuNodes, { ...GPU_NODE, metadata: { name: node } });
    await agent.#write();
    await grantLease(api, node);
    await waitFor(`the DRA plugin on ${node}`, () => plugin.starts > 0, context);
    return agent;
  }

  private constructor(api: BareApi, node: string, host: SimulatedHost) {
    this.#api = api;
    this.#node = node;
    this.#host = host;
  }

  async obey(order: Order): Promise<void> {
    if (this.#report.orderResults.some(({ id }) => id === order.id)) return;
    await this.#record(order, 'Running');
    if (order.action === 'Rescan') this.#rescan();
    else this.#remove(order.uuid);
    await this.#record(order, 'Succeeded');
  }

  #rescan(): void {
    const { tree } = this.#host;
    for (const gpu of tree.plugged()) if (!tree.isOnBus(gpu.pciAddress)) tree.bind(gpu);
    this.#report.gpus = tree
      .bound()
      .map((gpu) => ({ ...gpu, presence: 'OnBus', findings: [], holders: [] }));
  }

  #remove(uuid: string): void {
    for (const gpu of this.#report.gpus.filter((gpu) => gpu.uuid === uuid)) {
      this.#host.tree.unbind(gpu.pciAddress);
      gpu.presence = 'Removed';
    }
  }

  #record({ id, action }: Order, state: OrderResult['state']): Promise<unknown> {
    this.#report.orderResults = [{ id, state, message: action, at: isoTime(Date.now()) }];
    return this.#write();
  }

  #write(): Promise<unknown> {
    const path = `${PATHS.gpuNodes}/${this.#node}/status`;
    return this.#api.call('PATCH', path, { status: this.#report });
  }
}
