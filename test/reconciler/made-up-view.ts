// The controller's caches, with short ways to store made-up objects.
import { SimulatedView } from '../../bench/replay/world/simulated-view.ts';
import { gpuName } from '../../model/gpu-uuid.ts';

export class MadeUpView extends SimulatedView {
  constructor() {
    super({ hasFabric: true });
  }

  storeGpu(status) {
    return this.store(this.gpus, gpuName(status.uuid), { status });
  }

  storeNode(name, spec = {}) {
    const status = { conditions: [{ type: 'Ready', status: 'True' }] };
    return this.store(this.nodes, name, { spec, status });
  }
}
