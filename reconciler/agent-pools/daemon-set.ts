import { apiVersionOf } from '../../adapters/kube/client.ts';
import { UsageError } from '../../model/errors.ts';
import { AGENT_ACCOUNT } from '../../model/install/rbac.ts';
import { SELECTOR_RULE, type Requirement } from '../../model/node-selector.ts';
import {
  AGENT_POOLS,
  namesOneValue,
  POOL_LABEL,
  requirementsOf,
  type AgentPool,
} from '../../model/resources/agent-pool.ts';
import { FIXED_IN_PODS } from '../../model/settings/fixed-in-pods.ts';
import { MANAGED_BY_LABEL, MANAGER } from '../../model/resources/metadata.ts';
import { AGENT_SETTINGS, type ControllerSettings } from '../../model/settings/definitions.ts';
import { resolveSettings } from '../../model/settings/resolve.ts';
import { plainLine } from '../../model/text.ts';
import { VERSION } from '../../model/version.ts';
import { upgradedImage } from './image.ts';

const SETTINGS_ANNOTATION = 'gpuwarden.dev/settings';
const AGENT_LABELS = {
  'app.kubernetes.io/name': 'gpuwarden',
  'app.kubernetes.io/component': 'agent',
};
const DEFAULT_RESOURCES = {
  requests: { cpu: '20m', memory: '128Mi' },
  limits: { memory: '512Mi' },
};
const PORTS = { metrics: 8080, probes: 8081 };

export interface Surroundings {
  settings: Pick<ControllerSettings, 'agentImage' | 'agentNamespace' | 'mode'>;
  namespace: string;
}

export const daemonSetName = ({ metadata }: AgentPool) => `${AGENT_ACCOUNT}-${metadata.name}`;

/** Throws a UsageError for a pool whose agents could not start. */
export function desiredDaemonSet(pool: AgentPool, surroundings: Surroundings) {
  const { name, uid } = pool.metadata;
  const { settings, namespace } = surroundings;
  const labels = { ...AGENT_LABELS, [POOL_LABEL]: name };
  // The settings travel in the pod itself, so that a change rolls out like any other.
  const annotations: Record<string, string> = {
    [SETTINGS_ANNOTATION]: settingsFile(pool, surroundings),
  };
  const owner = { apiVersion: apiVersionOf(AGENT_POOLS), kind: AGENT_POOLS.kind, name, uid };
  return {
    metadata: {
      name: daemonSetName(pool),
      namespace: settings.agentNamespace ?? namespace,
      labels: { ...labels, [MANAGED_BY_LABEL]: MANAGER },
      ownerReferences: [{ ...owner, controller: true }],
    },
    spec: {
      selector: { matchLabels: { [POOL_LABEL]: name } },
      updateStrategy: {
        type: 'RollingUpdate',
        rollingUpdate: { maxUnavailable: (pool.spec?.maxUnavailable as unknown) ?? '10%' },
      },
      template: { metadata: { labels, annotations }, spec: podSpec(pool, surroundings) },
    },
  };
}

function settingsFile({ spec }: AgentPool, { settings }: Surroundings): string {
  const values = { mode: settings.mode, ...(spec?.settings as object | undefined) };
  const fixed = FIXED_IN_PODS.filter((key) => key in values);
  if (fixed.length > 0) throw new UsageError(`spec.settings may not set ${fixed.join(', ')}`);
  resolveSettings(AGENT_SETTINGS, { file: { path: 'spec.settings', values } });
  return JSON.stringify(values);
}

/** Plain labels go into the pod's nodeSelector, and the rest into its affinity. */
function placement(pool: AgentPool) {
  const requirements = requirementsOf(pool);
  if (!requirements) {
    const given = plainLine(JSON.stringify(pool.spec?.nodeSelector));
    throw new UsageError(`spec.nodeSelector is ${given}; allowed: ${SELECTOR_RULE}`);
  }
  const labels = new Map<string, string | undefined>();
  const matchExpressions: Requirement[] = [];
  for (const requirement of requirements) {
    const { key, values } = requirement;
    if (namesOneValue(requirement) && !labels.has(key)) labels.set(key, values?.[0]);
    else matchExpressions.push(requirement);
  }
  const required = { nodeSelectorTerms: [{ matchExpressions }] };
  return {
    nodeSelector: Object.fromEntries(labels),
    nodeAffinity:
      matchExpressions.length > 0
        ? { requiredDuringSchedulingIgnoredDuringExecution: required }
        : undefined,
  };
}

function podSpec(pool: AgentPool, surroundings: Surroundings) {
  const { tolerations, imagePullSecrets, priorityClassName, hostPath = '/' } = pool.spec ?? {};
  const fieldRef = { fieldPath: `metadata.annotations['${SETTINGS_ANNOTATION}']` };
  const { nodeSelector, nodeAffinity } = placement(pool);
  // Where pools overlap, two agents would both carry out each order.
  const oneAgent = {
    labelSelector: { matchLabels: AGENT_LABELS },
    topologyKey: 'kubernetes.io/hostname',
  };
  return {
    serviceAccountName: AGENT_ACCOUNT,
    automountServiceAccountToken: true,
    enableServiceLinks: false,
    hostPID: true,
    nodeSelector,
    tolerations: tolerations ?? [{ operator: 'Exists' }],
    affinity: {
      nodeAffinity,
      podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [oneAgent] },
    },
    imagePullSecrets,
    priorityClassName,
    containers: [container(pool, surroundings)],
    volumes: [
      { name: 'host', hostPath: { path: hostPath, type: 'Directory' } },
      { name: 'settings', downwardAPI: { items: [{ path: 'settings.yaml', fieldRef }] } },
    ],
  };
}

function container({ spec }: AgentPool, { settings, namespace }: Surroundings) {
  const image = spec?.image ? upgradedImage(spec.image, VERSION) : settings.agentImage;
  if (!image) throw new UsageError('give spec.image, or start the controller with --agent-image');
  const probe = (path: string) => ({ httpGet: { path, port: 'probes' }, timeoutSeconds: 5 });
  return {
    name: 'agent',
    image,
    imagePullPolicy: spec?.imagePullPolicy,
    args: ['agent'],
    env: [
      { name: 'GPUWARDEN_NODE', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } },
      { name: 'GPUWARDEN_NAMESPACE', value: namespace },
      { name: 'GPUWARDEN_HOST_ROOT', value: '/host' },
      { name: 'GPUWARDEN_CONFIG', value: '/etc/gpuwarden/settings.yaml' },
    ],
    ports: Object.entries(PORTS).map(([name, containerPort]) => ({ name, containerPort })),
    readinessProbe: { ...probe('/readyz'), periodSeconds: 5 },
    livenessProbe: { ...probe('/healthz'), periodSeconds: 20, failureThreshold: 6 },
    resources: spec?.resources ?? DEFAULT_RESOURCES,
    securityContext: { privileged: true, runAsUser: 0, readOnlyRootFilesystem: true },
    volumeMounts: [
      // A containerised driver mounts its root after the agent has started.
      { name: 'host', mountPath: '/host', mountPropagation: 'HostToContainer' },
      { name: 'settings', mountPath: '/etc/gpuwarden', readOnly: true },
    ],
  };
}
