// What RBAC cannot say: whose node an object is about, how much a rule selects, and whose a slice is.
import { agentLeaseName, LEASES } from '../resources/core.ts';
import { DEVICE_TAINT_RULES, RESOURCE_CLAIMS, RESOURCE_SLICES } from '../resources/dra.ts';
import { GPU_NODES } from '../resources/gpu-node.ts';
import { bareSchema, type ResourceKind } from '../resources/metadata.ts';
import { OFFER_PREFIX } from '../resources/pool-offer.ts';
import { AGENT_ACCOUNT, CONTROLLER_ACCOUNT, type Installation } from './rbac.ts';

const API_VERSION = 'admissionregistration.k8s.io/v1';
const TOKEN_NODE =
  "request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')";
const WRITES = ['CREATE', 'UPDATE'];

export const POLICY_NAMES = [
  'gpuwarden-agent-own-node',
  'gpuwarden-narrow-rules',
  'gpuwarden-own-offers',
] as const;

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
  operations?: string[];
  variables?: { name: string; expression: string }[];
  validations: [expression: string, message: string][];
}

/** Its validations become its match, which cannot use variables. */
type PlainPolicy = Omit<Policy, 'when' | 'variables'>;

export const userOf = (namespace: string, account: string) =>
  `system:serviceaccount:${namespace}:${account}`;

const onlyFor = ({ plural }: ResourceKind, test: string) =>
  `request.resource.resource != '${plural}' || (${test})`;

export function admissionPolicies({ namespace, agentNamespace }: Installation) {
  const ownNode: PlainPolicy = {
    user: userOf(agentNamespace, AGENT_ACCOUNT),
    kinds: [GPU_NODES, LEASES],
    validations: [
      [`${TOKEN_NODE} != ''`, "an agent's token has to name its node, as that of a pod does"],
      [
        onlyFor(GPU_NODES, `object.metadata.name == ${TOKEN_NODE}`),
        'an agent may write only the GpuNode of its own node',
      ],
      [
        onlyFor(GPU_NODES, "request.operation != 'CREATE' || !has(object.spec)"),
        "a GpuNode's spec is the controller's to write",
      ],
      [
        onlyFor(
          LEASES,
          `object.metadata.name == '${agentLeaseName('')}' + ${TOKEN_NODE} && ` +
            `object.?spec.?holderIdentity.orValue('') == ${TOKEN_NODE}`,
        ),
        'an agent may write only the Lease of its own node',
      ],
    ],
  };
  const narrowRules: PlainPolicy = {
    user: userOf(namespace, CONTROLLER_ACCOUNT),
    kinds: [DEVICE_TAINT_RULES],
    validations: ['driver', 'pool', 'device'].map((field) => [
      `object.spec.?deviceSelector.?${field}.orValue('') != ''`,
      `a rule of gpuwarden's has to name a ${field}`,
    ]),
  };
  // A slice in another pool would hide that pool's real GPUs, by a higher generation.
  const isOffer =
    `slice.metadata.name.startsWith('${OFFER_PREFIX}') && ` +
    "slice.spec.pool.name == slice.metadata.name && slice.spec.?nodeName.orValue('') == ''";
  const keepsAllocation = ['allocation', 'reservedFor']
    .map((field) => `object.?status.?${field} == oldObject.?status.?${field}`)
    .join(' && ');
  const ownOffers: Policy = {
    user: userOf(namespace, CONTROLLER_ACCOUNT),
    kinds: [RESOURCE_SLICES, RESOURCE_CLAIMS],
    operations: [...WRITES, 'DELETE'],
    validations: [
      [
        onlyFor(RESOURCE_SLICES, `[object, oldObject].all(slice, slice == null || ${isOffer})`),
        `the controller may write only ResourceSlices named ${OFFER_PREFIX}*, with a pool of the same name and no nodeName`,
      ],
      [
        onlyFor(RESOURCE_CLAIMS, `request.operation != 'UPDATE' || ${keepsAllocation}`),
        "the controller may change neither a claim's allocation nor its reservedFor",
      ],
    ],
  };
  return [
    ...manifestsOf(POLICY_NAMES[0], matchingOnlyRefusals(ownNode)),
    ...manifestsOf(POLICY_NAMES[1], matchingOnlyRefusals(narrowRules)),
    ...manifestsOf(POLICY_NAMES[2], ownOffers),
  ];
}

/**
 * For the writes that a taint waits for. The API server converts a request for CEL once to match it,
 * and three more times to validate it, which a good one is spared.
 */
function matchingOnlyRefusals(policy: PlainPolicy): Policy {
  const tests = policy.validations.map(([expression]) => `(${expression})`);
  return { ...policy, when: `!(${tests.join(' && ')})` };
}

export function manifestsOf(name: string, policy: Policy) {
  const { user, when, kinds, operations = WRITES, variables, validations } = policy;
  const isUser = `request.userInfo.username == '${user}'`;
  const resourceRules = kinds.map(({ group, plural }) => ({
    apiGroups: [group],
    apiVersions: ['*'],
    operations,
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
