import { agentLeaseName } from '../../../model/resources/core.ts';
import { Agent } from './agent.ts';
import { AMD_NODE } from './amd.ts';
import { HOSTNAME } from './claiming-pods.ts';
import { cure, isLost, NODE_FAULT, remember } from './faults.ts';
import { KernelLog } from './kernel-log.ts';
import { Plugin } from './plugin.ts';

/** Longer than the window after a removal that docs/guides/attach-detach.md admits to. */
const BOOT_MS = 15_000;

/** A node's hardware and its Node object. */
export class Host {
  name;
  agent;
  plugin;
  isUp = true;
  boots = 0;
  log = new KernelLog();
  /** By PCI address: what the host has seen there in this boot. */
  slots = new Map();
  /** A fault of the node as a whole, which only a reboot cures. */
  fault;
  /** Since when a person wants all its GPUs drained. */
  drainedSince;
  #world;
  #logged = new WeakSet();

  constructor(world, name) {
    this.#world = world;
    this.name = name;
    this.#createNode();
    this.plugin = new Plugin(world, this);
    this.agent = new Agent(world, this);
    this.rescan();
    this.plugin.start();
    this.agent.start();
  }

  get cards() {
    return this.#world.cards.filter(({ node }) => node === this.name);
  }

  get isAmd() {
    return this.#world.setup.amd !== undefined && this.name === AMD_NODE;
  }

  get isRegistered() {
    return this.#world.store.get('nodes', this.name) !== undefined;
  }

  /** A new GPU gets the lowest minor that is free, and so its predecessor's name. */
  rescan(cards = this.cards) {
    for (const card of cards.filter((card) => !card.isOnBus && !isLost(card))) {
      const taken = this.cards.filter(({ isOnBus }) => isOnBus).map(({ minor }) => minor);
      card.minor = 0;
      while (taken.includes(card.minor)) card.minor++;
      card.isOnBus = true;
      this.slots.set(card.pciAddress, { card, presence: 'OnBus' });
    }
    this.logFaults();
  }

  /** The driver logs each fault once, as soon as it has the card. */
  logFaults() {
    for (const card of this.cards) {
      const { fault, isOnBus } = card;
      if (!isOnBus || !fault?.isOnlyLogged || this.#logged.has(fault)) continue;
      this.#logged.add(fault);
      this.log.write({ card, fault });
    }
  }

  fail() {
    if (this.fault || !this.isUp) return;
    this.fault = { ...NODE_FAULT, since: Date.now() };
    this.log.write({ fault: this.fault });
    this.spreadFault();
  }

  /** It also befalls a card that comes later. */
  spreadFault() {
    const { fault } = this;
    for (const card of fault ? this.cards : []) {
      if (!card.faults.some(({ cause }) => cause === fault))
        remember(card, { ...fault, cause: fault });
    }
  }

  takeOffBus(card, presence) {
    if (card.isOnBus) this.slots.set(card.pciAddress, { card, presence });
    card.isOnBus = false;
    card.processes = [];
  }

  /** The driver meets the cards in another order, `shift` places on, which renames them. */
  reboot(shift, whileOff?) {
    if (!this.isUp) return;
    this.isUp = false;
    for (const card of this.cards) this.takeOffBus(card, 'Missing');
    this.#world.clock.after(BOOT_MS, () => {
      whileOff?.();
      const { cards } = this;
      // While it is still down, since an agent reports nothing before it has started.
      this.#world.workloads.endAllOn(this.name);
      this.isUp = true;
      this.boots++;
      this.slots.clear();
      this.log = new KernelLog();
      this.fault = undefined;
      for (const card of cards) cure(card, 'power');
      for (const card of this.isAmd ? cards : []) card.layout = 'whole';
      this.rescan(cards.map((_, index) => cards[(index + shift) % cards.length]));
      this.plugin.restart();
      this.agent.start();
    });
  }

  /** What the Node owns goes with it. Its pods run on, as they do until Kubernetes collects them. */
  deleteNode() {
    const { store } = this.#world;
    store.remove('nodes', this.name);
    store.remove('gpunodes', this.name);
    store.remove('leases', agentLeaseName(this.name));
    this.plugin.stop();
  }

  /** The new Node has none of the old one's cordon or annotations. */
  register() {
    if (this.isRegistered) return;
    this.#createNode();
    this.plugin.restart();
  }

  #createNode() {
    this.#world.store.apply('nodes', this.name, {
      metadata: this.#world.setup.onDemand && { labels: { [HOSTNAME]: this.name } },
      spec: {},
      status: { conditions: [{ type: 'Ready', status: 'True' }] },
    });
  }
}
