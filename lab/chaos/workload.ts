import { pause } from '../../adapters/timing.ts';
import { gpuName } from '../../model/gpu-uuid.ts';
import { hasHold, holdsInForce } from '../../model/resources/gpu.ts';
import { SECOND } from '../../model/time.ts';
import { cardOf, claimsOn, publishedNames, subjectOf, type Card } from '../invariants/scene.ts';
import { NODE_NAMES, type Arena } from './arena.ts';
import type { Dice } from './dice.ts';
import type { Fault } from './hardware.ts';
import type { People } from './people.ts';

const POD_START_MS = 15 * SECOND;
const APPLICATION_XID = 13;

/** One round of work. It gives false if it found nothing to work on. */
type Chore = (dice: Dice) => Promise<boolean>;

/** The work that goes on under the strikes: faults and repairs, pods, drains and resizes. */
export class Workload {
  readonly #arena: Arena;
  readonly #people: People;
  readonly #spared: Set<string>;
  readonly #taken = new Set<string>();
  readonly #ending = new AbortController();

  constructor(arena: Arena, people: People, spared: Set<string>) {
    this.#arena = arena;
    this.#people = people;
    this.#spared = spared;
    arena.signal.addEventListener('abort', () => this.end());
  }

  /** Resolves after `end`, once each chore has finished its round, and has had at least one. */
  async run(dice: Dice): Promise<void> {
    const [first, second] = NODE_NAMES;
    const chores: Chore[] = [
      (dice) => this.#breakUnderPod(dice, 'BuiltIn', 'FatalXid'),
      (dice) => this.#breakAny(dice),
      (dice) => this.#breakUnderPod(dice, 'Fabric', 'FellOffBus'),
      (dice) => this.#drain(dice),
      (dice) => this.#growAndShrink(dice, first),
      (dice) => this.#resizeRegardless(dice, second),
      (dice) => this.#passThrough(dice),
      (dice) => this.#passThrough(dice),
      (dice) => this.#logHarmlessXid(dice),
    ];
    await Promise.all(chores.map((chore) => this.#repeat(chore, dice.fork())));
  }

  end(): void {
    this.#ending.abort();
  }

  async #repeat(chore: Chore, dice: Dice): Promise<void> {
    let hasWorked = false;
    while (!hasWorked || !this.#ending.signal.aborted) {
      hasWorked = (await chore(dice.fork())) || hasWorked;
      await pause(dice.between(500, 3000), this.#arena.signal);
      this.#arena.signal.throwIfAborted();
    }
  }

  #rest(dice: Dice, leastSeconds: number, mostSeconds: number): Promise<void> {
    return pause(dice.between(leastSeconds * SECOND, mostSeconds * SECOND), this.#ending.signal);
  }

  async #breakUnderPod(dice: Dice, origin: Card['origin'], fault: Fault): Promise<boolean> {
    const hasWorked = await this.#underPod(dice, origin, (uuid) => this.#break(uuid, fault));
    // A swap takes long, and holds up the resizes.
    if (hasWorked && origin === 'Fabric') await this.#rest(dice, 15, 45);
    return hasWorked;
  }

  /** Whoever happens to be on the GPU, and whatever else is about to happen to it. */
  #breakAny(dice: Dice): Promise<boolean> {
    const fault = dice.pick(['FatalXid', 'RemapPending'] as const);
    return this.#withGpu(
      dice,
      () => true,
      async (uuid) => {
        await this.#break(uuid, fault);
        return true;
      },
    );
  }

  /** Sees the fault through to its end. */
  async #break(uuid: string, fault: Fault): Promise<void> {
    const arena = this.#arena;
    const isBuiltIn = cardOf(arena.scene, uuid)?.origin === 'BuiltIn';
    const isRepaired = () => !arena.hardware.faults.has(uuid) && !this.#isHeld(uuid);
    // One on the fabric is swapped instead.
    const needsPerson = () => isBuiltIn && hasHold(arena.statusOf(uuid), 'RepeatOffender');
    arena.hardware.break(uuid, fault);
    await arena.until(`the repair of ${uuid} after ${fault}`, () => isRepaired() || needsPerson());
    if (needsPerson()) await this.#releaseRepeatOffender(uuid);
  }

  async #releaseRepeatOffender(uuid: string): Promise<void> {
    const arena = this.#arena;
    // Until it has got its rule and the scheduler has seen that, a pod can still land.
    await arena.until(`the rule for ${uuid}`, () =>
      arena.scene.rules.some((rule) => subjectOf(rule) === gpuName(uuid)),
    );
    await pause(2 * SECOND, arena.signal);
    await arena.until(`${uuid} to be empty`, () => claimsOn(arena.scene, uuid).length === 0);
    arena.hardware.resetByHand(uuid);
    await arena.until(`${uuid} to read well`, () => arena.statusOf(uuid)?.health === 'Healthy');
    await this.#people.undrain(uuid);
    await arena.until(`${uuid} to be back after its release`, () => !this.#isHeld(uuid));
    // A release covers all evidence up to its time, and clocks agree only to a few seconds.
    await pause(3 * SECOND, arena.signal);
  }

  #drain(dice: Dice): Promise<boolean> {
    const arena = this.#arena;
    return this.#underPod(dice, 'BuiltIn', async (uuid, pod) => {
      await this.#people.setDrained(uuid, true);
      await arena.until(`the drain of ${pod} from ${uuid}`, () => !this.#people.pod(pod));
      await this.#rest(dice, 0, 5);
      await this.#people.setDrained(uuid, false);
      await arena.until(
        `the drain of ${uuid} to end`,
        () => !hasHold(arena.statusOf(uuid), 'Maintenance'),
      );
    });
  }

  async #growAndShrink(dice: Dice, node: string): Promise<boolean> {
    const arena = this.#arena;
    const states = () =>
      arena.scene.resources
        .filter(({ spec }) => spec.target_node === node)
        .map(({ status }) => status?.state);
    for (const size of [2, 1]) {
      await this.#people.askFor(size, node);
      await arena.until(
        `${size} fabric GPUs on ${node}`,
        () => states().length === size && states().every((state) => state === 'Online'),
      );
      await this.#rest(dice, 1, 5);
    }
    return true;
  }

  /** It does not wait for the last resize, so attaches and detaches are called off half-way. */
  async #resizeRegardless(dice: Dice, node: string): Promise<boolean> {
    await this.#people.askFor(dice.between(0, 2), node, true);
    await this.#rest(dice, 2, 15);
    return true;
  }

  async #passThrough(dice: Dice): Promise<boolean> {
    const pod = await this.#people.createPod('job');
    await this.#rest(dice, 3, 12);
    await this.#people.deletePod(pod);
    return true;
  }

  async #logHarmlessXid(dice: Dice): Promise<boolean> {
    const { hardware } = this.#arena;
    const { uuid } = dice.pick(hardware.cards.filter(({ origin }) => origin === 'BuiltIn'));
    hardware.nodeOf(uuid).host.logXid(uuid, APPLICATION_XID);
    await this.#rest(dice, 5, 15);
    return true;
  }

  /** Does the work on a GPU that runs a pod, which only an eviction will remove before the end. */
  #underPod(
    dice: Dice,
    origin: Card['origin'],
    work: (uuid: string, pod: string) => Promise<void>,
  ): Promise<boolean> {
    const arena = this.#arena;
    const people = this.#people;
    const suits = (card: Card) =>
      card.origin === origin && claimsOn(arena.scene, card.uuid).length === 0;
    return this.#withGpu(dice, suits, async (uuid) => {
      const pod = await people.createPod('victim', uuid);
      const deadline = performance.now() + POD_START_MS;
      await arena.until(pod, () => people.isRunning(pod) || performance.now() > deadline);
      const isReady = people.isRunning(pod) && this.#isInService(uuid);
      if (isReady) await work(uuid, pod);
      await people.deletePod(pod);
      return isReady;
    });
  }

  /** Keeps other chores off the GPU meanwhile. */
  async #withGpu(
    dice: Dice,
    suits: (card: Card) => boolean,
    work: (uuid: string) => Promise<boolean>,
  ): Promise<boolean> {
    const free = this.#arena.hardware.cards
      .filter(({ uuid }) => !this.#taken.has(uuid) && !this.#spared.has(uuid))
      .filter((card) => this.#isInService(card.uuid) && suits(card));
    if (free.length === 0) return false;
    const { uuid } = dice.pick(free);
    this.#taken.add(uuid);
    return work(uuid).finally(() => this.#taken.delete(uuid));
  }

  #isHeld(uuid: string): boolean {
    return holdsInForce(this.#arena.statusOf(uuid)).length > 0;
  }

  #isInService(uuid: string): boolean {
    const { scene } = this.#arena;
    const status = this.#arena.statusOf(uuid);
    return (
      scene.cards.some((card) => card.uuid === uuid && card.isOnBus) &&
      [...publishedNames(scene).values()].includes(uuid) &&
      status?.holds.length === 0
    );
  }
}
