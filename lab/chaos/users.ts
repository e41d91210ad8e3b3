import { execa } from 'execa';
import { objectPath } from '../../adapters/kube/client.ts';
import { hasStatus } from '../../adapters/kube/errors.ts';
import { gpuName } from '../../model/gpu-uuid.ts';
import { PODS, type Pod } from '../../model/resources/core.ts';
import { RESOURCE_CLAIMS } from '../../model/resources/dra.ts';
import { GPUS } from '../../model/resources/gpu.ts';
import type { ResourceKind } from '../../model/resources/metadata.ts';
import { builtFile } from '../built-file.ts';
import { amdClaim } from '../cluster/amd-dra-plugin.ts';
import { composabilityRequest, gpuClaim, gpuPod, type Manifest } from '../cluster/manifests.ts';
import { NVIDIA_DRIVER } from '../cluster/nvidia-slices.ts';
import { FABRIC_MODEL, ON_DEMAND_MODEL } from '../fabrics/pool.ts';
import { cardOf } from '../invariants/snapshot.ts';
import type { Testbed } from './testbed.ts';

const TOLERATES_CORDON = [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists' }];

/** What the cluster's users do. Each request is tried until the API server takes it. */
export class Users {
  readonly #testbed: Testbed;
  #podCount = 0;

  constructor(testbed: Testbed) {
    this.#testbed = testbed;
  }

  apply<M extends Manifest>(manifest: M): Promise<unknown> {
    const { kind, metadata } = manifest;
    return this.#testbed.until(`the ${kind} ${metadata.name}`, () =>
      this.#testbed.lab.apply(manifest),
    );
  }

  patch(kind: ResourceKind, name: string, body: object): Promise<unknown> {
    return this.#testbed.until(`a change to ${name}`, () =>
      this.#testbed.lab.client.transport.json({
        method: 'PATCH',
        path: objectPath(kind, kind.versions[0], { name }),
        contentType: 'application/merge-patch+json',
        body,
      }),
    );
  }

  /** A pod for any of NVIDIA's GPUs, or for the one with this UUID. Gives its name. */
  createPod(purpose: string, uuid?: string): Promise<string> {
    const name = `${purpose}-${++this.#podCount}`;
    // AMD's driver publishes no UUID.
    const address = cardOf(this.#testbed.snapshot, uuid)?.pciAddress;
    const isThere = `device.attributes["resource.kubernetes.io"].pciBusID == "${address}"`;
    return address ? this.#create(amdClaim(name, isThere)) : this.#create(gpuClaim(name, uuid));
  }

  /** A pod for so many GPUs of the pool's model. */
  createPodForPool(count: number): Promise<string> {
    const { productName } = ON_DEMAND_MODEL.attributes;
    const expression = `device.attributes["${NVIDIA_DRIVER}"].productName == "${productName}"`;
    const exactly = { deviceClassName: NVIDIA_DRIVER, count, selectors: [{ cel: { expression } }] };
    const spec = { devices: { requests: [{ name: 'gpu', exactly }] } };
    return this.#create({ ...gpuClaim(`demand-${++this.#podCount}`), spec });
  }

  async #create<M extends Manifest>(claim: M): Promise<string> {
    const { name } = claim.metadata;
    const pod = gpuPod(name);
    await this.apply(claim);
    await this.apply({ ...pod, spec: { ...pod.spec, tolerations: TOLERATES_CORDON } });
    return name;
  }

  pod(name: string): Pod | undefined {
    return this.#testbed.journal.latest.get(PODS, `default/${name}`);
  }

  isRunning(name: string): boolean {
    const pod = this.pod(name);
    return pod?.status?.phase === 'Running' && !pod.metadata.deletionTimestamp;
  }

  async deletePod(name: string): Promise<void> {
    const { lab, journal } = this.#testbed;
    // Not from the journal, which may have yet to hear of a new pod, or of its eviction.
    const { pod } = await this.#testbed.until(`the state of ${name}`, async () => ({
      pod: await lab.client.get(PODS, { name, namespace: 'default' }),
    }));
    if (pod && !pod.metadata.deletionTimestamp) journal.retiredPods.add(name);
    for (const kind of [PODS, RESOURCE_CLAIMS]) {
      const path = objectPath(kind, 'v1', { name, namespace: 'default' });
      await this.#testbed.until(`the deletion of ${name}`, () =>
        lab.client.transport
          .json({ method: 'DELETE', path })
          .catch((error) => hasStatus(error, 404)),
      );
    }
  }

  askFor(size: number, node: string, isForced = false): Promise<unknown> {
    const resource = { type: 'gpu', model: FABRIC_MODEL, size, target_node: node };
    return this.apply(composabilityRequest(node, { ...resource, force_detach: isForced }));
  }

  setDrained(uuid: string, isDrained: boolean): Promise<unknown> {
    const maintenance = isDrained ? { reason: 'made-up maintenance' } : null;
    return this.patch(GPUS, gpuName(uuid), { spec: { maintenance } });
  }

  async undrain(uuid: string): Promise<void> {
    const { cluster } = this.#testbed.lab;
    await this.#testbed.until(`the release of ${uuid}`, () =>
      execa(process.execPath, [builtFile('gpuwarden'), 'undrain', uuid], {
        env: { KUBECONFIG: cluster.kubeconfig },
        extendEnv: false,
      }),
    );
  }
}
