import { VENDOR_PROFILES } from '../../../cli/vendor-profiles.ts';
import { CONTROLLER_METRICS } from '../../../exporter/controller-metrics.ts';
import { fullName } from '../../../exporter/metric.ts';
import { Controller } from '../../../reconciler/controller.ts';
import { Link } from './link.ts';

export const NAMESPACE = 'gpuwarden';
const RESTART_MS = 2000;
/** What it had sent has landed by then. */
const LAST_WRITES_MS = 10;

/** One process of the product's own controller. When it ends, another takes its place. */
export class Replica {
  isDead = false;
  frozenUntil = 0;
  link;
  /** As they were when it started. */
  settings;
  #world;
  #controller;
  #stopping = new AbortController();

  constructor(world) {
    this.#world = world;
    this.settings = world.settings;
    this.link = new Link(world, this);
    world.clock.after(0, () => this.#run(), this);
  }

  get hasLostElection() {
    return this.#world.settings.leaderElect && this.#world.leader !== this;
  }

  crash() {
    if (this.isDead) return;
    this.isDead = true;
    const { clock, replicas, judge } = this.#world;
    if (!this.hasLostElection) clock.after(LAST_WRITES_MS, () => judge.noteCrash());
    clock.after(RESTART_MS, () => (replicas[replicas.indexOf(this)] = new Replica(this.#world)));
  }

  stop() {
    this.#world.clock.after(0, () => this.#stopping.abort(), this);
  }

  /** Nothing unless it speaks for the fleet. */
  metrics() {
    const snapshot = this.isDead ? undefined : this.#controller?.fleetSnapshot();
    if (!snapshot) return undefined;
    return CONTROLLER_METRICS.filter((metric) => 'samples' in metric).flatMap((metric) =>
      metric
        .samples(snapshot)
        .filter(({ value }) => value !== undefined)
        .map(({ labels = {} }) => ({ name: fullName(metric), labels })),
    );
  }

  async #run() {
    const { fabric, judge } = this.#world;
    this.#controller = new Controller({
      access: { server: 'http://model.invalid', requestOptions: async () => ({ link: this.link }) },
      vendors: VENDOR_PROFILES,
      settings: this.settings,
      namespace: NAMESPACE,
      log: loggerFor(judge),
      connectFabric: ({ guardChange }) => fabric.connect(this, guardChange),
    });
    await this.#controller.run(this.#stopping.signal).catch(({ message }) => judge.note(message));
    this.crash();
  }
}

/** Errors of the product's own making, which a retry would hide. */
const DEFECT = /is not a function|is not iterable|Cannot read properties|Invalid input/;

function loggerFor(judge) {
  const ignore = () => undefined;
  const warn = (fields, message = fields) => {
    const { error } = fields;
    if (message.startsWith?.('many nodes fail at once')) judge.note('holds postponed');
    if (!error) return;
    if (DEFECT.test(error)) judge.breaches.push(`the controller is at fault: ${error}`);
    judge.tell(() => `log: ${message}: ${error}`);
  };
  const log = { debug: ignore, info: ignore, warn, error: warn, child: () => log };
  return log;
}
