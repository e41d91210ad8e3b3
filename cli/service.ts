import { setMaxListeners } from 'node:events';
import { pino, type Logger } from 'pino';
import { KubeClient } from '../adapters/kube/client.ts';
import { ClusterAccess, ownNamespace } from '../adapters/kube/cluster-access.ts';
import { requireAccess } from '../adapters/kube/preflight.ts';
import { Transport } from '../adapters/kube/transport.ts';
import { pause } from '../adapters/timing.ts';
import { listen, metricsApp, probeApp } from '../exporter/http-server.ts';
import { PROCESS_METRICS } from '../exporter/process-metrics.ts';
import { expose, type Exposition } from '../exporter/registry.ts';
import { messageOf } from '../model/errors.ts';
import type { Permission } from '../model/permissions.ts';
import type { ServiceSettings } from '../model/settings/definitions.ts';
import type { ProcessSnapshot } from '../model/snapshots.ts';
import { shutdownSignal } from './shutdown-signal.ts';

const SHUTDOWN_LIMIT_MS = 8000;

export interface Connection {
  access: ClusterAccess;
  client: KubeClient;
  namespace: string;
  log: Logger;
}

export interface Service {
  readonly isReady: boolean;
  processSnapshot(): ProcessSnapshot;
  run(signal: AbortSignal): Promise<void>;
}

/** Finds the cluster, and stops with the fix if it lacks something that this role needs. */
export async function connect(
  role: string,
  settings: ServiceSettings,
  permissions: Permission[],
): Promise<Connection> {
  const access = new ClusterAccess(settings.kubeconfig);
  const client = new KubeClient(new Transport(access));
  const namespace = settings.namespace ?? ownNamespace();
  await requireAccess(client, permissions, namespace);
  const log = pino({
    level: settings.logLevel,
    base: { role },
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
  return { access, client, namespace, log };
}

/** Serves a role's two ports and runs it until it is told to end. Returns the exit code. */
export async function serve(
  service: Service,
  metrics: Exposition,
  settings: ServiceSettings,
  log: Logger,
): Promise<number> {
  const signal = shutdownSignal();
  setMaxListeners(0, signal);
  const own = expose(PROCESS_METRICS, () => service.processSnapshot(), { withRuntime: true });
  const metricsServer = await listen(
    metricsApp(metrics),
    'metricsBindAddress',
    settings.metricsBindAddress,
  );
  const probeServer = await listen(
    probeApp(own, () => service.isReady),
    'healthProbeBindAddress',
    settings.healthProbeBindAddress,
  );
  log.info(
    { mode: settings.mode, metrics: metricsServer?.address(), probes: probeServer?.address() },
    'started',
  );

  const overdue = new Promise((resolve) =>
    signal.addEventListener('abort', () => resolve(pause(SHUTDOWN_LIMIT_MS))),
  );
  try {
    await Promise.race([service.run(signal), overdue]);
    log.info('stopped');
    return 0;
  } catch (error) {
    log.error({ error: messageOf(error) }, 'stopping');
    return 1;
  }
}
