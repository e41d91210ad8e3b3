import type { KubeReader } from '../../adapters/kube/client.ts';
import { isOfDaemonSet, PODS, type Pod } from '../../model/resources/core.ts';
import { describeHolder, type Holder } from '../../model/resources/gpu-node.ts';
import { objectKey } from '../../model/resources/metadata.ts';
import { listSome } from '../../model/text.ts';

const MAX_REMEMBERED = 10_000;

/** Names the pods of holders, which agents know by UID alone. Asked for only when one is in the way. */
export class PodNames {
  readonly #reader: KubeReader;
  readonly #pods = new Map<string, Pod | undefined>();

  constructor(reader: KubeReader) {
    this.#reader = reader;
  }

  /** Returns whether there was anything to look up. */
  async learn(node: string, holders: Holder[]): Promise<boolean> {
    const uids = holders.flatMap(({ podUid }) =>
      podUid && !this.#pods.has(podUid) ? [podUid] : [],
    );
    if (uids.length === 0) return false;
    const pods = await this.#reader.list(PODS, { fieldSelector: `spec.nodeName=${node}` });
    if (this.#pods.size > MAX_REMEMBERED) this.#pods.clear();
    for (const uid of uids) {
      const pod = pods.find(({ metadata }) => metadata.uid === uid);
      // Only what never changes is kept.
      const metadata = pod && { ...pod.metadata, labels: undefined, annotations: undefined };
      this.#pods.set(uid, metadata && { metadata, spec: pod.spec });
    }
    return true;
  }

  podOf({ podUid = '' }: Holder): Pod | undefined {
    return this.#pods.get(podUid);
  }

  isOfDaemonSet(holder: Holder): boolean {
    const pod = this.podOf(holder);
    return pod !== undefined && isOfDaemonSet(pod);
  }

  describe(holders: Holder[]): string {
    return listSome(
      holders.map((holder) => {
        const pod = this.podOf(holder);
        return describeHolder(holder, pod && objectKey(pod.metadata));
      }),
    );
  }
}
