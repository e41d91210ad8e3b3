import type { KubeClient } from '../../adapters/kube/client.ts';
import { objectKey } from '../../adapters/kube/store.ts';
import { isOfDaemonSet, PODS } from '../../model/resources/core.ts';
import { describeHolder, type Holder } from '../../model/resources/gpu-node.ts';
import { listSome } from '../../model/text.ts';

const MAX_REMEMBERED = 10_000;

/** Names the pods of holders, which agents know by UID alone. Asked for only when one is in the way. */
export class PodNames {
  readonly #client: KubeClient;
  readonly #pods = new Map<string, { name: string; isOfDaemonSet: boolean } | undefined>();

  constructor(client: KubeClient) {
    this.#client = client;
  }

  /** Returns whether there was anything to look up. */
  async learn(node: string, holders: Holder[]): Promise<boolean> {
    const uids = holders.flatMap(({ podUid }) =>
      podUid && !this.#pods.has(podUid) ? [podUid] : [],
    );
    if (uids.length === 0) return false;
    const pods = await this.#client.list(PODS, { fieldSelector: `spec.nodeName=${node}` });
    if (this.#pods.size > MAX_REMEMBERED) this.#pods.clear();
    for (const uid of uids) {
      const pod = pods.find(({ metadata }) => metadata.uid === uid);
      this.#pods.set(
        uid,
        pod && { name: objectKey(pod.metadata), isOfDaemonSet: isOfDaemonSet(pod) },
      );
    }
    return true;
  }

  isOfDaemonSet({ podUid = '' }: Holder): boolean {
    return this.#pods.get(podUid)?.isOfDaemonSet ?? false;
  }

  describe(holders: Holder[]): string {
    return listSome(
      holders.map((holder) => describeHolder(holder, this.#pods.get(holder.podUid ?? '')?.name)),
    );
  }
}
