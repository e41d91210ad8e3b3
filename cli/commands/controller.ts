import { accessSync, constants } from 'node:fs';
import { readFsasCredentials } from '../../adapters/fabric/credentials.ts';
import { FsasFabricManager } from '../../adapters/fabric/fsas-fm.ts';
import { FsasTokens } from '../../adapters/fabric/fsas-tokens.ts';
import { HttpsEndpoint } from '../../adapters/fabric/https-endpoint.ts';
import { CONTROLLER_METRICS } from '../../exporter/controller-metrics.ts';
import { expose } from '../../exporter/registry.ts';
import { messageOf, UsageError } from '../../model/errors.ts';
import {
  ENFORCE_PERMISSIONS,
  FABRIC_PERMISSIONS,
  OBSERVE_PERMISSIONS,
} from '../../model/permissions.ts';
import type { ControllerSettings } from '../../model/settings/definitions.ts';
import { required } from '../../model/settings/resolve.ts';
import { Controller } from '../../reconciler/controller.ts';
import { connect, serve } from '../service.ts';

export async function controller(settings: ControllerSettings): Promise<number> {
  const fabric = fabricSettings(settings);
  const permissions = [
    ...OBSERVE_PERMISSIONS,
    ...(settings.mode === 'enforce' ? ENFORCE_PERMISSIONS : []),
    ...(fabric ? FABRIC_PERMISSIONS : []),
  ];
  const { access, client, namespace, log } = await connect('controller', settings, permissions);

  const connectFabric =
    fabric &&
    ((guardChange: () => void) => {
      const { endpoint, tenant } = fabric;
      const tokens = new FsasTokens(endpoint, () => readFsasCredentials(client, namespace), log);
      return new FsasFabricManager({
        endpoint,
        tokens,
        tenant,
        changeTimeoutMs: settings.fabricCallTimeout,
        guardChange,
      });
    });
  const service = new Controller({ access, settings, namespace, log, connectFabric });
  return serve(
    service,
    expose(CONTROLLER_METRICS, () => service.fleetSnapshot()),
    settings,
    log,
  );
}

function fabricSettings({
  fabricProvider,
  fabricEndpoint,
  fabricTenant,
  fabricCaFile,
}: ControllerSettings) {
  if (!fabricProvider && !fabricEndpoint && !fabricTenant) return undefined;
  required('fabricProvider', fabricProvider);
  try {
    if (fabricCaFile) accessSync(fabricCaFile, constants.R_OK);
  } catch (error) {
    throw new UsageError(
      `fabricCaFile is ${JSON.stringify(fabricCaFile)}; allowed: a readable PEM file (${messageOf(error)})`,
    );
  }
  return {
    endpoint: new HttpsEndpoint(required('fabricEndpoint', fabricEndpoint), fabricCaFile),
    tenant: required('fabricTenant', fabricTenant),
  };
}
