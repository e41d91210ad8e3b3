import PQueue from 'p-queue';
import type { KubeClient } from '../../adapters/kube/client.ts';
import { ownersOf } from '../../adapters/kube/owners.ts';
import type { ListedPod } from '../../exporter/status/verdict.ts';
import type { FleetState } from '../../model/fleet-state.ts';
import { hasFinished, PODS, type Pod } from '../../model/resources/core.ts';
import type { Owner } from '../../model/resources/incident.ts';
import { readPending, type LeaveOut } from './read-pending.ts';

/** Controllers name a pod after its owners, and cut a long name short. */
const COMPARED_LENGTH = 20;

/** The pods that may have this name, or an owner with it. */
export async function listPods(
  client: KubeClient,
  name: string,
  namespace: string | undefined,
  { state: { gpus }, leaveOut }: { state: FleetState; leaveOut: LeaveOut },
): Promise<ListedPod[]> {
  const start = name.slice(0, COMPARED_LENGTH);
  const gpuNodes = new Set(gpus.map(({ status }) => status?.node));
  const pods = (await client.list(PODS, { namespace }, () => undefined)).filter(({ metadata }) =>
    [metadata, ...(metadata.ownerReferences ?? [])].some((one) => one.name.includes(start)),
  );
  const waits = await readPending(client, pods, leaveOut);
  const queue = new PQueue({ concurrency: 8 });
  const chains = new Map<string | undefined, Promise<Owner[]>>();
  const listed = await Promise.all(
    pods.map(async (pod): Promise<ListedPod> => {
      const { name, namespace = '', creationTimestamp, ownerReferences } = pod.metadata;
      const key = ownerReferences?.map(({ uid }) => uid).join();
      const chain = chains.get(key) ?? queue.add(() => ownersOf(client, pod));
      chains.set(key, chain);
      const times = { createdAt: creationTimestamp, endedAt: endOf(pod) };
      const hasFailed = pod.status?.phase === 'Failed';
      const place = { node: pod.spec.nodeName, pending: waits.get(pod) };
      return { name, namespace, owners: await chain, ...place, ...times, hasFailed };
    }),
  );
  // A job's launcher often runs on a node without GPUs, and says nothing of them.
  const onGpuNodes = listed.filter(({ node }) => gpuNodes.has(node));
  const isLauncher = (pod: ListedPod) =>
    pod.name !== name &&
    !pod.pending?.obstacle &&
    !gpuNodes.has(pod.node) &&
    onGpuNodes.some(({ owners }) => owners.at(-1)?.uid === pod.owners.at(-1)?.uid);
  return listed.filter((pod) => !isLauncher(pod));
}

function endOf(pod: Pod): string | undefined {
  const { containerStatuses = [], conditions = [] } = pod.status ?? {};
  const ends = containerStatuses.flatMap(({ state }) => state?.terminated?.finishedAt ?? []);
  const notReadyAt = conditions.find(({ type }) => type === 'Ready')?.lastTransitionTime;
  return hasFinished(pod) ? (ends.sort().at(-1) ?? notReadyAt ?? undefined) : undefined;
}
