import {
  COMPOSABILITY_REQUESTS,
  COMPOSABLE_RESOURCES,
} from '../../model/resources/composability.ts';
import { NODES, PODS } from '../../model/resources/core.ts';
import { DEVICE_TAINT_RULES, RESOURCE_CLAIMS } from '../../model/resources/dra.ts';
import { GPU_NODES } from '../../model/resources/gpu-node.ts';
import { GPUS } from '../../model/resources/gpu.ts';
import { objectKey, type KubeObject, type ResourceKind } from '../../model/resources/metadata.ts';
import { NVIDIA_SLICES } from '../cluster/nvidia-slices.ts';
import type { Card, Snapshot } from '../invariants/snapshot.ts';

export const RECORDED_KINDS: ResourceKind[] = [
  ...[NODES, PODS, GPU_NODES, GPUS, NVIDIA_SLICES, RESOURCE_CLAIMS, DEVICE_TAINT_RULES],
  ...[COMPOSABILITY_REQUESTS, COMPOSABLE_RESOURCES],
];

/** One write to etcd. After a deletion, the object is as it last was. */
export interface Change {
  revision: number;
  at: number;
  plural: string;
  object: KubeObject;
  isDeletion: boolean;
}

/** The cluster's objects, as of the last change that was applied. */
export class StoredObjects {
  readonly #kinds = new Map(
    RECORDED_KINDS.map(({ plural }) => [plural, new Map<string, KubeObject>()]),
  );

  apply({ plural, object, isDeletion }: Change): void {
    const key = objectKey(object.metadata);
    if (isDeletion) this.#kinds.get(plural)?.delete(key);
    else this.#kinds.get(plural)?.set(key, object);
  }

  get<T extends KubeObject>({ plural }: ResourceKind<T>, key: string): T | undefined {
    return this.#kinds.get(plural)?.get(key) as T | undefined;
  }

  all<T extends KubeObject>({ plural }: ResourceKind<T>): T[] {
    return [...(this.#kinds.get(plural)?.values() ?? [])] as T[];
  }

  snapshot(now: number, settings: Snapshot['settings'], cards: Card[]): Snapshot {
    return {
      ...{ now, settings, cards },
      nodes: this.all(NODES),
      gpuNodes: this.all(GPU_NODES),
      gpus: this.all(GPUS),
      slices: this.all(NVIDIA_SLICES),
      claims: this.all(RESOURCE_CLAIMS),
      rules: this.all(DEVICE_TAINT_RULES),
      requests: this.all(COMPOSABILITY_REQUESTS),
      resources: this.all(COMPOSABLE_RESOURCES),
    };
  }
}
