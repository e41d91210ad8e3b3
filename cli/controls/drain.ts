import type { KubeClient } from '../../adapters/kube/client.ts';
import { ownUser } from '../../adapters/kube/own-user.ts';
import { clock } from '../../model/clock.ts';
import { AUTHOR_ANNOTATION, RELEASE_AUTHOR_ANNOTATION } from '../../model/resources/authors.ts';
import {
  MAINTENANCE_ANNOTATION,
  MAINTENANCE_UNTIL_ANNOTATION,
  NODES,
  type Node,
} from '../../model/resources/core.ts';
import { GPUS, type Gpu } from '../../model/resources/gpu.ts';
import { isAutomatic, isUnderstood, type Hold } from '../../model/resources/hold.ts';
import { isoTime } from '../../model/time.ts';
import { warnUnreadable } from '../warn-unreadable.ts';
import { findTarget, nameOf } from './target.ts';

// Each of these returns the lines to print.

export async function drain(
  client: KubeClient,
  text: string,
  { reason, until }: { reason: string; until: string | undefined },
): Promise<string[]> {
  const [target, by] = await Promise.all([findTarget(client, text), ownUser(client)]);
  const end = until ? `until ${until}` : `until \`gpuwarden undrain ${text}\``;
  if ('node' in target) {
    await annotate(client, target.node, { reason, until, by });
    return [`Draining every GPU of ${text}, ${end}.`];
  }
  const { gpu } = target;
  // In a merge patch, only null takes an earlier expiry or author away.
  await client.patch(GPUS, gpu, {
    metadata: { annotations: { [AUTHOR_ANNOTATION]: by ?? null } },
    spec: { maintenance: { reason, until: until ?? null } },
  });
  const pods = gpu.status?.pods ?? [];
  return [
    `Draining ${nameOf(gpu)}, ${end}.`,
    ...pods.map((pod) => `Pod ${pod} will be asked to leave.`),
  ];
}

export async function undrain(client: KubeClient, text: string): Promise<string[]> {
  const [target, by] = await Promise.all([findTarget(client, text), ownUser(client)]);
  if ('node' in target) return undrainNode(client, target.node, by);

  const { gpu } = target;
  const { releasedAt, annotations } = releaseOf(gpu, by);
  await client.patch(GPUS, gpu, {
    metadata: { annotations: { ...annotations, [AUTHOR_ANNOTATION]: null } },
    spec: { maintenance: null, releasedAt },
  });
  const node = gpu.status && (await client.get(NODES, { name: gpu.status.node }));
  const isNodeDrained = node?.metadata.annotations?.[MAINTENANCE_ANNOTATION] !== undefined;
  const remaining = (gpu.status?.holds ?? []).filter(
    (hold) =>
      isUnderstood(hold) && !isAutomatic(hold) && (hold.reason !== 'Maintenance' || isNodeDrained),
  );
  return [
    `Released ${nameOf(gpu)}, and acknowledged all evidence so far.`,
    ...remaining.map((hold) => stillHeld(gpu, hold)),
  ];
}

/** A GPU with a fault or a drain of its own stays out: the end of work on a node says nothing of it. */
async function undrainNode(
  client: KubeClient,
  node: Node,
  by: string | undefined,
): Promise<string[]> {
  const { name } = node.metadata;
  await annotate(client, node, {});
  const lines = [`Released ${name}.`];
  for (const gpu of await client.list(GPUS, {}, warnUnreadable)) {
    if (gpu.status?.node !== name || gpu.status.retiredAt) continue;
    const { holds } = gpu.status;
    const hasOwnFault = holds.some(
      (hold) => hold.owner === 'Check' || (hold.owner !== 'NodeCheck' && !isUnderstood(hold)),
    );
    if (!hasOwnFault && holds.some(({ owner }) => owner === 'NodeCheck')) {
      const { releasedAt, annotations } = releaseOf(gpu, by);
      await client.patch(GPUS, gpu, { metadata: { annotations }, spec: { releasedAt } });
    }
    const remaining = holds.filter(({ owner, reason }) =>
      reason === 'Maintenance' ? gpu.spec?.maintenance : hasOwnFault || owner !== 'NodeCheck',
    );
    lines.push(...remaining.map((hold) => stillHeld(gpu, hold)));
  }
  return lines;
}

function annotate(
  client: KubeClient,
  node: Node,
  { reason, until, by }: { reason?: string; until?: string; by?: string },
) {
  const annotations = {
    [MAINTENANCE_ANNOTATION]: reason ?? null,
    [MAINTENANCE_UNTIL_ANNOTATION]: until ?? null,
    [AUTHOR_ANNOTATION]: by ?? null,
  };
  return client.patch(NODES, node, { metadata: { annotations } });
}

function releaseOf(gpu: Gpu, by: string | undefined) {
  const releasedAt = acknowledgement(gpu);
  const annotations = { [RELEASE_AUTHOR_ANNOTATION]: by ? `${releasedAt} ${by}` : null };
  return { releasedAt, annotations };
}

/** Now, or the time of the last evidence if this machine's clock is behind. */
function acknowledgement({ status }: Gpu): string {
  const times = [
    ...(status?.findings ?? []).map(({ since, lastSeen = since }) => lastSeen),
    ...(status?.holds ?? []).map(({ since }) => since),
  ];
  return isoTime(Math.max(clock.now(), ...times.map((time) => Date.parse(time))));
}

function stillHeld(gpu: Gpu, { reason, message }: Hold): string {
  return `${gpu.status?.uuid} stays held for ${reason}: ${message}`;
}
