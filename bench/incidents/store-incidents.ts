import { randomUUID } from 'node:crypto';
import type { Lab } from '../../lab/lab.ts';
import { incidentManifest, madeUpIncident } from '../../lab/made-up-incidents.ts';
import { waitFor } from '../../lab/wait-for.ts';
import { DAY, HOUR, MINUTE } from '../../model/time.ts';
import { PATHS, type BareApi } from '../bare-api.ts';
import { nodeName, uuidOf } from '../fleet/synthetic-node.ts';
import { GPUS_PER_NODE, range } from '../plan.ts';
import { putInEtcd } from '../put-in-etcd.ts';

const AT_ONCE = 100;
const NAMESPACES = 40;
/** So that a report of the default 30 days has them all. */
const SPREAD_MS = 29 * DAY;

/** Ended ones, each with a job of its own, and without managedFields as the controller leaves them. */
export async function storeIncidents(lab: Lab, api: BareApi, amount: number, nodes: number) {
  const first = Date.now() - HOUR - SPREAD_MS;
  const nameOf = (index: number) => `made-up-${index}`;
  const entryOf = (index: number): [string, string] => {
    const [node, minor] = [index % nodes, Math.floor(index / nodes) % GPUS_PER_NODE];
    const start = first + Math.floor((index * SPREAD_MS) / amount);
    const spec = madeUpIncident({ node: nodeName(node), uuid: uuidOf(node, minor) }, start);
    spec.pods = spec.pods.map((pod) => ({
      ...{ ...pod, namespace: `team-${index % NAMESPACES}` },
      ...{ name: `train-${index}-x7k2p`, uid: randomUUID() },
      owners: pod.owners?.map((job) => ({ ...job, name: `train-${index}`, uid: randomUUID() })),
    }));
    const manifest = incidentManifest(nameOf(index), spec);
    const creationTimestamp = `${spec.startedAt.slice(0, 19)}Z`;
    const metadata = { ...manifest.metadata, uid: randomUUID(), generation: 1, creationTimestamp };
    const key = `/registry/gpuwarden.dev/gpuincidents/${metadata.name}`;
    return [key, JSON.stringify({ ...manifest, metadata })];
  };
  for (let done = 0; done < amount; done += AT_ONCE)
    await putInEtcd(lab, range(Math.min(AT_ONCE, amount - done), done).map(entryOf));

  // Version 0 is answered from the API server's cache, which has to catch up.
  const read = () => api.call('GET', `${PATHS.incidents}/${nameOf(amount - 1)}?resourceVersion=0`);
  await waitFor('the API server to have the incidents', read, { timeoutMs: 10 * MINUTE });
}
