// The controller's caches, filled by their caller. They watch nothing.
import { pino } from 'pino';
import type { KubeClient } from '../../../adapters/kube/client.ts';
import type { Informer } from '../../../adapters/kube/informer.ts';
import type { KubeObject } from '../../../model/resources/metadata.ts';
import { isoTime } from '../../../model/time.ts';
import { ClusterView } from '../../../reconciler/cache/cluster-view.ts';
import { NVIDIA_PROFILE } from '../../../vendors/nvidia/profile.ts';

/** Nothing here may call it. */
export const NO_CLIENT = {} as KubeClient;

export class SimulatedView extends ClusterView {
  readonly aliveAgents = new Set<string>();
  #version = 0;

  constructor({ hasFabric = false } = {}) {
    const options = { vendors: [NVIDIA_PROFILE] as const, namespace: 'gpuwarden', hasFabric };
    super(NO_CLIENT, pino({ enabled: false }), options);
  }

  override isReporting(node: string): boolean {
    return this.aliveAgents.has(node);
  }

  store<T extends KubeObject>(cache: Informer<T>, name: string, body: Omit<T, 'metadata'>): T {
    const creationTimestamp = cache.get(name)?.metadata.creationTimestamp ?? isoTime(Date.now());
    const metadata = { name, uid: name, creationTimestamp, resourceVersion: `${++this.#version}` };
    return cache.remember({ ...body, metadata } as unknown as T);
  }
}
