import * as z from 'zod';
import { Informer } from '../../adapters/kube/informer.ts';
import { gpuName } from '../../model/gpu-uuid.ts';
import { EVENTS } from '../../model/resources/core.ts';
import { DEVICE_TAINT_RULES, type DeviceTaintRule } from '../../model/resources/dra.ts';
import { GPUS, type GpuStatus } from '../../model/resources/gpu.ts';
import { metadataSchema } from '../../model/resources/metadata.ts';
import type { LabPod } from '../cluster/lab-pod.ts';
import { ON_DEMAND_MODEL } from '../fabrics/pool.ts';
import type { GpuwardenProcess } from '../gpuwarden-process.ts';
import { setBmc } from '../hardware/bmc.ts';
import { writeDimms } from '../hardware/memory-and-disks.ts';
import { SimulatedAdapter } from '../hardware/network-adapter.ts';
import type { SimulatedHost } from '../hardware/simulated-host.ts';
import type { Lab, LabNode } from '../lab.ts';
import { startPrometheus } from '../prometheus.ts';
import { waitFor } from '../wait-for.ts';

const POOL_SIZE = 4;
export const ON_DEMAND_IDLE = '2s';
const eventSchema = z.object({
  metadata: metadataSchema,
  reason: z.string().optional(),
  message: z.string().optional(),
});

/** Healthy parts, so that every panel of the dashboards has something to show. */
function equipServer({ tree }: SimulatedHost): void {
  new SimulatedAdapter(tree, 'mlx5_0', 'e0', { linkLayer: 'InfiniBand' });
  new SimulatedAdapter(tree, 'mlx5_1', 'e1', { linkLayer: 'Ethernet' });
  setBmc(tree, {
    otherSensors: [
      ['PS1 Input Power', '10.1', 'ok', '620 Watts'],
      ['PS2 Input Power', '10.2', 'ok', '610 Watts'],
      ['Fan Redundancy', '7.1', 'ok', 'Fully Redundant'],
    ],
  });
  writeDimms(tree, [{ label: 'CPU0_DIMM_A1' }, { label: 'CPU0_DIMM_B1' }]);
  tree.write(
    'proc/mdstat',
    'Personalities : [raid1]\nmd0 : active raid1 nvme1n1[1] nvme0n1[0]\n      937560384 blocks super 1.2 [2/2] [UU]\n',
  );
}

/** The demo's cluster, and a record of what is over too soon to be polled for. */
export class DemoCluster {
  readonly lab: Lab;
  readonly node: LabNode;
  readonly controller: GpuwardenProcess;
  readonly prometheusUrl: string;
  /** Every version of every DeviceTaintRule. */
  readonly ruleHistory: DeviceTaintRule[] = [];
  /** The reason that each disrupted pod was given, by pod name. */
  readonly disruptions = new Map<string, string | undefined>();

  /** `rulesFor` gives the alert rules whose links lead to this status page. */
  static async start(lab: Lab, rulesFor: (statusUrl: string) => string): Promise<DemoCluster> {
    lab.fabric.pool.add(POOL_SIZE);
    const node = await lab.addNode('gpu-node-1');
    equipServer(node.host);
    const onDemand = JSON.stringify([ON_DEMAND_MODEL]);
    const flags = { leaderElect: true, onDemand, onDemandIdle: ON_DEMAND_IDLE };
    const controller = await lab.addController({ withFabric: true, flags });
    const targets = {
      cluster: lab.cluster,
      controllers: [controller],
      agents: new Map([[node.name, node.agent]]),
      rules: rulesFor(`http://${controller.metricsAddress}`),
    };
    const [prometheusUrl] = await Promise.all([
      startPrometheus(lab.context, targets),
      node.agent.start({ linkCheckInterval: '2s', degradedGrace: '1s' }),
      controller.start(),
    ]);
    return new DemoCluster(lab, node, controller, prometheusUrl);
  }

  private constructor(
    lab: Lab,
    node: LabNode,
    controller: GpuwardenProcess,
    prometheusUrl: string,
  ) {
    this.lab = lab;
    this.node = node;
    this.controller = controller;
    this.prometheusUrl = prometheusUrl;

    const rules = new Informer(lab.client, DEVICE_TAINT_RULES, lab.context.log);
    rules.onChange((rule) => rule && this.ruleHistory.push(rule));
    void rules.run(lab.context.signal);
    lab.kubelet.pods.onChange((pod) => {
      const disruption = pod?.status.conditions?.find(({ type }) => type === 'DisruptionTarget');
      if (pod && disruption) this.disruptions.set(pod.metadata.name, disruption.reason);
    });
  }

  until<T>(what: string, probe: () => T | Promise<T>) {
    return waitFor(what, probe, this.lab.context);
  }

  async gpu(uuid: string): Promise<GpuStatus | undefined> {
    return (await this.lab.client.get(GPUS, { name: gpuName(uuid) }))?.status;
  }

  rules(): Promise<DeviceTaintRule[]> {
    return this.lab.client.list(DEVICE_TAINT_RULES);
  }

  pod(name: string): LabPod | undefined {
    return this.lab.kubelet.pods.get(`default/${name}`);
  }

  isRunning(name: string): boolean {
    const pod = this.pod(name);
    return pod?.status.phase === 'Running' && !pod.metadata.deletionTimestamp;
  }

  async eventMessages(reason: string): Promise<string[]> {
    const scope = { namespace: 'default', fieldSelector: `reason=${reason}` };
    const events = await this.lab.client.list({ ...EVENTS, schema: eventSchema }, scope);
    return events.map(({ message = '' }) => message);
  }
}
