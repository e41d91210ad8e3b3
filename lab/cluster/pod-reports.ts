// What a kubelet tells the API server about a pod.
import { objectPath, type KubeClient } from '../../adapters/kube/client.ts';
import { EVENTS, PODS } from '../../model/resources/core.ts';
import { isoTime } from '../../model/time.ts';
import type { LabPod } from './lab-pod.ts';

export function reportRunning(client: KubeClient, pod: LabPod): Promise<void> {
  return report(client, pod, 'Running', { running: { startedAt: isoTime(Date.now()) } });
}

export function reportEnded(client: KubeClient, pod: LabPod, exitCode: number): Promise<void> {
  return report(client, pod, exitCode === 0 ? 'Succeeded' : 'Failed', { terminated: { exitCode } });
}

export function reportUnpullable(client: KubeClient, pod: LabPod): Promise<void> {
  const message = `Back-off pulling image "${pod.spec.containers[0]?.image}"`;
  return report(client, pod, 'Pending', { waiting: { reason: 'ImagePullBackOff', message } });
}

async function report(client: KubeClient, pod: LabPod, phase: string, state: object) {
  const { name, namespace, uid } = pod.metadata;
  const ready = phase === 'Running';
  const status = {
    phase,
    conditions: [
      { type: 'Ready', status: ready ? 'True' : 'False' },
      { type: 'PodReadyToStartContainers', status: 'True' },
    ],
    containerStatuses: pod.spec.containers.map(({ name, image }) => ({
      name,
      image,
      ready,
      state,
    })),
  };
  await client.transport.json({
    method: 'PATCH',
    path: objectPath(PODS, 'v1', { name, namespace, subresource: 'status' }),
    contentType: 'application/strategic-merge-patch+json',
    body: { metadata: { uid }, status },
  });
}

export interface Repeats {
  message: string;
  firstTimestamp: string;
  count: number;
}

/** Repeats of one message count up in one Event. */
export async function reportUnprepared(
  client: KubeClient,
  { metadata: { name, namespace, uid }, spec }: LabPod,
  repeats: Repeats,
): Promise<void> {
  await client.apply(EVENTS, {
    metadata: { name: `${name}.${Date.parse(repeats.firstTimestamp).toString(16)}`, namespace },
    involvedObject: { apiVersion: 'v1', kind: 'Pod', name, namespace, uid },
    type: 'Warning',
    reason: 'FailedPrepareDynamicResources',
    source: { component: 'kubelet', host: spec.nodeName },
    lastTimestamp: isoTime(Date.now()),
    ...repeats,
  });
}
