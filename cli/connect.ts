import { KubeClient } from '../adapters/kube/client.ts';
import { ClusterAccess, ownNamespace } from '../adapters/kube/cluster-access.ts';
import { requireAccess } from '../adapters/kube/preflight.ts';
import { Transport } from '../adapters/kube/transport.ts';
import type { Permission } from '../model/permissions.ts';
import type { ServiceSettings } from '../model/settings/definitions.ts';

/** Finds the cluster, and stops with the fix if it lacks something that this role needs. */
export async function connect(settings: ServiceSettings, permissions: Permission[]) {
  const access = new ClusterAccess(settings.kubeconfig);
  const client = new KubeClient(new Transport(access));
  const namespace = settings.namespace ?? ownNamespace();
  await requireAccess(client, permissions, namespace);
  return { access, client, namespace };
}
