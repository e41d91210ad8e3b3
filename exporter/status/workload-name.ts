// What a name can mean, if it is that of a pod or of a pod's owner.
import type { Owner } from '../../model/resources/incident.ts';

export interface WorkloadName {
  namespace?: string;
  /** In lower case. Absent if any kind will do. */
  kind?: string;
  name: string;
}

export interface OwnedPod {
  namespace: string;
  name: string;
  owners?: Owner[];
}

/** kubectl's short names. */
const SHORT_KINDS: Record<string, string> = {
  ...{ po: 'pod', deploy: 'deployment', rs: 'replicaset', sts: 'statefulset' },
  ...{ ds: 'daemonset', cj: 'cronjob', lws: 'leaderworkerset' },
};

function kindOf(word: string): string {
  const [kind = ''] = word.toLowerCase().split('.');
  return Object.hasOwn(SHORT_KINDS, kind) ? (SHORT_KINDS[kind] ?? kind) : kind;
}

/** `NAME`, `KIND/NAME`, `NAMESPACE/NAME`, `NAMESPACE/KIND/NAME` or `pod/NAMESPACE/NAME`. */
export function workloadNames(text: string, namespace: string | undefined): WorkloadName[] {
  const [name = '', second, first, ...rest] = text
    .replace(/^workload\//, '')
    .split('/')
    .reverse();
  if (!name || rest.length > 0) return [];
  const names: WorkloadName[] = [];
  if (!second) names.push({ namespace, name });
  else if (!first)
    names.push({ namespace, kind: kindOf(second), name }, { namespace: second, name });
  else
    names.push(
      { namespace: first, kind: kindOf(second), name },
      { namespace: second, kind: kindOf(first), name },
    );
  return names.filter((one) => !namespace || one.namespace === namespace);
}

/** The pod itself as `NAMESPACE/NAME`, or its owner as `NAMESPACE/KIND/NAME`, if a name means it. */
export function subjectsOf(pod: OwnedPod, names: WorkloadName[]): string[] {
  const isMeant = (kind: string, name: string) =>
    names.some(
      (wanted) =>
        wanted.name === name &&
        (wanted.namespace ?? pod.namespace) === pod.namespace &&
        [undefined, kind, `${kind}s`, `${kind}es`].includes(wanted.kind),
    );
  // A Deployment and its ReplicaSet never share a name, but a Job and its wrapper can.
  const owner = pod.owners?.findLast(({ kind, name }) => isMeant(kind.toLowerCase(), name));
  if (isMeant('pod', pod.name)) return [`${pod.namespace}/${pod.name}`];
  return owner ? [`${pod.namespace}/${owner.kind.toLowerCase()}/${owner.name}`] : [];
}
