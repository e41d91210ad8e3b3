import type { KubeClient } from '../../adapters/kube/client.ts';
import { ownUser } from '../../adapters/kube/own-user.ts';
import { AUTHOR_ANNOTATION } from '../../model/resources/authors.ts';
import {
  MAINTENANCE_ANNOTATION,
  MAINTENANCE_EVICT_ANNOTATION,
  MAINTENANCE_UNTIL_ANNOTATION,
  NODES,
} from '../../model/resources/core.ts';
import { GPUS } from '../../model/resources/gpu.ts';
import { findTarget, nameOf } from './target.ts';

interface Drain {
  reason: string;
  until: string | undefined;
  evict: boolean;
}

/** Returns the lines to print. */
export async function drain(client: KubeClient, text: string, request: Drain): Promise<string[]> {
  const { reason, until, evict } = request;
  const [target, by] = await Promise.all([findTarget(client, text), ownUser(client)]);
  const end = until ? `until ${until}` : `until \`gpuwarden undrain ${text}\``;
  if ('node' in target) {
    const annotations = drainAnnotations({ ...request, by });
    await client.patch(NODES, target.node, { metadata: { annotations } });
    return [
      `Draining every GPU of ${text}, ${end}.`,
      ...(evict ? [] : ['Running pods may finish.']),
    ];
  }
  const { gpu } = target;
  // In a merge patch, only null takes an earlier value away.
  await client.patch(GPUS, gpu, {
    metadata: { annotations: { [AUTHOR_ANNOTATION]: by ?? null } },
    spec: { maintenance: { reason, until: until ?? null, evict: evict ? null : false } },
  });
  const pods = gpu.status?.pods ?? [];
  return [
    `Draining ${nameOf(gpu)}, ${end}.`,
    ...pods.map((pod) => `Pod ${pod} ${evict ? 'will be asked to leave' : 'may finish'}.`),
  ];
}

/** For a merge patch of a Node. With nothing given, it ends the drain. */
export function drainAnnotations({ reason, until, evict, by }: Partial<Drain> & { by?: string }) {
  return {
    [MAINTENANCE_ANNOTATION]: reason ?? null,
    [MAINTENANCE_UNTIL_ANNOTATION]: until ?? null,
    [MAINTENANCE_EVICT_ANNOTATION]: evict === false ? 'false' : null,
    [AUTHOR_ANNOTATION]: by ?? null,
  };
}
