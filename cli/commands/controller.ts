import { errorFields } from '../../adapters/error-report.ts';
import { renewCrd } from '../../adapters/kube/crd-check.ts';
import { holdsMostIncidents, recordedSince } from '../../adapters/kube/incident-coverage.ts';
import { publishMode } from '../../adapters/kube/mode-lease.ts';
import { requireAccess } from '../../adapters/kube/preflight.ts';
import { CONTROLLER_METRICS } from '../../exporter/controller-metrics.ts';
import { statusPage } from '../../exporter/page/routes.ts';
import { expose } from '../../exporter/registry.ts';
import {
  ENFORCE_PERMISSIONS,
  OBSERVE_PERMISSIONS,
  POOL_PERMISSIONS,
} from '../../model/permissions.ts';
import { AGENT_POOLS } from '../../model/resources/agent-pool.ts';
import type { ControllerSettings } from '../../model/settings/definitions.ts';
import { enforcesAnywhere } from '../../model/settings/node-overrides.ts';
import { Controller } from '../../reconciler/controller.ts';
import type { ConnectFabric } from '../../reconciler/fabric/fabric-controller.ts';
import { connect } from '../connect.ts';
import { fabricSetUp } from '../fabric.ts';
import { collectGarbageEarly, compileCheaply } from '../heap-flags.ts';
import { loggerFor, serve } from '../service.ts';
import { onDemandPermissions } from '../on-demand.ts';
import { VENDOR_PROFILES } from '../vendor-profiles.ts';

export async function controller(
  settings: ControllerSettings,
  ignoredFlags: string[],
): Promise<number> {
  collectGarbageEarly();
  compileCheaply();
  const fabric = fabricSetUp(settings);
  const permissions = [
    ...OBSERVE_PERMISSIONS,
    ...(enforcesAnywhere(settings) ? ENFORCE_PERMISSIONS : []),
    ...(fabric?.permissions ?? []),
    ...onDemandPermissions(settings),
  ];
  // Helm upgrades all the other CRDs, and cannot upgrade this one.
  const { access, client, namespace } = await connect(settings, permissions, (client) =>
    renewCrd(client, AGENT_POOLS),
  );
  await requireAccess(client, POOL_PERMISSIONS, namespace, settings.agentNamespace);
  const log = loggerFor('controller', settings);
  if (ignoredFlags.length > 0) {
    log.warn(
      { flags: ignoredFlags },
      "these flags of CoHDI's operator have no effect: metrics are plain HTTP, and --log-level sets the logging",
    );
  }

  const connectFabric: ConnectFabric | undefined =
    fabric && ((hooks) => fabric.connect({ client, namespace, log, ...hooks }));
  const service = new Controller({
    access,
    vendors: VENDOR_PROFILES,
    settings,
    namespace,
    log,
    connectFabric,
  });
  const metrics = expose(CONTROLLER_METRICS, () => service.fleetSnapshot());
  const onError = (error: unknown) => log.error(errorFields(error), 'the status page has failed');
  const readCoverage = async () => ({
    recordedSince: await recordedSince(client),
    isFull: await holdsMostIncidents(client),
  });
  const page = settings.statusPage
    ? statusPage(() => service.fleetState(), {
        incidents: service.incidents,
        readCoverage,
        onError,
      })
    : undefined;
  const serving = new AbortController();
  void publishMode(
    { client, namespace, log, currentMode: () => service.actingMode() },
    serving.signal,
  );
  return serve(service, { metrics, page }, settings, log).finally(() => serving.abort());
}
