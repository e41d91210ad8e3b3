import {
  AGENT_PERMISSIONS,
  ENFORCE_PERMISSIONS,
  fabricPermissions,
  INCIDENT_CRD_PERMISSION,
  NODE_PERMISSIONS,
  OBSERVE_PERMISSIONS,
  offerPermissions,
  OPENSHIFT_PERMISSIONS,
  OWNER_KINDS,
  POOL_CRD_PERMISSION,
  POOL_PERMISSIONS,
  RECORD_PERMISSIONS,
  toRule,
  WITHDRAW_PERMISSIONS,
  type Permission,
} from '../permissions.ts';
import { customResourceDefinitions } from '../resources/crds.ts';

export const AGENT_ACCOUNT = 'gpuwarden-agent';
export const CONTROLLER_ACCOUNT = 'gpuwarden-controller';

const RBAC_GROUP = 'rbac.authorization.k8s.io';

/** The API server's metrics show its feature gates. Without this they are taken to be on. */
const READ_GATES = { nonResourceURLs: ['/metrics'], verbs: ['get'] };

const READ_OWNERS = Object.entries(OWNER_KINDS).map(([group, resources]) => ({
  apiGroups: [group],
  resources,
  verbs: ['get'],
}));

export interface Installation {
  namespace: string;
  agentNamespace: string;
  fabricSecret: string;
  /** The controller's account lacks the rights that only enforce mode needs. */
  isObserveOnly?: boolean;
  /** The DRA drivers for which GPUs can be attached on demand. */
  onDemandDrivers?: string[];
}

interface Named {
  name: string;
  namespace?: string;
}

export function controllerPermissions(fabricSecret: string, isObserveOnly = false): Permission[] {
  return [
    ...OBSERVE_PERMISSIONS,
    ...RECORD_PERMISSIONS,
    ...(isObserveOnly ? NODE_PERMISSIONS : ENFORCE_PERMISSIONS),
    ...fabricPermissions(fabricSecret),
  ];
}

/** Service accounts for the two roles, with what each may do. */
export function rbacManifests(installation: Installation) {
  const {
    namespace,
    agentNamespace,
    fabricSecret,
    isObserveOnly,
    onDemandDrivers = [],
  } = installation;
  const agent = { name: AGENT_ACCOUNT, namespace: agentNamespace };
  const controller = { name: CONTROLLER_ACCOUNT, namespace };
  const permissions = [
    ...controllerPermissions(fabricSecret, isObserveOnly),
    ...WITHDRAW_PERMISSIONS,
    ...(isObserveOnly ? [] : offerPermissions(onDemandDrivers)),
    ...OPENSHIFT_PERMISSIONS,
    POOL_CRD_PERMISSION,
    INCIDENT_CRD_PERMISSION,
  ];
  const poolRole = { name: 'gpuwarden-agent-pools', namespace: agentNamespace };
  return [
    ...accountManifests(agent, namespace, AGENT_PERMISSIONS),
    ...accountManifests(controller, namespace, permissions, [READ_GATES, ...READ_OWNERS]),
    ...grant(controller, poolRole, POOL_PERMISSIONS.map(toRule)),
    viewRole(),
  ];
}

/** Kubernetes adds this to `view`, and so to `edit` and `admin`. */
function viewRole() {
  const kinds = customResourceDefinitions().map(({ spec }) => spec);
  return {
    apiVersion: `${RBAC_GROUP}/v1`,
    kind: 'ClusterRole',
    metadata: { name: 'gpuwarden-view', labels: { [`${RBAC_GROUP}/aggregate-to-view`]: 'true' } },
    rules: [...new Set(kinds.map(({ group }) => group))].map((apiGroup) => ({
      apiGroups: [apiGroup],
      resources: kinds.filter(({ group }) => group === apiGroup).map(({ names }) => names.plural),
      verbs: ['get', 'list', 'watch'],
    })),
  };
}

function accountManifests(
  account: Named,
  namespace: string,
  permissions: Permission[],
  otherRules: object[] = [],
) {
  const { name } = account;
  const clusterRules = permissions.filter(({ local }) => !local).map(toRule);
  const localRules = permissions.filter(({ local }) => local).map(toRule);
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: account },
    ...grant(account, { name }, [...clusterRules, ...otherRules]),
    ...grant(account, { name, namespace }, localRules),
  ];
}

function grant(account: Named, metadata: Named, rules: object[]) {
  const kind = metadata.namespace ? 'Role' : 'ClusterRole';
  return [
    { apiVersion: `${RBAC_GROUP}/v1`, kind, metadata, rules },
    {
      apiVersion: `${RBAC_GROUP}/v1`,
      kind: `${kind}Binding`,
      metadata,
      roleRef: { apiGroup: RBAC_GROUP, kind, name: metadata.name },
      subjects: [{ kind: 'ServiceAccount', ...account }],
    },
  ];
}
