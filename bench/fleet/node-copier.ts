import { randomUUID } from 'node:crypto';
import type { Lab } from '../../lab/lab.ts';
import { waitFor } from '../../lab/wait-for.ts';
import { MINUTE } from '../../model/time.ts';
import { PATHS, type BareApi, type BareObject, type Page } from '../bare-api.ts';
import { putInEtcd } from '../put-in-etcd.ts';
import { markOf } from './synthetic-node.ts';

/** etcd takes 128 operations in one transaction. */
const NODES_AT_ONCE = 7;

const ETCD_FOLDERS = {
  [PATHS.nodes]: 'minions',
  [PATHS.gpuNodes]: 'gpuwarden.dev/gpunodes',
  [PATHS.gpus]: 'gpuwarden.dev/gpus',
  [PATHS.leases]: 'leases/gpuwarden',
  [PATHS.slices]: 'resourceslices',
  [PATHS.claims]: 'resourceclaims/default',
};

interface Original {
  key: string;
  uid: string;
  json: string;
}

/**
 * Grows a fleet from its first node, as the API server and the controller have stored that.
 * The copies go straight into etcd, which takes seconds where the API would take many minutes.
 */
export class NodeCopier {
  readonly #lab: Lab;
  readonly #api: BareApi;
  readonly #originals: Original[] = [];
  #nodes = 1;

  static async ofFirstNode(lab: Lab, api: BareApi): Promise<NodeCopier> {
    const copier = new NodeCopier(lab, api);
    for (const [path, folder] of Object.entries(ETCD_FOLDERS)) {
      for (const { metadata } of (await api.call<Page>('GET', path)).items) {
        // The controller has a Lease too.
        if (!metadata.name.includes(markOf(0))) continue;
        const object = await api.call<BareObject>('GET', `${path}/${metadata.name}`);
        const stored = { ...object, metadata: { ...object.metadata, resourceVersion: undefined } };
        const key = `/registry/${folder}/${metadata.name}`;
        copier.#originals.push({ key, uid: metadata.uid, json: JSON.stringify(stored) });
      }
    }
    return copier;
  }

  private constructor(lab: Lab, api: BareApi) {
    this.#lab = lab;
    this.#api = api;
  }

  async growTo(nodes: number): Promise<void> {
    while (this.#nodes < nodes) {
      const puts = [];
      const last = Math.min(this.#nodes + NODES_AT_ONCE, nodes);
      for (; this.#nodes < last; this.#nodes++)
        puts.push(...this.#originals.map((original) => putCopy(original, this.#nodes)));
      await putInEtcd(this.#lab, puts);
    }
    for (const path of Object.keys(ETCD_FOLDERS)) await this.#untilCached(path);
  }

  /** Version 0 is answered from the API server's cache, which has to catch up. */
  async #untilCached(path: string): Promise<void> {
    const original = this.#originals.findLast(({ key }) => key.includes(`/${ETCD_FOLDERS[path]}/`));
    const name = original?.key
      .split('/')
      .at(-1)
      ?.replace(markOf(0), markOf(this.#nodes - 1));
    const read = () => this.#api.call('GET', `${path}/${name}?resourceVersion=0`);
    await waitFor(`the API server to have ${name}`, read, { timeoutMs: 10 * MINUTE });
  }
}

function putCopy({ key, uid, json }: Original, index: number): [string, string] {
  const copy = (text: string) => text.replaceAll(markOf(0), markOf(index));
  return [copy(key), copy(json.replace(uid, randomUUID()))];
}
