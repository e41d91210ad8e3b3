import { messageOf, UsageError } from '../../model/errors.ts';
import { toRule, type Permission } from '../../model/permissions.ts';
import { LEASES } from '../../model/resources/core.ts';
import type { ResourceKind } from '../../model/resources/metadata.ts';
import { BARE_METAL_HOSTS, OPENSHIFT_MACHINES } from '../../model/resources/openshift.ts';
import { objectPath, type KubeClient } from './client.ts';
import { findOutdatedCrds } from './crd-check.ts';
import { hasStatus, NotServedError } from './errors.ts';

/** No role can be bound here, so only rules for the whole cluster are listed for it. */
const NO_NAMESPACE = '-';

type Rule = Partial<ReturnType<typeof toRule>>;

/** Stops the start with everything that the cluster lacks, and how to add it. */
export async function requireAccess(
  client: KubeClient,
  permissions: Permission[],
  namespace: string,
  agentNamespace?: string,
): Promise<void> {
  const place = agentNamespace ?? namespace;
  const flags = `--namespace ${namespace}${agentNamespace ? ` --agent-namespace ${agentNamespace}` : ''}`;
  const fix = `to grant them, run \`gpuwarden rbac ${flags} | kubectl apply -f -\` and use its service account`;
  let problems: string[];
  try {
    const crds = await missingCrds(client, permissions);
    const rights = await missingPermissions(client, permissions, place);
    if (rights.length > 0) rights.push(fix);
    problems = [...crds, ...rights, ...(await missingNamespace(client, place))];
  } catch (error) {
    problems = [messageOf(error)];
  }
  if (problems.length > 0) throw new UsageError(problems.join('\n'));
}

// An agent may not read Namespaces, but both roles may try out a Lease in theirs.
async function missingNamespace(client: KubeClient, namespace: string): Promise<string[]> {
  try {
    await client.transport.json({
      method: 'POST',
      path: objectPath(LEASES, 'v1', { namespace }),
      query: { dryRun: 'All' },
      body: { metadata: { generateName: 'gpuwarden-' } },
    });
  } catch (error) {
    if (!hasStatus(error, 404)) return [];
    return [
      `namespace is "${namespace}", which does not exist; run \`kubectl create namespace ${namespace}\``,
    ];
  }
  return [];
}

export async function missingCrds(
  client: KubeClient,
  permissions: Permission[],
): Promise<string[]> {
  const resources = new Set(permissions.map(({ resource }) => resource));
  const problems: string[] = [];
  const installed: ResourceKind[] = [];
  for (const resource of resources) {
    if (['', 'apps', 'batch'].includes(resource.group) || resource.group.endsWith('.k8s.io'))
      continue;
    // Only a node that names a Machine needs these.
    if ([OPENSHIFT_MACHINES, BARE_METAL_HOSTS].includes(resource)) continue;
    try {
      await client.discover(resource);
      installed.push(resource);
    } catch (error) {
      if (!(error instanceof NotServedError)) throw error;
      problems.push(error.message);
    }
  }
  return [...problems, ...(await findOutdatedCrds(client, installed))];
}

/** Those that the caller lacks, or the given user. */
export async function missingPermissions(
  client: KubeClient,
  permissions: Permission[],
  namespace: string,
  user?: string,
): Promise<string[]> {
  const missing: string[] = [];
  const clusterRules = user ? [] : await rulesIn(client, NO_NAMESPACE);
  const localRules = user ? [] : await rulesIn(client, namespace);
  for (const permission of permissions) {
    const { resource, verbs, subresource, name, local } = permission;
    if ((local ? localRules : clusterRules).some((rule) => grants(rule, permission))) continue;
    const { group, plural } = resource;
    const attributes = {
      group,
      resource: plural,
      subresource,
      name,
      namespace: local ? namespace : undefined,
    };
    const denied: string[] = [];
    for (const verb of verbs) {
      if (!(await isAllowed(client, { ...attributes, verb }, user))) denied.push(verb);
    }
    if (denied.length === 0) continue;
    const what = plural + (group ? `.${group}` : '') + (subresource ? `/${subresource}` : '');
    const where = local ? ` in namespace ${namespace}` : '';
    missing.push(`missing permission to ${denied.join(', ')} ${what}${where}`);
  }
  return missing;
}

/** The account's rules. They settle most permissions in one call; the rest are asked for one by one. */
async function rulesIn(client: KubeClient, namespace: string): Promise<Rule[]> {
  const review = (await client.transport
    .json({
      method: 'POST',
      path: '/apis/authorization.k8s.io/v1/selfsubjectrulesreviews',
      body: { spec: { namespace } },
    })
    .catch(() => undefined)) as { status: { resourceRules: Rule[] | null } } | undefined;
  return review?.status.resourceRules ?? [];
}

function grants(rule: Rule, permission: Permission): boolean {
  const wanted = toRule(permission);
  const covers = (granted: string[] = [], needed: string[]) =>
    needed.every((item) => granted.includes(item));
  return (
    covers(rule.apiGroups, wanted.apiGroups) &&
    covers(rule.resources, wanted.resources) &&
    covers(rule.verbs, wanted.verbs) &&
    (!rule.resourceNames?.length || covers(rule.resourceNames, wanted.resourceNames ?? ['']))
  );
}

async function isAllowed(
  client: KubeClient,
  resourceAttributes: object,
  user?: string,
): Promise<boolean> {
  const review = (await client.transport.json({
    method: 'POST',
    path: `/apis/authorization.k8s.io/v1/${user ? '' : 'self'}subjectaccessreviews`,
    body: { spec: { resourceAttributes, user } },
  })) as { status: { allowed: boolean } };
  return review.status.allowed;
}
