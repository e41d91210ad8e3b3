// Made-up objects, in the shapes in which CoHDI's operator leaves them.
import { composabilityRequest } from '../../lab/cluster/manifests.ts';
import { FABRIC_MODEL } from '../../lab/fabrics/pool.ts';
import { PATHS } from './cluster.ts';

const finalizers = ['com.ie.ibm.hpsys/finalizer'];

export async function leaveRequest(cluster, name, resource, status) {
  const request = composabilityRequest(name, resource);
  await cluster.call('POST', PATHS.requests, { ...request, metadata: { name, finalizers } });
  await cluster.call('PATCH', `${PATHS.requests}/${name}/status`, {
    status: { scalarResource: resource, ...status },
  });
}

/** Returns its name. */
export async function leaveResource(
  cluster,
  node,
  { request, labels, status, type = 'gpu', isDeleted },
) {
  const name = `gpu-${crypto.randomUUID()}`;
  await cluster.call('POST', PATHS.resources, {
    apiVersion: 'cro.hpsys.ibm.ie.com/v1alpha1',
    kind: 'ComposableResource',
    metadata: { name, finalizers, labels: { 'app.kubernetes.io/managed-by': request, ...labels } },
    spec: { type, model: FABRIC_MODEL, target_node: node.name },
  });
  if (status) await cluster.call('PATCH', `${PATHS.resources}/${name}/status`, { status });
  if (isDeleted) await cluster.delete('resources', name);
  return name;
}

/** Attaches a GPU behind gpuwarden's back, and returns its ids as a status has them. */
export function attachByHand(fabric, { machine, host }, { isOnHost = true } = {}) {
  const { id, card } = fabric.pool.attach(machine);
  if (isOnHost) host.tree.bind(host.tree.plugged().find(({ uuid }) => uuid === card.uuid));
  return { device_id: card.uuid, cdi_device_id: id };
}

export function taintRule(resource, { name, host }, uuid) {
  return {
    apiVersion: 'resource.k8s.io/v1alpha3',
    kind: 'DeviceTaintRule',
    metadata: { name: `${resource}-taint` },
    spec: {
      deviceSelector: {
        driver: 'gpu.nvidia.com',
        pool: name,
        device: `gpu-${host.gpu(uuid).minor}`,
      },
      taint: { key: 'k8s.io/device-uuid', value: uuid, effect: 'NoSchedule' },
    },
  };
}
