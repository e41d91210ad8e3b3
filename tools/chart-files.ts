// The parts of the Helm chart that come from the code. Its templates fill in the __NAMES__.
import { ON_DEMAND_DRIVERS } from '../cli/vendor-profiles.ts';
import { basename } from 'node:path';
import { stringify } from 'yaml';
import * as z from 'zod';
import { DASHBOARD_FILES } from '../dashboards/generated-files.ts';
import { alertRulesFile } from '../dashboards/rules-file.ts';
import { admissionPolicies } from '../model/install/admission-policies.ts';
import { manifestText } from '../model/install/manifest-text.ts';
import { rbacManifests } from '../model/install/rbac.ts';
import { SELECTOR_JSON_SCHEMA } from '../model/node-selector.ts';
import { AGENT_POOLS, agentPoolSpecSchema } from '../model/resources/agent-pool.ts';
import { customResourceDefinitions } from '../model/resources/crds.ts';
import { crdName } from '../model/resources/metadata.ts';
import { AGENT_SETTINGS, ALL_SETTINGS } from '../model/settings/definitions.ts';
import { FIXED_IN_PODS } from '../model/settings/fixed-in-pods.ts';
import { VERSION } from '../model/version.ts';
import { limitsOf, settingSchemas, settingsMap } from './settings-schema.ts';

const PLACEHOLDERS = {
  namespace: '__NAMESPACE__',
  agentNamespace: '__AGENT_NAMESPACE__',
  fabricSecret: '__FABRIC_SECRET__',
  onDemandDrivers: ON_DEMAND_DRIVERS,
};

// Deleting a CRD deletes its objects, and with them every hold and the record of each attached GPU.
const KEEP = {
  'helm.sh/resource-policy': 'keep',
  'argocd.argoproj.io/sync-options': 'Delete=false,Prune=false',
};

/** The chart sets these from values of their own. */
const NOT_IN_SETTINGS = [
  ...FIXED_IN_PODS,
  'mode',
  'leaderElect',
  'agentImage',
  'agentNamespace',
  'fabricSecret',
];

const settable = (definitions: object) =>
  Object.keys(definitions).filter((key) => !NOT_IN_SETTINGS.includes(key));

const map = z.looseObject({});
const labels = z.record(z.string(), z.string());
const objectName = z.string().regex(/^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$/);

const valuesSchema = z.strictObject({
  // Helm adds this when the chart is a dependency.
  global: map.optional(),
  image: z.strictObject({
    repository: z.string().min(1),
    tag: z.string(),
    digest: z.string().regex(/^(sha256:[0-9a-f]{64})?$/),
    pullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']),
    pullSecrets: z.array(z.strictObject({ name: z.string() })),
  }),
  mode: z.enum(['enforce', 'observe']),
  settings: settingsMap(settable(ALL_SETTINGS)),
  controller: z.strictObject({
    replicas: z.int().min(0).max(9),
    resources: map,
    nodeSelector: labels,
    tolerations: z.array(map),
    priorityClassName: objectName,
  }),
  agents: z.strictObject({
    namespace: objectName,
    defaultPool: z.boolean(),
    pool: agentPoolSpecSchema.extend({
      nodeSelector: z.any().meta(SELECTOR_JSON_SCHEMA).optional(),
      settings: settingsMap(
        Object.keys(ALL_SETTINGS).filter((key) => !FIXED_IN_PODS.includes(key)),
      ).optional(),
    }),
  }),
  fabric: z.strictObject({ secret: objectName.min(1), caSecret: objectName }),
  admissionPolicies: z.boolean(),
  openshift: z.boolean(),
  networkPolicy: z.strictObject({ enabled: z.boolean(), from: z.array(map) }),
  monitoring: z.strictObject({
    podMonitors: z.boolean(),
    rules: z.boolean(),
    dashboards: z.boolean(),
    labels,
    statusUrl: z.string().regex(/^https?:\/\/[^\s{}?#]+$/),
  }),
});

const chart = {
  apiVersion: 'v2',
  name: 'gpuwarden',
  description: 'GPU health exporter, checker and attach/detach reconciler',
  version: VERSION,
  appVersion: VERSION,
  // The first with ValidatingAdmissionPolicy and a node's name in its pods' tokens.
  kubeVersion: '>=1.30.0-0',
};

const keptCrds = customResourceDefinitions().map((crd) => ({
  ...crd,
  metadata: { ...crd.metadata, annotations: KEEP },
}));
const isOfPools = ({ metadata }: { metadata: { name: string } }) =>
  metadata.name === crdName(AGENT_POOLS);
const dashboards = Object.entries(DASHBOARD_FILES)
  .filter(([path]) => path.endsWith('.json'))
  .map(([path, text]) => [basename(path, '.json'), JSON.parse(text) as unknown]);
const json = (value: unknown, indent = 2) => `${JSON.stringify(value, null, indent)}\n`;

const definitions = settingSchemas(ALL_SETTINGS);

const FILES = {
  'Chart.yaml': stringify(chart),
  'values.schema.json': json({
    ...z.toJSONSchema(valuesSchema, { target: 'draft-7' }),
    definitions,
  }),
  // Helm can create the default pool only if its CRD is here, where Helm never upgrades it. The controller does.
  'crds/agentpools.yaml': manifestText(keptCrds.filter(isOfPools)),
  'generated/crds.yaml': manifestText(keptCrds.filter((crd) => !isOfPools(crd))),
  'generated/rbac.yaml': manifestText(rbacManifests(PLACEHOLDERS)),
  'generated/admission-policies.yaml': manifestText(admissionPolicies(PLACEHOLDERS)),
  'generated/alerts.yaml': alertRulesFile({ statusUrl: '__STATUS_URL__' }),
  'generated/agent-settings.json': json(settable(AGENT_SETTINGS)),
  'generated/settings-limits.json': json(limitsOf({ properties: definitions })),
  'generated/dashboards.json': json(Object.fromEntries(dashboards), 0),
};

export const CHART_FILES = Object.fromEntries(
  Object.entries(FILES).map(([path, text]) => [`charts/gpuwarden/${path}`, text]),
);
