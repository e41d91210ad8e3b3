import { AGENT_LEASE_LABEL, agentLeaseName, microTime } from '../../../model/resources/core.ts';
import { outstandingOrder } from '../../../model/resources/gpu-node.ts';
import { isoTime } from '../../../model/time.ts';
import { NAMESPACE } from './replica.ts';

const LEASE_SECONDS = 20;
const NOTICE_MS = 300;
const ORDER_MS = 2000;

/** A model of the agent: it reports its host, and carries out orders after a look for holders. */
export class Agent {
  isSilent = false;
  #world;
  #host;
  #bootSeenAt;
  #blindSince;
  #nodeFaultSince;
  #results = [];
  #isBusy = false;

  constructor(world, host) {
    this.#world = world;
    this.#host = host;
    world.clock.every((LEASE_SECONDS * 1000) / 4, () => this.#renewLease());
    world.store.subscribe('gpunodes', ({ object }) => {
      if (object.metadata.name === host.name) this.#attendSoon();
    });
  }

  start() {
    this.#bootSeenAt = isoTime(Date.now());
    this.#nodeFaultSince = undefined;
    this.#renewLease();
  }

  /** `state` is well, silent or blind. */
  become(state) {
    this.isSilent = state === 'silent';
    this.#blindSince = state === 'blind' ? (this.#blindSince ?? isoTime(Date.now())) : undefined;
    this.#renewLease();
  }

  get wantsReboot() {
    return this.#nodeFaultSince !== undefined;
  }

  askForReboot() {
    this.#nodeFaultSince ??= isoTime(Date.now());
    this.report();
  }

  report() {
    if (!this.#isWorking) return;
    const { name, slots, cards } = this.#host;
    const since = this.#nodeFaultSince;
    if (since) for (const card of cards) card.hasFailed = true;
    const status = {
      bootId: this.#bootId,
      bootSeenAt: this.#bootSeenAt,
      gpus: [...slots].map(([pciAddress, slot]) => this.#describe(pciAddress, slot)),
      findings: since ? [finding('kernel-log', 'NvSwitchFatal', since)] : [],
      orderResults: this.#results,
    };
    this.#world.store.apply('gpunodes', name, { status });
  }

  get #isWorking() {
    return this.#host.isUp && !this.isSilent;
  }

  get #bootId() {
    return `boot-${this.#host.boots}`;
  }

  get #order() {
    return outstandingOrder(this.#world.store.get('gpunodes', this.#host.name));
  }

  #describe(pciAddress, { card, presence }) {
    const place = { pciAddress, uuid: card.uuid, presence };
    if (presence === 'Removed') return { ...place, findings: [], holders: [] };
    const holders = card.process ? [card.process] : [];
    return { ...place, minor: card.minor, holders, findings: this.#findingsOn(card, presence) };
  }

  #findingsOn({ fault }, presence) {
    if (presence === 'Missing') return [finding('visibility', 'GpuMissing', this.#bootSeenAt)];
    if (this.#blindSince) return [finding('visibility', 'ProbeHung', this.#blindSince)];
    return fault ? [finding(fault.check, fault.reason, isoTime(fault.since))] : [];
  }

  #renewLease() {
    if (!this.#isWorking) return;
    const { name } = this.#host;
    this.report();
    this.#world.store.apply('leases', agentLeaseName(name), {
      metadata: { namespace: NAMESPACE, labels: { [AGENT_LEASE_LABEL]: 'true' } },
      spec: {
        holderIdentity: name,
        leaseDurationSeconds: LEASE_SECONDS,
        renewTime: microTime(Date.now()),
      },
    });
    this.#attendSoon();
  }

  #attendSoon() {
    if (this.#order) this.#world.clock.after(NOTICE_MS, () => this.#attend());
  }

  #attend() {
    const order = this.#order;
    if (!order || !this.#isWorking || this.#isBusy) return;
    const wasInterrupted = this.#results.some(({ id }) => id === order.id);
    if (order.bootId !== this.#bootId) return this.#record(order, 'Refused', 'has rebooted');
    if (!wasInterrupted && Date.parse(order.expiresAt) < Date.now())
      return this.#record(order, 'Refused', 'the order has expired');

    this.#isBusy = true;
    this.#record(order, 'Running', order.action);
    this.#world.clock.after(ORDER_MS, () => {
      this.#isBusy = false;
      if (this.#isWorking) this.#record(order, ...this.#carryOut(order));
    });
  }

  #carryOut({ action, uuid }) {
    const host = this.#host;
    const card = host.cards.find((card) => card.uuid === uuid && card.isOnBus);
    if (action !== 'Rescan') {
      if (!card) return [action === 'Remove' ? 'Succeeded' : 'Refused', 'it is not on this host'];
      if (card.process) return ['Refused', 'a process holds the GPU'];
      if (this.#blindSince) return ['Refused', 'nvidia-smi hangs'];
    }
    this.#world.judge.deed({ kind: 'HostStep', action, uuid });
    if (action === 'Rescan') host.rescan();
    if (action === 'Remove') host.takeOffBus(card, 'Removed');
    if (action === 'Reset' && card.fault) {
      if (!card.fault.cures.includes('reset')) return ['Failed', 'the reset has failed'];
      card.fault = undefined;
    }
    return ['Succeeded', `${action} is done`];
  }

  #record({ id }, state, message) {
    this.#world.judge.note(`order ${state}`);
    const result = { id, state, message, at: isoTime(Date.now()) };
    this.#results = [...this.#results.filter((other) => other.id !== id), result].slice(-16);
    this.report();
  }
}

function finding(check, reason, since) {
  return { check, reason, message: `Made-up ${reason}`, since };
}
