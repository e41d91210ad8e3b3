// The controller's caches, filled by hand with made-up objects. They watch nothing.
import { pino } from 'pino';
import { gpuName } from '../../model/gpu-uuid.ts';
import { isoTime } from '../../model/time.ts';
import { ClusterView } from '../../reconciler/cache/cluster-view.ts';
import { NVIDIA_PROFILE } from '../../vendors/nvidia/profile.ts';
import { START } from './policy/made-up-node.ts';

export class MadeUpView extends ClusterView {
  #version = 0;

  constructor() {
    const options = { vendors: [NVIDIA_PROFILE], namespace: 'gpuwarden', hasFabric: true };
    super({}, pino({ enabled: false }), options);
  }

  /** Each node that has a report. */
  isReporting(node) {
    return this.gpuNodes.get(node) !== undefined;
  }

  store(cache, name, body) {
    const resourceVersion = `${++this.#version}`;
    const metadata = { name, uid: name, creationTimestamp: isoTime(START), resourceVersion };
    return cache.remember({ ...body, metadata });
  }

  storeGpu(status) {
    return this.store(this.gpus, gpuName(status.uuid), { status });
  }

  storeNode(name, spec = {}) {
    const status = { conditions: [{ type: 'Ready', status: 'True' }] };
    return this.store(this.nodes, name, { spec, status });
  }
}
