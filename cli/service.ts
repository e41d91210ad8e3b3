import { setMaxListeners } from 'node:events';
import type { RequestListener } from 'node:http';
import { pino, type Logger } from 'pino';
import { errorFields } from '../adapters/error-report.ts';
import { pause } from '../adapters/timing.ts';
import { handlerOf, listen, metricsRoutes, probeRoutes } from '../exporter/http-server.ts';
import { PROCESS_METRICS } from '../exporter/process-metrics.ts';
import { expose, type Exposition } from '../exporter/registry.ts';
import type { ServiceSettings } from '../model/settings/definitions.ts';
import type { ProcessSnapshot } from '../model/snapshots.ts';
import { sendCrashesTo } from './crash.ts';
import { shutdownSignal } from './shutdown-signal.ts';

const SHUTDOWN_LIMIT_MS = 8000;

export interface Service {
  readonly isReady: boolean;
  processSnapshot(): ProcessSnapshot;
  run(signal: AbortSignal): Promise<void>;
}

export function loggerFor(role: string, { logLevel }: ServiceSettings): Logger {
  const log = pino({
    level: logLevel,
    base: { role },
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
  sendCrashesTo(log);
  return log;
}

/** Serves a role's two ports and runs it until it is told to end. Returns the exit code. */
export async function serve(
  service: Service,
  { metrics, page }: { metrics: Exposition; page?: RequestListener },
  settings: ServiceSettings,
  log: Logger,
): Promise<number> {
  const signal = shutdownSignal();
  setMaxListeners(0, signal);
  const own = expose(PROCESS_METRICS, () => service.processSnapshot(), { withRuntime: true });
  const onError = (error: unknown) => log.error(errorFields(error), 'a scrape has failed');
  const metricsServer = await listen(
    handlerOf(metricsRoutes(metrics), onError, page),
    'metricsBindAddress',
    settings.metricsBindAddress,
  );
  const probeServer = await listen(
    handlerOf({ ...metricsRoutes(own), ...probeRoutes(() => service.isReady) }, onError),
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
    log.error(errorFields(error), 'stopping');
    return 1;
  }
}
