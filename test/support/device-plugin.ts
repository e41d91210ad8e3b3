import { expect, onTestFinished } from 'vitest';
import {
  DEVICE_PLUGIN_DAEMON_SET,
  DEVICE_PLUGIN_LABEL,
  DevicePlugin,
} from '../../lab/cluster/device-plugin.ts';

/** Puts a device plugin in place of the DRA plugin, on a node whose agent has not started. */
export async function useDevicePlugin(
  cluster,
  node,
  { replicas = 1, resource = 'nvidia.com/gpu' } = {},
) {
  const { lab } = cluster;
  const plugin = new DevicePlugin(lab.client, node.name, node.host, replicas);
  plugin.resource = resource;
  await node.plugin.stop();
  await plugin.openSocket();
  onTestFinished(() => plugin.closeSocket());
  lab.kubelet.machines.get(node.name).devicePlugin = plugin;
  await lab.apply(DEVICE_PLUGIN_DAEMON_SET);
  await cluster.label(node, { [DEVICE_PLUGIN_LABEL]: 'true' });
  await expect.poll(() => plugin.starts).toBe(1);
  return plugin;
}

export function pluginPod(name, node) {
  const resources = { limits: { 'nvidia.com/gpu': 1 } };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, namespace: 'default', labels: { app: name } },
    spec: {
      nodeSelector: { 'kubernetes.io/hostname': node.name },
      containers: [{ name: 'train', image: 'example.com/train', resources }],
    },
  };
}

/** The lab's plugin gives out its first free device. */
export async function runPluginPod(cluster, node) {
  const name = cluster.uniqueName('pod');
  await cluster.startPod(pluginPod(name, node));
  return name;
}
