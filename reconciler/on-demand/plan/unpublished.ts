import type { KnownGpu, OnDemandFacts } from '../facts.ts';

/** In retry delays. A DRA plugin has restarted by then. */
const LONGEST_WAIT = 24;

/** An idle GPU that its plugin has long stopped listing is no supply. One of our own goes back. */
export function withoutUnpublished(
  { gpus, now, retryDelay }: OnDemandFacts,
  known: Map<string, number>,
): { gpus: KnownGpu[]; since: Map<string, number> } {
  const nodes = gpus.flatMap(({ node, isUnpublished }) => (isUnpublished ? node : []));
  const since = new Map(nodes.map((node) => [node, known.get(node) ?? now]));
  const judge = (gpu: KnownGpu): KnownGpu => {
    const { node, resource, isUnpublished } = gpu;
    if (!isUnpublished || now - (since.get(node) ?? now) < retryDelay * LONGEST_WAIT) return gpu;
    if (!resource?.isOwn) return { ...gpu, state: 'Held' };
    const message = `the DRA plugin on ${node} does not list its GPUs`;
    return {
      ...gpu,
      state: 'Failed',
      resource: { ...resource, failure: { cause: 'AttachFailed', message } },
    };
  };
  return { gpus: gpus.map(judge), since };
}
