/** What Kubernetes knows of rules, cordons and offers of the pool, which it hears of late. */
export class Scheduler {
  #world;
  #heard = { devicetaintrules: new Map(), nodes: new Map(), resourceslices: new Map() };

  constructor(world) {
    const { store, clock, setup } = world;
    this.#world = world;
    for (const [plural, heard] of Object.entries(this.#heard)) {
      store.subscribe(plural, ({ object, isGone }) =>
        clock.after(setup.schedulerLagMs, () => {
          if (isGone) heard.delete(object.metadata.name);
          else heard.set(object.metadata.name, object);
        }),
      );
    }
  }

  get offers() {
    return this.#world.hosts.flatMap(({ plugin }) => plugin.offers);
  }

  get poolSlices() {
    return [...this.#heard.resourceslices.values()].filter(({ spec }) => !spec.nodeName);
  }

  /** For a claim that is allocated already, this is all that counts. */
  isOpen(name, { toleratesCordon = false } = {}) {
    const { isUp, isRegistered } = this.#world.hostOf(name);
    const node = this.#heard.nodes.get(name);
    return isUp && isRegistered && node && (toleratesCordon || !node.spec.unschedulable);
  }

  isFree(offer, { toleratedKeys = [], toleratesCordon = false } = {}) {
    const isTolerated = ({ key, effect }) => effect === 'NoSchedule' && toleratedKeys.includes(key);
    const { workloads, checkJobs, claimingPods } = this.#world;
    return (
      this.isOpen(offer.node, { toleratesCordon }) &&
      this.#taintsOn(offer).every(isTolerated) &&
      ![workloads, checkJobs, claimingPods].some(({ taken }) =>
        taken.some((one) => isSame(one, offer)),
      )
    );
  }

  /** Kubernetes misses a pod whose device has left its slice. */
  evictsFrom(offer) {
    return (
      this.#taintsOn(offer).some(({ effect }) => effect === 'NoExecute') &&
      this.offers.some((listed) => isSame(listed, offer))
    );
  }

  #taintsOn({ node, device }) {
    if (!device) return [];
    return [...this.#heard.devicetaintrules.values()]
      .filter(({ spec }) => spec.deviceSelector.pool === node)
      .filter(({ spec }) => (spec.deviceSelector.device ?? device) === device)
      .map(({ spec }) => spec.taint);
  }
}

function isSame(a, b) {
  return a.device ? a.node === b.node && a.device === b.device : a.card === b.card;
}
