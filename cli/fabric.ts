import { accessSync, constants } from 'node:fs';
import type { Logger } from 'pino';
import { readCredentials, type CredentialReader } from '../adapters/fabric/credentials.ts';
import { Endpoint } from '../adapters/fabric/endpoint.ts';
import type { Fabric } from '../adapters/fabric/fabric.ts';
import { FsasApi } from '../adapters/fabric/fsas/api.ts';
import { FsasClusterManager } from '../adapters/fabric/fsas/cluster-manager.ts';
import { FsasFabricManager } from '../adapters/fabric/fsas/fabric-manager.ts';
import { machineInCluster, machineOnRke2 } from '../adapters/fabric/fsas/machine-ids.ts';
import { NecCdim } from '../adapters/fabric/nec/cdim.ts';
import { RedfishComposition } from '../adapters/fabric/redfish/composition.ts';
import { RedfishSession } from '../adapters/fabric/redfish/session.ts';
import type { KubeClient } from '../adapters/kube/client.ts';
import { messageOf, UsageError } from '../model/errors.ts';
import { fabricPermissions, OPENSHIFT_PERMISSIONS, type Permission } from '../model/permissions.ts';
import type { ControllerSettings } from '../model/settings/definitions.ts';
import { required } from '../model/settings/resolve.ts';
import type { FabricTraffic } from '../model/totals.ts';

export interface FabricDependencies {
  client: KubeClient;
  namespace: string;
  log: Logger;
  /** Runs just before each change, and stops it by throwing. */
  guardChange: () => void;
  traffic: FabricTraffic;
}

interface Parts {
  client: KubeClient;
  log: Logger;
  credentials: CredentialReader;
  endpoint: (origin: string) => Endpoint;
}

type Builder = (parts: Parts) => Fabric;

export interface FabricSetUp {
  permissions: Permission[];
  connect: (dependencies: FabricDependencies) => Fabric;
}

/** Checks the fabric's settings, before anything is connected to. Nothing without a fabric. */
export function fabricSetUp(settings: ControllerSettings): FabricSetUp | undefined {
  const { fabricProvider, fabricEndpoint, fabricTenant, fabricCaFile: caFile } = settings;
  if (!fabricProvider && !fabricEndpoint && !fabricTenant && !settings.necHost) {
    if (settings.onDemand.length === 0) return undefined;
    throw new UsageError('onDemand needs a fabric; set fabricProvider, or leave onDemand out');
  }
  const provider = required('fabricProvider', fabricProvider);
  requireReadable(caFile);
  const build = { FTI_CDI: fsas, NEC: nec, REDFISH: redfish, SUNFISH: sunfish }[provider](settings);
  const mayBeOnOpenShift = provider === 'FTI_CDI' && settings.fabricCluster;
  return {
    permissions: [
      ...fabricPermissions(settings.fabricSecret),
      ...(mayBeOnOpenShift ? OPENSHIFT_PERMISSIONS : []),
    ],
    connect: ({ client, namespace, log, guardChange, traffic }) =>
      build({
        client,
        log,
        credentials: (keys) =>
          readCredentials(client, { namespace, name: settings.fabricSecret }, keys),
        endpoint: (origin) =>
          new Endpoint(origin, {
            caFile,
            guardChange,
            traffic,
            changeTimeoutMs: settings.fabricCallTimeout,
          }),
      }),
  };
}

function fsas({
  fabricApi,
  fabricEndpoint,
  fabricTenant,
  fabricCluster,
}: ControllerSettings): Builder {
  const origin = required('fabricEndpoint', fabricEndpoint);
  const tenant = required('fabricTenant', fabricTenant);
  const cluster = fabricApi === 'CM' ? required('fabricCluster', fabricCluster) : undefined;
  return ({ client, log, credentials, endpoint }) => {
    const api = new FsasApi(endpoint(origin), credentials, log);
    const machineOf: Fabric['machineOf'] = (node) =>
      fabricCluster ? machineInCluster(client, node) : machineOnRke2(node);
    const options = { api, tenant, machineOf };
    return cluster ? new FsasClusterManager(options, cluster) : new FsasFabricManager(options);
  };
}

function nec({ necHost, necConfigurationPort, necLayoutPort }: ControllerSettings): Builder {
  const host = `http://${required('necHost', necHost)}`;
  const configuration = `${host}:${required('necConfigurationPort', necConfigurationPort)}`;
  const layout = `${host}:${required('necLayoutPort', necLayoutPort)}`;
  return ({ endpoint }) => new NecCdim(endpoint(configuration), endpoint(layout));
}

function redfish({ fabricEndpoint }: ControllerSettings): Builder {
  const origin = required('fabricEndpoint', fabricEndpoint);
  return ({ log, credentials, endpoint }) =>
    new RedfishComposition(new RedfishSession(endpoint(origin), credentials, log), log);
}

function sunfish({ sunfishEndpoint }: ControllerSettings): Builder {
  return ({ log, endpoint }) =>
    new RedfishComposition(new RedfishSession(endpoint(sunfishEndpoint), undefined, log), log);
}

function requireReadable(caFile: string | undefined): void {
  try {
    if (caFile) accessSync(caFile, constants.R_OK);
  } catch (error) {
    throw new UsageError(
      `fabricCaFile is ${JSON.stringify(caFile)}; allowed: a readable PEM file (${messageOf(error)})`,
    );
  }
}
