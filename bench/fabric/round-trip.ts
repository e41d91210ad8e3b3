import { composabilityRequest } from '../../lab/cluster/manifests.ts';
import { FABRIC_MODEL } from '../../lab/fabrics/pool.ts';
import type { RequestStatus } from '../../model/resources/composability.ts';
import { SECOND } from '../../model/time.ts';
import { isDeleted, PATHS, type BareApi, type BareObject } from '../bare-api.ts';
import { timed } from '../gauges.ts';

export const FABRIC_CALL_MS = 2 * SECOND;

/** Asks for one GPU on each node at once, and returns when all have theirs. */
export async function attach(api: BareApi, nodes: string[]): Promise<void> {
  const requests = await api.watch<BareObject<unknown, RequestStatus>>(PATHS.requests);
  const attachTo = (node: string) => {
    const wanted = { type: 'gpu', model: FABRIC_MODEL, size: 1, target_node: node };
    return Promise.all([
      requests.until(
        ({ object }) => object.metadata.name === node && object.status?.state === 'Running',
      ),
      api.call('POST', PATHS.requests, composabilityRequest(node, wanted)),
    ]);
  };
  await Promise.all(nodes.map(attachTo));
  requests.close();
}

/** In seconds. */
export async function attachThenDetach(api: BareApi, nodes: string[]): Promise<number> {
  const requests = await api.watch(PATHS.requests);
  const ms = await timed(async () => {
    await attach(api, nodes);
    await Promise.all([
      requests.until(isDeleted, nodes.length),
      ...nodes.map((node) => api.call('DELETE', `${PATHS.requests}/${node}`)),
    ]);
  });
  requests.close();
  return ms / SECOND;
}
