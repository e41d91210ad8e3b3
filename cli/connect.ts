import { KubeClient } from '../adapters/kube/client.ts';
import { ClusterAccess, ownNamespace } from '../adapters/kube/cluster-access.ts';
import { requireAccess } from '../adapters/kube/preflight.ts';
import { Transport } from '../adapters/kube/transport.ts';
import { clock } from '../model/clock.ts';
import type { Permission } from '../model/permissions.ts';
import type { ServiceSettings } from '../model/settings/definitions.ts';

/** Finds the cluster, and stops with the fix if it lacks something that this role needs. */
export async function connect(
  settings: ServiceSettings,
  permissions: Permission[],
  prepare?: (client: KubeClient) => Promise<void>,
) {
  const access = accessTo(settings.kubeconfig);
  const client = new KubeClient(new Transport(access));
  const namespace = settings.namespace ?? ownNamespace();
  await prepare?.(client);
  await requireAccess(client, permissions, namespace);
  return { access, client, namespace };
}

export interface ClusterChoice {
  kubeconfig?: string;
  context?: string;
}

/** For the commands that people run as they would kubectl. */
export function clientFor({ kubeconfig, context }: ClusterChoice): KubeClient {
  return new KubeClient(new Transport(accessTo(kubeconfig, context)));
}

function accessTo(kubeconfig?: string, context?: string): ClusterAccess {
  const access = new ClusterAccess(kubeconfig, context);
  access.clock = clock;
  return access;
}
