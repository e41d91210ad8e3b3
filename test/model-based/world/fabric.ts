import { FabricError } from '../../../adapters/fabric/fabric.ts';
import { cure } from './faults.ts';

export const MODEL = 'Made-up GPU';
/** The driver's name for it. */
export const POOL_PRODUCT = 'NVIDIA Made-up';
export const productOf = ({ origin }) => (origin === 'BuiltIn' ? 'NVIDIA Built-in' : POOL_PRODUCT);
const READ_MS = 20;
const CHANGE_MS = 1000;
/** After the reply is given up, and before the call may be repeated. */
const LATE_CHANGE_MS = 12_000;

export const FABRIC_MISHAPS = ['request lost', 'reply lost', 'effect comes late', 'refusal'];

/** A fabric manager that either picks each GPU itself, or attaches the one that it is told to. */
export class ModelFabric {
  downUntil = 0;
  /** What befalls the next changes. */
  mishaps;
  #world;

  constructor(world) {
    this.#world = world;
    this.mishaps = [...world.setup.fabricMishaps];
  }

  /** One replica's `Fabric`. */
  connect(replica, guardChange) {
    const { fabricPicks } = this.#world.setup;
    const read = (reading) => this.#read(replica, reading);
    const change = async (action, effect) => {
      try {
        guardChange();
      } catch ({ message }) {
        throw new FabricError('NotSent', message);
      }
      return this.#change(replica, action, effect);
    };
    return {
      knowsUuids: true,
      machineOf: async ({ metadata }) => metadata.name,
      isOff: async () => false,
      probe: () => read(() => undefined),
      readMachine: (node) => read(() => ({ gpus: this.#on(node).map(describe) })),
      freeCount: () => read(() => this.#pool.length),
      freeDevices: fabricPicks ? undefined : () => read(() => this.#pool.map(({ id }) => id)),
      offers: () => read(() => (fabricPicks ? [{}] : this.#pool.map(({ id }) => ({ device: id })))),
      attach: (node, _, { device }) =>
        change({ call: 'Attach', node }, () => {
          const card = this.#pool.find(({ id }) => id === (device ?? id));
          if (!card) return new FabricError('Answered', 'no such GPU is free', 'PoolEmpty');
          this.plugIn(card, node);
          return fabricPicks ? { gpus: [describe(card)] } : {};
        }),
      detach: (node, device) => {
        const card = this.#world.cards.find(({ id }) => id === device);
        return change({ call: 'Detach', node, uuid: card.uuid }, () => this.#cut(card, node));
      },
    };
  }

  /** The host sees it after a rescan, at the first address that is free. */
  plugIn(card, node) {
    const taken = this.#on(node).map(({ pciAddress }) => pciAddress);
    const addresses = Array.from({ length: 16 }, (_, slot) => `0000:a${slot.toString(16)}:00.0`);
    card.pciAddress = addresses.find((address) => !taken.includes(address));
    card.node = node;
  }

  /** Another cluster takes free GPUs, or gives them back, until it has this many. */
  lend(count) {
    const lent = this.#world.cards.filter(({ isLent }) => isLent);
    for (const [place, card] of [...lent, ...this.#pool].entries()) {
      const isLent = place < count;
      Object.assign(card, { isLent, origin: isLent ? 'Foreign' : 'Fabric' });
    }
  }

  get #pool() {
    return this.#on(undefined).filter(({ origin }) => origin === 'Fabric');
  }

  #on(node) {
    return this.#world.cards.filter((card) => card.node === node && card.origin !== 'BuiltIn');
  }

  #cut(card, node) {
    if (card.node !== node) return new FabricError('Answered', 'the machine has no such GPU');
    const host = this.#world.hostOf(node);
    host.takeOffBus(card, 'Missing');
    host.log.write({ card });
    card.node = undefined;
    cure(card, 'power');
    return {};
  }

  #read(replica, reading) {
    const isDown = this.downUntil > Date.now();
    return this.#reply(replica, isDown ? new FabricError('NotSent', 'no answer') : reading());
  }

  #reply(replica, outcome) {
    return new Promise((resolve, reject) => {
      const settle = outcome instanceof Error ? reject : resolve;
      this.#world.clock.after(READ_MS, () => settle(outcome), replica);
    });
  }

  async #change(replica, action, effect) {
    const { clock, judge } = this.#world;
    const { hasLostElection, link, settings } = replica;
    const author = { hasLostElection, hasStaleCache: link.hasStaleCache, mode: settings.mode };
    judge.action({ kind: 'FabricCall', ...action, author });
    const mishap = this.mishaps.shift();
    if (mishap) judge.note(`fabric: ${mishap}`);
    if (mishap === 'refusal') throw new FabricError('Answered', 'the fabric refuses');

    // The change goes on, whatever becomes of the replica.
    let outcome = new FabricError('Unclear', 'no reply has come');
    if (mishap === 'effect comes late') clock.after(LATE_CHANGE_MS, effect);
    else if (mishap === 'reply lost') clock.after(CHANGE_MS, effect);
    else if (!mishap) clock.after(CHANGE_MS, () => (outcome = effect()));
    await new Promise((resolve) => clock.after(CHANGE_MS, resolve, replica));
    return this.#reply(replica, outcome);
  }
}

function describe({ id, uuid }) {
  return { id, uuid, model: MODEL, health: 'OK' };
}
