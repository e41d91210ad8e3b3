import { AMD_DRIVER } from '../../../lab/cluster/amd-slices.ts';
import { NVIDIA_DRIVER } from '../../../lab/cluster/nvidia-slices.ts';
import { amdDevicesOf } from './amd.ts';
import { productOf } from './fabric.ts';
import { isLost } from './faults.ts';

const START_MS = 2000;
export const PLUGIN_NAMESPACE = 'nvidia';

/** What each layout adds to a GPU's name, for each of its devices. */
export const MIG_LAYOUTS = {
  whole: [''],
  halves: ['-mig-3g40gb-9-0', '-mig-3g40gb-9-4'],
  'one large': ['-mig-7g80gb-0-0'],
};

function nvidiaDevicesOf({ uuid, minor, layout }) {
  const attributes = { [layout === 'whole' ? 'uuid' : 'parentUUID']: { string: uuid } };
  return MIG_LAYOUTS[layout].map((end) => ({
    driver: NVIDIA_DRIVER,
    device: `gpu-${minor}${end}`,
    attributes,
  }));
}

const NVIDIA = {
  ...{ driver: NVIDIA_DRIVER, resource: 'nvidia.com/gpu', devicesOf: nvidiaDevicesOf },
  devicePlugin: { app: 'nvidia-device-plugin', pod: 'nvidia-device-plugin' },
  draPlugin: { app: 'nvidia-dra-driver-gpu', pod: 'nvidia-dra-driver-gpu-kubelet-plugin' },
};
const AMD = {
  ...{ driver: AMD_DRIVER, resource: 'amd.com/gpu', devicesOf: amdDevicesOf },
  devicePlugin: { app: 'amdgpu-device-plugin', pod: 'amdgpu-device-plugin' },
  draPlugin: { app: 'k8s-gpu-dra-driver', pod: 'k8s-gpu-dra-driver', component: 'kubeletplugin' },
};

/** A vendor's DRA plugin or its device plugin, on one node. Either lists the GPUs once, as it starts. */
export class Plugin {
  isDevicePlugin;
  /** A device plugin's have no `device`. */
  offers = [];
  #world;
  #host;
  #vendor;
  #starts = 0;

  constructor(world, host) {
    this.#world = world;
    this.#host = host;
    this.#vendor = host.isAmd ? AMD : NVIDIA;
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
    const { app, component = 'plugin' } = this.#names;
    this.#world.store.apply('pods', this.#podName, {
      metadata: {
        namespace: PLUGIN_NAMESPACE,
        labels: { 'app.kubernetes.io/name': app, 'app.kubernetes.io/component': component },
        ownerReferences: [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name: app, uid: app }],
      },
      spec: { nodeName: node },
    });
    const cards = this.#host.cards.filter((card) => card.isOnBus && !isLost(card));
    this.offers = cards.flatMap((card) =>
      this.#vendor
        .devicesOf(card, this.#world.setup.amd)
        .map((device) => ({ node, card, ...(this.isDevicePlugin ? {} : device) })),
    );
    for (const card of cards) {
      const names = this.offers.filter((offer) => offer.card === card).map(({ device }) => device);
      const since = (name) => card.namedSince?.[name] ?? this.#world.clock.now;
      card.namedSince = Object.fromEntries(names.map((name) => [name, since(name)]));
    }
    if (this.isDevicePlugin) this.#advertise();
    else this.#publish();
  }

  get #names() {
    return this.isDevicePlugin ? this.#vendor.devicePlugin : this.#vendor.draPlugin;
  }

  get #podName() {
    return `${this.#names.pod}-${this.#host.name}-${this.#starts}`;
  }

  #advertise() {
    const capacity = { [this.#vendor.resource]: `${this.offers.length}` };
    this.#world.store.apply('nodes', this.#host.name, { status: { capacity } });
  }

  #publish() {
    const { name } = this.#host;
    // Only the placeholders need these, and they would slow all other histories down.
    const describe = (card) =>
      this.#world.setup.onDemand &&
      !card.isAmd && {
        type: { string: card.layout === 'whole' ? 'gpu' : 'mig' },
        productName: { string: productOf(card) },
      };
    const devices = this.offers.map(({ device, attributes, card }) => ({
      name: device,
      attributes: { ...attributes, ...describe(card) },
    }));
    const pool = { name, generation: 1, resourceSliceCount: 1 };
    this.#world.store.apply('resourceslices', name, {
      spec: { driver: this.#vendor.driver, nodeName: name, pool, devices },
    });
  }
}
