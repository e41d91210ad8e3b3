// Whether gpuwarden's own parts are there and well.
import { LEADER_LEASE } from '../../adapters/kube/leader-election.ts';
import { listIfServed } from '../../adapters/kube/list-if-served.ts';
import { missingCrds, missingPermissions } from '../../adapters/kube/preflight.ts';
import { POLICY_BINDINGS, POLICY_NAMES, userOf } from '../../model/install/admission-policies.ts';
import {
  AGENT_ACCOUNT,
  CONTROLLER_ACCOUNT,
  controllerPermissions,
} from '../../model/install/rbac.ts';
import { AGENT_PERMISSIONS, POOL_PERMISSIONS } from '../../model/permissions.ts';
import { AGENT_POOLS } from '../../model/resources/agent-pool.ts';
import { AGENT_LEASE_LABEL, isLeaseLive, LEASES } from '../../model/resources/core.ts';
import { findCondition } from '../../model/resources/metadata.ts';
import { listSome } from '../../model/text.ts';
import { warnUnreadable } from '../warn-unreadable.ts';
import { findGpuNodes } from './cluster-checks.ts';
import { fail, ok, warn, type Diagnosis, type DoctorContext } from './diagnosis.ts';

const INSTALL = 'install or upgrade the chart';

export const grantFix = (namespace: string) =>
  `${INSTALL}, or run \`gpuwarden rbac --namespace ${namespace} | kubectl apply -f -\``;

export async function checkCrds({ client, settings }: DoctorContext): Promise<Diagnosis> {
  const problems = await missingCrds(client, controllerPermissions(settings.fabricSecret));
  if (problems.length === 0) return ok('all are installed, with every field of this release');
  const causes = problems.map((problem) => problem.split('; ')[0] ?? '');
  return fail(listSome(causes), `${INSTALL}, or run \`gpuwarden crds | kubectl apply -f -\``);
}

export async function checkPermissions({
  client,
  settings,
  namespace,
}: DoctorContext): Promise<Diagnosis> {
  const agentNamespace = settings.agentNamespace ?? namespace;
  const controller = userOf(namespace, CONTROLLER_ACCOUNT);
  const needs = [
    {
      user: controller,
      place: namespace,
      permissions: controllerPermissions(settings.fabricSecret),
    },
    { user: controller, place: agentNamespace, permissions: POOL_PERMISSIONS },
    {
      user: userOf(agentNamespace, AGENT_ACCOUNT),
      place: namespace,
      permissions: AGENT_PERMISSIONS,
    },
  ];
  const problems: string[] = [];
  for (const { user, place, permissions } of needs) {
    const missing = await missingPermissions(client, permissions, place, user);
    if (missing.length > 0) problems.push(`${user}: ${listSome(missing, 2)}`);
  }
  if (problems.length === 0) return ok('both service accounts have all that they need');
  return fail(problems.join('; '), grantFix(namespace));
}

export async function checkPolicies({ client }: DoctorContext): Promise<Diagnosis> {
  const bound = (await listIfServed(client, POLICY_BINDINGS)).map(({ metadata }) => metadata.name);
  const missing = POLICY_NAMES.filter((name) => !bound.includes(name));
  if (missing.length === 0)
    return ok(
      'each agent is confined to its node, each rule to one device, and the controller to its own offers',
    );
  return warn(
    `not in force: ${missing.join(', ')}`,
    "set the chart's admissionPolicies, or use `gpuwarden rbac --admission-policies`",
  );
}

export async function checkController({ client, namespace }: DoctorContext): Promise<Diagnosis> {
  const lease = await client.get(LEASES, { namespace, name: LEADER_LEASE });
  if (lease && isLeaseLive(lease)) return ok(`${lease.spec.holderIdentity} leads`);
  const fix = `${INSTALL}, and read \`kubectl -n ${namespace} logs deploy/gpuwarden-controller\``;
  if (lease) return fail('no controller holds the leader Lease', fix);
  return warn(`no controller has run in ${namespace}, unless it runs without --leader-elect`, fix);
}

export async function checkAgents(context: DoctorContext): Promise<Diagnosis> {
  const { client, namespace } = context;
  const leases = await client.list(LEASES, { namespace, labelSelector: AGENT_LEASE_LABEL });
  const reporting = new Set(leases.filter(isLeaseLive).map(({ spec }) => spec.holderIdentity));
  const { withSlices, withPlugin } = await findGpuNodes(context);
  const unwatched = [...new Set([...withSlices, ...withPlugin])].filter(
    (node) => !reporting.has(node),
  );
  const poolProblems = (await listIfServed(client, AGENT_POOLS, {}, warnUnreadable)).flatMap(
    ({ metadata, status }) => {
      const ready = findCondition(status, 'Ready');
      return ready?.status === 'True'
        ? []
        : `the pool ${metadata.name}: ${ready?.message ?? 'no controller has seen it'}`;
    },
  );
  const fix =
    "check that an AgentPool selects each GPU node, and read its DaemonSet's Events; the namespace has to admit privileged pods";
  if (unwatched.length > 0)
    return fail([`no agent reports on ${listSome(unwatched)}`, ...poolProblems].join('; '), fix);
  if (poolProblems.length > 0) return warn(poolProblems.join('; '), fix);
  if (reporting.size === 0) return warn('no agent reports', fix);
  return ok(`every GPU node has one, and ${reporting.size} report in all`);
}
