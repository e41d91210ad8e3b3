import type { KubeClient } from '../../adapters/kube/client.ts';
import type { SimulatedAmdHost } from '../hardware/simulated-amd-host.ts';
import { DevicePlugin } from './device-plugin.ts';
import { AMD_DEVICE_PLUGIN_NAME } from './lab-pod.ts';
import { daemonSet } from './manifests.ts';

export const AMD_DEVICE_PLUGIN_LABEL = 'lab.gpuwarden.dev/amd-device-plugin';

export const AMD_DEVICE_PLUGIN_DAEMON_SET = daemonSet(AMD_DEVICE_PLUGIN_NAME, 'default', {
  labels: { name: 'amdgpu-dp-ds' },
  nodeSelector: { [AMD_DEVICE_PLUGIN_LABEL]: 'true' },
});

/** AMD's device plugin, which counts whole GPUs and partitions alike. */
export class AmdDevicePlugin extends DevicePlugin {
  override resource = 'amd.com/gpu';
  readonly #host: SimulatedAmdHost;

  constructor(client: KubeClient, node: string, host: SimulatedAmdHost) {
    super(client, node, host);
    this.#host = host;
  }

  protected override findDevices(): { id: string; uuid: string }[] {
    return this.#host.gpus.flatMap(({ uuid, partitions }) =>
      partitions.map(({ pluginId }) => ({ id: pluginId, uuid })),
    );
  }
}
