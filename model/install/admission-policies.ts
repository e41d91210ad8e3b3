// What RBAC cannot say: whose node an object is about, and how much a rule selects.
import { agentLeaseName, LEASES } from '../resources/core.ts';
import { DEVICE_TAINT_RULES } from '../resources/dra.ts';
import { GPU_NODES } from '../resources/gpu-node.ts';
import { bareSchema, type ResourceKind } from '../resources/metadata.ts';
import { AGENT_ACCOUNT, CONTROLLER_ACCOUNT, type Installation } from './rbac.ts';

const API_VERSION = 'admissionregistration.k8s.io/v1';
const NODE_CLAIM = 'authentication.kubernetes.io/node-name';

export const POLICY_NAMES = ['gpuwarden-agent-own-node', 'gpuwarden-narrow-rules'] as const;

export const POLICY_BINDINGS: ResourceKind = {
  kind: 'ValidatingAdmissionPolicyBinding',
  group: 'admissionregistration.k8s.io',
  versions: ['v1'],
  plural: 'validatingadmissionpolicybindings',
  schema: bareSchema,
};

interface Policy {
  user: string;
  /** It applies only while this expression holds. */
  when?: string;
  kinds: ResourceKind[];
  variables?: { name: string; expression: string }[];
  validations: [expression: string, message: string][];
}

export const userOf = (namespace: string, account: string) =>
  `system:serviceaccount:${namespace}:${account}`;

const onlyFor = ({ plural }: ResourceKind, test: string) =>
  `request.resource.resource != '${plural}' || (${test})`;

export function admissionPolicies({ namespace, agentNamespace }: Installation) {
  const ownNode: Policy = {
    user: userOf(agentNamespace, AGENT_ACCOUNT),
    kinds: [GPU_NODES, LEASES],
    variables: [
      { name: 'node', expression: `request.userInfo.?extra[?'${NODE_CLAIM}'][?0].orValue('')` },
    ],
    validations: [
      ["variables.node != ''", "an agent's token has to name its node, as that of a pod does"],
      [
        onlyFor(GPU_NODES, 'object.metadata.name == variables.node'),
        'an agent may write only the GpuNode of its own node',
      ],
      [
        onlyFor(GPU_NODES, "request.operation != 'CREATE' || !has(object.spec)"),
        "a GpuNode's spec is the controller's to write",
      ],
      [
        onlyFor(
          LEASES,
          `object.metadata.name == '${agentLeaseName('')}' + variables.node && ` +
            "object.?spec.?holderIdentity.orValue('') == variables.node",
        ),
        'an agent may write only the Lease of its own node',
      ],
    ],
  };
  const narrowRules: Policy = {
    user: userOf(namespace, CONTROLLER_ACCOUNT),
    kinds: [DEVICE_TAINT_RULES],
    validations: ['driver', 'pool', 'device'].map((field) => [
      `object.spec.?deviceSelector.?${field}.orValue('') != ''`,
      `a rule of gpuwarden's has to name a ${field}`,
    ]),
  };
  return [...manifestsOf(POLICY_NAMES[0], ownNode), ...manifestsOf(POLICY_NAMES[1], narrowRules)];
}

export function manifestsOf(name: string, { user, when, kinds, variables, validations }: Policy) {
  const isUser = `request.userInfo.username == '${user}'`;
  const resourceRules = kinds.map(({ group, plural }) => ({
    apiGroups: [group],
    apiVersions: ['*'],
    operations: ['CREATE', 'UPDATE'],
    resources: [plural, `${plural}/status`],
  }));
  const spec = {
    failurePolicy: 'Fail',
    matchConstraints: { resourceRules },
    matchConditions: [{ name: 'account', expression: when ? `${isUser} && ${when}` : isUser }],
    variables,
    validations: validations.map(([expression, message]) => ({
      expression,
      message,
      reason: 'Forbidden',
    })),
  };
  return [
    { apiVersion: API_VERSION, kind: 'ValidatingAdmissionPolicy', metadata: { name }, spec },
    {
      apiVersion: API_VERSION,
      kind: POLICY_BINDINGS.kind,
      metadata: { name },
      spec: { policyName: name, validationActions: ['Deny'] },
    },
  ];
}
