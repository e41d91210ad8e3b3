import { expect, onTestFinished } from 'vitest';
import {
  AMD_DEVICE_PLUGIN_DAEMON_SET,
  AMD_DEVICE_PLUGIN_LABEL,
  AmdDevicePlugin,
} from '../../lab/cluster/amd-device-plugin.ts';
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
  const isAmd = resource.startsWith('amd.com/');
  const plugin = isAmd
    ? new AmdDevicePlugin(lab.client, node.name, node.host)
    : new DevicePlugin(lab.client, node.name, node.host, replicas);
  plugin.resource = resource;
  await node.plugin.stop();
  await plugin.openSocket();
  onTestFinished(() => plugin.closeSocket());
  lab.kubelet.machines.get(node.name).devicePlugin = plugin;
  await lab.apply(isAmd ? AMD_DEVICE_PLUGIN_DAEMON_SET : DEVICE_PLUGIN_DAEMON_SET);
  await cluster.label(node, { [isAmd ? AMD_DEVICE_PLUGIN_LABEL : DEVICE_PLUGIN_LABEL]: 'true' });
  await expect.poll(() => plugin.starts).toBe(1);
  return plugin;
}

export function pluginPod(name, node, resource = 'nvidia.com/gpu') {
  const resources = { limits: { [resource]: 1 } };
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
export async function runPluginPod(cluster, node, resource = undefined) {
  const name = cluster.uniqueName('pod');
  await cluster.startPod(pluginPod(name, node, resource));
  return name;
}
