import { NVIDIA_DRIVER } from '../../../model/resources/dra.ts';
import { Agent } from './agent.ts';

/** Longer than the window after a removal that docs/attach-detach.md admits to. */
const BOOT_MS = 15_000;
const PLUGIN_START_MS = 2000;
export const PLUGIN_NAMESPACE = 'nvidia';

/** What can go wrong with a card, and what puts it right. A technician can mend them all. */
export const FAULTS = {
  xid: { reason: 'FatalXid', check: 'kernel-log', evicts: true, cures: ['reset', 'power'] },
  'xid that no reset cures': {
    ...{ reason: 'FatalXid', check: 'kernel-log', evicts: true },
    cures: ['power'],
  },
  'remap pending': { reason: 'RemapPending', check: 'memory', cures: ['reset', 'power'] },
  'remap failure': { reason: 'RemapFailure', check: 'memory', evicts: true, cures: [] },
  loss: { reason: 'FellOffBus', check: 'visibility', evicts: true, cures: ['power'] },
  'loss for good': { reason: 'FellOffBus', check: 'visibility', evicts: true, cures: [] },
};

export function cure(card, means) {
  if (card.fault?.cures.includes(means)) card.fault = undefined;
}

const isLost = (card) => card.fault?.reason === 'FellOffBus';

/** A node's hardware, and NVIDIA's DRA plugin on it. */
export class Host {
  name;
  agent;
  isUp = true;
  boots = 0;
  /** By PCI address: what the host has seen there in this boot. */
  slots = new Map();
  #world;
  #pluginStarts = 0;

  constructor(world, name) {
    this.#world = world;
    this.name = name;
    world.store.apply('nodes', name, {
      spec: {},
      status: { conditions: [{ type: 'Ready', status: 'True' }] },
    });
    this.agent = new Agent(world, this);
    this.rescan();
    this.#startPlugin();
    this.agent.start();
  }

  get cards() {
    return this.#world.cards.filter(({ node }) => node === this.name);
  }

  /** A newcomer gets the lowest minor that is free, and so its predecessor's name. */
  rescan(cards = this.cards) {
    for (const card of cards.filter((card) => !card.isOnBus && !isLost(card))) {
      const taken = this.cards.filter(({ isOnBus }) => isOnBus).map(({ minor }) => minor);
      card.minor = 0;
      while (taken.includes(card.minor)) card.minor++;
      card.isOnBus = true;
      this.slots.set(card.pciAddress, { card, presence: 'OnBus' });
    }
  }

  takeOffBus(card, presence) {
    if (card.isOnBus) this.slots.set(card.pciAddress, { card, presence });
    card.isOnBus = false;
    card.process = undefined;
  }

  /** The driver meets the cards in another order, `shift` places on, which renames them. */
  reboot(shift) {
    if (!this.isUp) return;
    this.isUp = false;
    for (const card of this.cards) this.takeOffBus(card, 'Missing');
    this.#world.clock.after(BOOT_MS, () => {
      const { cards } = this;
      // While it is still down, since an agent reports nothing before it has started.
      this.#world.workloads.endAllOn(this.name);
      this.isUp = true;
      this.boots++;
      this.slots.clear();
      for (const card of cards) cure(card, 'power');
      this.rescan(cards.map((_, index) => cards[(index + shift) % cards.length]));
      this.restartPlugin();
      this.agent.start();
    });
  }

  /** Its slice goes with it, and its successor lists the GPUs once. */
  restartPlugin() {
    const { store, clock } = this.#world;
    if (!this.isUp) return;
    store.remove('pods', this.#pluginPod);
    store.remove('resourceslices', this.name);
    const start = ++this.#pluginStarts;
    clock.after(PLUGIN_START_MS, () => {
      if (this.isUp && start === this.#pluginStarts) this.#startPlugin();
    });
  }

  get #pluginPod() {
    return `nvidia-dra-driver-gpu-kubelet-plugin-${this.name}-${this.#pluginStarts}`;
  }

  #startPlugin() {
    const { store } = this.#world;
    const labels = { 'app.kubernetes.io/name': 'nvidia-dra-driver-gpu' };
    store.apply('pods', this.#pluginPod, {
      metadata: { namespace: PLUGIN_NAMESPACE, labels },
      spec: { nodeName: this.name },
    });
    const devices = this.cards
      .filter((card) => card.isOnBus && !isLost(card))
      .map(({ minor, uuid }) => ({ name: `gpu-${minor}`, attributes: { uuid: { string: uuid } } }));
    const pool = { name: this.name, generation: 1, resourceSliceCount: 1 };
    store.apply('resourceslices', this.name, {
      spec: { driver: NVIDIA_DRIVER, nodeName: this.name, pool, devices },
    });
  }
}
