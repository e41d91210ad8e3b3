import { ON_DEMAND_SETTINGS } from './on-demand-settings.ts';
import {
  duration,
  endpoint,
  hostName,
  nodeSelector,
  objectName,
  oneOf,
  text,
  wholeNumber,
} from './value-types.ts';

export const FABRIC_SETTINGS = {
  fabricProvider: {
    type: oneOf('FTI_CDI', 'NEC', 'REDFISH', 'SUNFISH'),
    alias: 'CDI_PROVIDER_TYPE',
    help: 'The kind of fabric; without one, nothing is attached or detached',
  },
  fabricApi: {
    type: oneOf('FM', 'CM'),
    fallback: 'FM',
    alias: 'FTI_CDI_API_TYPE',
    help: 'Which Fsas API to use',
  },
  fabricEndpoint: {
    type: endpoint('https'),
    alias: 'FTI_CDI_ENDPOINT',
    help: 'The Fsas manager and its token service, or the Redfish service',
  },
  fabricTenant: {
    type: text('uuid'),
    alias: 'FTI_CDI_TENANT_ID',
    help: 'The tenant that owns the machines',
  },
  fabricCluster: {
    type: text('uuid'),
    alias: 'FTI_CDI_CLUSTER_ID',
    help: 'The Fsas cluster, which CM needs. With one, a node that has an OpenShift Machine is mapped by it',
  },
  necHost: { type: hostName, alias: 'NEC_CDIM_IP', help: "The host of NEC's CDIM" },
  necLayoutPort: {
    type: wholeNumber(1, 65535),
    alias: 'LAYOUT_APPLY_PORT',
    help: "The port of CDIM's layout-apply service",
  },
  necConfigurationPort: {
    type: wholeNumber(1, 65535),
    alias: 'CONFIGURATION_MANAGER_PORT',
    help: "The port of CDIM's configuration manager",
  },
  sunfishEndpoint: {
    type: endpoint('http', 'https'),
    fallback: 'composition-service.cro-system.svc.cluster.local:5060',
    alias: 'SUNFISH_ENDPOINT',
    help: 'A Redfish composition service that needs no login',
  },
  fabricSecret: {
    type: objectName,
    fallback: 'credentials',
    help: "The Secret with the fabric's login, which is read anew for each login",
  },
  fabricCaFile: {
    type: text('path'),
    alias: 'SSL_CERT_FILE',
    help: "CA bundle for the fabric manager's certificate",
  },
  fabricProbeInterval: {
    type: duration('50ms'),
    fallback: '10s',
    help: 'Time between checks that the fabric manager answers',
  },
  fabricPollInterval: {
    type: duration('50ms'),
    fallback: '30s',
    help: "Time between readings of each machine's GPUs on the fabric",
  },
  fabricCallTimeout: {
    type: duration('1s'),
    fallback: '3m',
    help: 'How long an attach or detach call may take',
  },
  swapping: {
    type: nodeSelector,
    fallback: 'all',
    help: 'Nodes on which a failed fabric GPU is swapped for one from the pool',
  },
  swapQuarantine: {
    type: duration('0', '30d'),
    fallback: '24h',
    help: 'How long a GPU that was replaced after a loss or a failed reset counts as bad',
  },
  arrivalTimeout: {
    type: duration('100ms'),
    fallback: '10m',
    help: 'How long an attached GPU may take to show on its host before it is swapped, and a DRA plugin to update its slice before that is an error',
  },
  nodeGoneGrace: {
    type: duration(),
    fallback: '1m',
    help: 'How long a deleted Node has to register again before its GPUs are detached',
  },
  orphans: {
    type: oneOf('report', 'detach'),
    fallback: 'report',
    help: "What to do with a GPU on a node's machine that no ComposableResource records",
  },
  orphanGrace: {
    type: duration(),
    fallback: '10m',
    help: 'How long a GPU has to be an orphan before it is detached',
  },
  ...ON_DEMAND_SETTINGS,
};
