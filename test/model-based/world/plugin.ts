import { NVIDIA_DRIVER } from '../../../lab/cluster/nvidia-slices.ts';
import { isLost } from './faults.ts';

const START_MS = 2000;
export const PLUGIN_NAMESPACE = 'nvidia';

/** What each layout adds to a GPU's name, for each of its devices. */
export const MIG_LAYOUTS = {
  whole: [''],
  halves: ['-mig-3g40gb-9-0', '-mig-3g40gb-9-4'],
  'one large': ['-mig-7g80gb-0-0'],
};

/** NVIDIA's DRA plugin or its device plugin, on one node. Either lists the GPUs once, as it starts. */
export class Plugin {
  isDevicePlugin;
  /** A device plugin's have no `device`. */
  offers = [];
  #world;
  #host;
  #starts = 0;

  constructor(world, host) {
    this.#world = world;
    this.#host = host;
    this.isDevicePlugin = world.setup.devicePlugin === host.name;
  }

  /** What it offers goes with it. */
  restart() {
    if (!this.#host.isUp) return;
    this.stop();
    const start = this.#starts;
    this.#world.clock.after(START_MS, () => {
      if (this.#host.isUp && this.#host.isRegistered && start === this.#starts) this.start();
    });
  }

  stop() {
    const { store } = this.#world;
    store.remove('pods', this.#podName);
    store.remove('resourceslices', this.#host.name);
    this.#starts++;
    this.offers = [];
    if (this.isDevicePlugin && this.#host.isRegistered) this.#advertise();
  }

  start() {
    const node = this.#host.name;
    const app = this.isDevicePlugin ? 'nvidia-device-plugin' : 'nvidia-dra-driver-gpu';
    this.#world.store.apply('pods', this.#podName, {
      metadata: {
        namespace: PLUGIN_NAMESPACE,
        labels: { 'app.kubernetes.io/name': app },
        ownerReferences: [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name: app, uid: app }],
      },
      spec: { nodeName: node },
    });
    const cards = this.#host.cards.filter((card) => card.isOnBus && !isLost(card));
    const namesOf = ({ minor, layout }) => MIG_LAYOUTS[layout].map((end) => `gpu-${minor}${end}`);
    this.offers = cards.flatMap((card) =>
      namesOf(card).map((name) => ({ node, card, device: this.isDevicePlugin ? undefined : name })),
    );
    if (this.isDevicePlugin) this.#advertise();
    else this.#publish();
  }

  get #podName() {
    const kind = this.isDevicePlugin ? 'device-plugin' : 'dra-driver-gpu-kubelet-plugin';
    return `nvidia-${kind}-${this.#host.name}-${this.#starts}`;
  }

  #advertise() {
    const capacity = { 'nvidia.com/gpu': `${this.offers.length}` };
    this.#world.store.apply('nodes', this.#host.name, { status: { capacity } });
  }

  #publish() {
    const { name } = this.#host;
    const devices = this.offers.map(({ device, card: { uuid, layout } }) => ({
      name: device,
      attributes: { [layout === 'whole' ? 'uuid' : 'parentUUID']: { string: uuid } },
    }));
    const pool = { name, generation: 1, resourceSliceCount: 1 };
    this.#world.store.apply('resourceslices', name, {
      spec: { driver: NVIDIA_DRIVER, nodeName: name, pool, devices },
    });
  }
}
