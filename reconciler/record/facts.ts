import { clock } from '../../model/clock.ts';
import type { ComposableResource } from '../../model/resources/composability.ts';
import type { GpuPause, GpuSilence } from '../../model/resources/controls.ts';
import type { Node } from '../../model/resources/core.ts';
import type { GpuNode } from '../../model/resources/gpu-node.ts';
import type { Gpu, GpuStatus } from '../../model/resources/gpu.ts';
import { objectKey, podOfKey } from '../../model/resources/metadata.ts';
import type { WorkloadPod } from '../cache/cluster-view.ts';
import { settingsOf } from '../cache/settings-of.ts';
import type { Sources } from '../cache/sources.ts';

export type StoredGpu = Gpu & { status: GpuStatus };

/** All that one node's incidents may depend on. */
export interface RecordFacts {
  name: string;
  now: number;
  node: Node | undefined;
  gpuNode: GpuNode | undefined;
  isAgentAlive: boolean;
  /** Retired ones too. */
  gpus: StoredGpu[];
  resources: ComposableResource[];
  pauses: GpuPause[];
  silences: GpuSilence[];
  mayReset: boolean;
  podsOn(gpu: GpuStatus): WorkloadPod[];
}

export function gatherRecordFacts(
  sources: Pick<Sources, 'view' | 'settings'>,
  name: string,
): RecordFacts {
  const { view } = sources;
  const node = view.nodes.get(name);
  return {
    ...{ name, node, now: clock.now() },
    gpuNode: node && view.gpuNodes.get(name),
    isAgentAlive: view.isReporting(name),
    gpus: view.gpusByNode.get(name).filter((gpu): gpu is StoredGpu => gpu.status !== undefined),
    resources: view.resourcesByNode.get(name),
    pauses: view.pausesInForce(),
    silences: view.silencesInForce(),
    mayReset: settingsOf(sources, name).resetting(node?.metadata.labels),
    // By the stored status, which says in the same write whether a pod that has left was evicted.
    podsOn: (gpu) => {
      const known = view.workloadsOn(gpu);
      return gpu.pods
        .filter((key) => !view.checkPods.get(key))
        .map((key) => known.find((pod) => objectKey(pod) === key) ?? podOfKey(key));
    },
  };
}
