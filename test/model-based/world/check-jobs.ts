import { isoTime } from '../../../model/time.ts';
import { allocation, endProcess, ownedBy, startProcess } from './workloads.ts';

const SCHEDULING_MS = 500;
const RUN_MS = 2000;

/** The Job controller, the scheduler and the kubelet, as far as active checks need them. */
export class CheckJobs {
  #world;
  /** What each running pod has, by its UID. */
  #running = new Map();

  constructor(world) {
    this.#world = world;
    world.store.subscribe('jobs', ({ object, before, isGone }) => {
      if (isGone) world.clock.after(SCHEDULING_MS, () => this.#collect(object));
      else if (!before) world.clock.after(0, () => this.#createPod(object));
    });
  }

  get taken() {
    return [...this.#running.values()].map(({ offer }) => offer);
  }

  removePod({ metadata: { name, uid } }) {
    this.#free(uid);
    this.#world.store.remove('pods', name);
  }

  #collect(job) {
    const { store } = this.#world;
    const isIts = ({ metadata }) => metadata.ownerReferences?.[0].uid === job.metadata.uid;
    for (const pod of store.all('pods').filter(isIts)) this.removePod(pod);
    for (const { metadata } of store.all('resourceclaims').filter(isIts))
      store.remove('resourceclaims', metadata.name);
  }

  #createPod({ metadata: { name, namespace, uid }, spec: { template } }) {
    const pod = this.#world.store.apply('pods', `${name}-${uid}`, {
      metadata: { ...template.metadata, namespace, ...ownedBy('batch/v1', 'Job', name, uid) },
      spec: template.spec,
    });
    this.#schedule(pod);
  }

  #schedule(pod) {
    const { store, clock, scheduler } = this.#world;
    if (!store.get('pods', pod.metadata.name)) return;
    const claim = store.get('resourceclaims', pod.spec.resourceClaims[0].resourceClaimName);
    const { selectors, tolerations = [] } = claim?.spec.devices.requests[0].exactly ?? {};
    const terms = {
      toleratedKeys: tolerations.map(({ key }) => key),
      toleratesCordon: pod.spec.tolerations.some(({ key }) => key.endsWith('/unschedulable')),
    };
    const asksFor = (text) => selectors?.[0].cel.expression.includes(`"${text}"`);
    const required = pod.spec.affinity?.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution;
    const nodes = required?.nodeSelectorTerms[0].matchFields[0].values;
    const offer = scheduler.offers
      .filter(({ node }) => nodes?.includes(node) ?? true)
      .find(({ card, device, attributes }) =>
        card.isAmd
          ? asksFor(attributes?.type.string) && asksFor(card.pciAddress)
          : device === `gpu-${card.minor}` && asksFor(card.uuid),
      );
    if (offer && scheduler.isFree(offer, terms)) this.#run(pod, claim.metadata.name, offer);
    else clock.after(SCHEDULING_MS, () => this.#schedule(pod));
  }

  #run({ metadata: { name, uid } }, claim, offer) {
    const { store, clock, judge } = this.#world;
    const { card, node } = offer;
    const become = (phase, state) =>
      store.apply('pods', name, {
        spec: { nodeName: node },
        status: { phase, containerStatuses: [{ state }] },
      });
    this.#running.set(uid, { offer, claim });
    store.apply('resourceclaims', claim, { status: allocation([{ name, uid, offer }]) });
    become('Running', { running: { startedAt: isoTime(clock.now) } });
    if (card.isOnBus) startProcess(card, uid);
    clock.after(RUN_MS, () => {
      if (!this.#running.has(uid)) return;
      judge.note(card.flaw ? 'test fails' : 'test passes');
      become(card.flaw ? 'Failed' : 'Succeeded', { terminated: { exitCode: card.flaw ? 1 : 0 } });
      this.#free(uid);
    });
  }

  #free(uid) {
    const { store } = this.#world;
    if (!this.#running.has(uid)) return;
    const { offer, claim } = this.#running.get(uid);
    this.#running.delete(uid);
    endProcess(offer.card, uid);
    this.#world.hostOf(offer.node).agent.report();
    if (store.get('resourceclaims', claim)) store.apply('resourceclaims', claim, { status: null });
  }
}
