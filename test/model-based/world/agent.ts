import { AGENT_LEASE_LABEL, agentLeaseName, microTime } from '../../../model/resources/core.ts';
import { outstandingOrder } from '../../../model/resources/gpu-node.ts';
import { isoTime } from '../../../model/time.ts';
import { renderMinorOf } from './amd.ts';
import { productOf } from './fabric.ts';
import { cure } from './faults.ts';
import { LogReader } from './kernel-log.ts';
import { NAMESPACE } from './replica.ts';
import { WORK_NAMESPACE } from './workloads.ts';

const LEASE_SECONDS = 20;
const NOTICE_MS = 300;
const ORDER_MS = 2000;

/** A model of the agent: it reports its host, and carries out orders after a look for holders. */
export class Agent {
  isSilent = false;
  /** Its pod is slow to come back. */
  isHeldBack = false;
  blindSince;
  /** Absent while no agent runs. */
  reader;
  #world;
  #host;
  #boot;
  #bootSeenAt;
  #results = [];
  #isBusy = false;

  constructor(world, host) {
    this.#world = world;
    this.#host = host;
    world.clock.every((LEASE_SECONDS * 1000) / 4, () => this.#renewLease());
    world.store.subscribe('gpunodes', ({ object, before }) => {
      if (object.metadata.name !== host.name) return;
      this.#attendSoon();
      if (
        ['podsToConfirm', 'endedFaults'].some((key) => object.spec?.[key] !== before?.spec?.[key])
      )
        world.clock.after(NOTICE_MS, () => this.report());
    });
  }

  /** All that it knows of its predecessors is in the GpuNode. Without a Node, it cannot start. */
  start() {
    const host = this.#host;
    if (this.reader && this.#boot === host.boots) return;
    this.stop();
    if (!host.isUp || !host.isRegistered) return;
    const stored = this.#world.store.get('gpunodes', host.name)?.status;
    this.#boot = host.boots;
    this.#bootSeenAt = isoTime(Date.now());
    this.#results = stored?.orderResults ?? [];
    this.reader = new LogReader(host.log, !stored);
    if (!stored && host.log.records.length > 0) this.#world.judge.note('kernel log replayed');
    for (const [pciAddress, { card, presence }] of host.slots) {
      if (presence === 'OnBus') continue;
      host.slots.delete(pciAddress);
      this.reader.clear(card);
    }
    this.#renewLease();
  }

  stop() {
    this.reader = undefined;
  }

  /** `state` is well, silent or blind. */
  become(state) {
    this.isSilent = state === 'silent';
    this.blindSince = state === 'blind' ? (this.blindSince ?? isoTime(Date.now())) : undefined;
    this.#renewLease();
  }

  report() {
    const { name, slots, plugin } = this.#host;
    this.#host.spreadFault();
    if (!this.#isWorking) return;
    this.reader.catchUp();
    this.#forgetEndedFaults();
    const status = {
      bootId: this.#bootId,
      bootSeenAt: this.#bootSeenAt,
      vendor: this.#host.isAmd ? 'AMD' : undefined,
      gpus: [...slots].map(([pciAddress, slot]) => this.#describe(pciAddress, slot)),
      findings: this.reader.findingsOn(),
      kernelLog: { sequence: this.reader.position },
      podResources: plugin.isDevicePlugin ? this.#askKubelet() : undefined,
      orderResults: this.#results,
    };
    this.#world.store.apply('gpunodes', name, { status });
  }

  get #isWorking() {
    return this.reader && this.#host.isUp && this.#host.isRegistered && !this.isSilent;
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
    const findings = this.#findingsOn(card, presence);
    const minor = card.isAmd ? renderMinorOf(card) : card.minor;
    const model = this.#world.setup.onDemand && productOf(card);
    return { ...place, minor, model, holders: card.processes, findings };
  }

  /** A reading dates from when this boot's agent first made it, however old its fault is. */
  #findingsOn(card, presence) {
    if (presence === 'Missing') return [finding('visibility', 'GpuMissing', this.#bootSeenAt)];
    const logged = this.reader.findingsOn(card);
    if (this.blindSince) return [...logged, finding('visibility', 'ProbeHung', this.blindSince)];
    const { fault } = card;
    if (!fault || fault.isOnlyLogged) return logged;
    const since = isoTime(Math.max(fault.since, Date.parse(this.#bootSeenAt)));
    return [...logged, finding(fault.check, fault.reason, since)];
  }

  #forgetEndedFaults() {
    const { name, cards } = this.#host;
    const ended = this.#world.store.get('gpunodes', name)?.spec?.endedFaults ?? [];
    for (const { uuid, bootId, sequence } of ended) {
      const card = cards.find((card) => card.uuid === uuid);
      const isIts = card && this.reader.findingsOn(card)[0]?.sequence === sequence;
      if (isIts && bootId === this.#bootId) this.reader.clear(card);
    }
  }

  #askKubelet() {
    const { workloads, store } = this.#world;
    const { name: node, plugin } = this.#host;
    const allocations = [...workloads.running.values()]
      .filter(({ offer }) => offer.node === node)
      .map(({ name, offer }) => ({ uuid: offer.card.uuid, namespace: WORK_NAMESPACE, name }));
    const allocatable = plugin.offers.map(({ card }) => card.uuid);
    const confirmed = store.get('gpunodes', node)?.spec?.podsToConfirm;
    return { allocations, allocatable, confirmed };
  }

  #renewLease() {
    if (!this.reader && !this.isHeldBack) return this.start();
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

    const { reader } = this;
    this.#isBusy = true;
    this.#record(order, 'Running', order.action);
    this.#world.clock.after(ORDER_MS, () => {
      this.#isBusy = false;
      const goesOn = this.reader === reader && this.#host.isUp && !this.isSilent;
      if (goesOn) this.#record(order, ...this.#carryOut(order));
    });
  }

  #carryOut({ action, uuid, askKubelet }) {
    const host = this.#host;
    const card = host.cards.find((card) => card.uuid === uuid && card.isOnBus);
    if (action !== 'Rescan') {
      if (!card) return [action === 'Remove' ? 'Succeeded' : 'Refused', 'it is not on this host'];
      if (askKubelet && this.#askKubelet().allocations.some((pod) => pod.uuid === uuid))
        return ['Refused', 'the kubelet has given it to a pod'];
      if (card.processes.length > 0) return ['Refused', 'a process holds the GPU'];
      if (this.blindSince) return ['Refused', 'nvidia-smi hangs'];
    }
    this.#world.judge.action({ kind: 'HostStep', step: action, uuid });
    if (action === 'Rescan') host.rescan();
    if (action === 'Remove') host.takeOffBus(card, 'Removed');
    if (action === 'Reset') {
      cure(card, 'reset');
      if (card.fault) return ['Failed', 'the reset has failed'];
      this.reader.catchUp();
      this.reader.clear(card);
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
