import { pause } from '../../adapters/timing.ts';
import { gpuName } from '../../model/gpu-uuid.ts';
import { hasHold, holdsInForce, isInService } from '../../model/resources/gpu.ts';
import { MINUTE, SECOND } from '../../model/time.ts';
import { cardOf, claimsOn, publishedNames, subjectOf, type Card } from '../invariants/snapshot.ts';
import type { Fault } from './hardware.ts';
import type { Random } from './random.ts';
import { AMD_NODE, type Testbed } from './testbed.ts';
import type { Users } from './users.ts';

const POD_START_MS = 15 * SECOND;
const LONGEST_RESET_MS = MINUTE;
const WRONG_EVICTION_MS = 5 * SECOND;
const APPLICATION_XID = 13;

/** One round of work. It gives false if it found nothing to work on. */
export type Task = (random: Random) => Promise<boolean>;

type Rest = (random: Random, leastSeconds: number, mostSeconds: number) => Promise<void>;
type Suits = (card: Card) => boolean;

const isBuiltIn: Suits = ({ origin }) => origin === 'BuiltIn';
const isOfFabric: Suits = ({ origin }) => origin === 'Fabric';
const isAmd: Suits = ({ node }) => node === AMD_NODE;
const isBuiltInNvidia: Suits = (card) => isBuiltIn(card) && !isAmd(card);

/** Breaks or drains one GPU at a time, and sees it back into service. */
export class GpuTasks {
  readonly all: Task[] = [
    (random) =>
      this.#underPod(random, isBuiltInNvidia, (uuid, pod) => this.#break(uuid, 'FatalXid', pod)),
    (random) => this.#breakAny(random),
    (random) => this.#loseFabricGpu(random),
    (random) => this.#breakAmd(random),
    (random) => this.#startOnOldEvidence(random),
    (random) => this.#drain(random),
    (random) => this.#logHarmlessXid(random),
  ];
  readonly #testbed: Testbed;
  readonly #users: Users;
  readonly #spared: Set<string>;
  readonly #rest: Rest;
  readonly #taken = new Set<string>();

  constructor(testbed: Testbed, users: Users, spared: Set<string>, rest: Rest) {
    this.#testbed = testbed;
    this.#users = users;
    this.#spared = spared;
    this.#rest = rest;
  }

  async #loseFabricGpu(random: Random): Promise<boolean> {
    const hasWorked = await this.#underPod(random, isOfFabric, (uuid) =>
      this.#break(uuid, 'FellOffBus'),
    );
    // A swap takes long, and holds up the resizes.
    if (hasWorked) await this.#rest(random, 15, 45);
    return hasWorked;
  }

  /** Whoever happens to be on the GPU, and whatever else is about to happen to it. */
  #breakAny(random: Random): Promise<boolean> {
    const fault = random.pick(['FatalXid', 'RemapPending'] as const);
    return this.#withGpu(
      random,
      (card) => !isAmd(card),
      async (uuid) => {
        await this.#break(uuid, fault);
        return true;
      },
    );
  }

  /** The pod stays, since this only taints. The driver's own reset is the repair. */
  async #breakAmd(random: Random): Promise<boolean> {
    const testbed = this.#testbed;
    let wasHeld = false;
    await this.#underPod(random, isAmd, async (uuid, pod) => {
      testbed.hardware.break(uuid, 'UncorrectableError');
      // Worse faults may keep it out of the budget for longer than a reset can last.
      const deadline = performance.now() + LONGEST_RESET_MS;
      await testbed.until(
        `the hold of ${uuid}`,
        () => this.#isHeld(uuid) || performance.now() > deadline,
      );
      wasHeld = this.#isHeld(uuid);
      await this.#rest(random, 1, 8);
      testbed.hardware.finishDriverReset(uuid);
      await this.#users.deletePod(pod);
      await this.#awaitRepair(uuid, 'UncorrectableError');
    });
    // It shares the budget with NVIDIA's faults.
    await this.#rest(random, 10, 30);
    return wasHeld;
  }

  /** A fault that is only observed, and then a pod that has to outlast the return to enforce. */
  async #startOnOldEvidence(random: Random): Promise<boolean> {
    const testbed = this.#testbed;
    const users = this.#users;
    if (testbed.leader?.mode !== 'observe') return true;
    await this.#withGpu(random, this.#idle(isBuiltInNvidia), async (uuid) => {
      testbed.hardware.break(uuid, 'FatalXid');
      await this.#awaitVerdict(uuid);
      const pod = await users.createPod('latecomer', uuid);
      await testbed.until(
        `the hold of ${uuid}`,
        () => this.#isHeld(uuid) || !testbed.hardware.faults.has(uuid),
      );
      // Time for a wrong eviction, by the controller's backstop too.
      await pause(WRONG_EVICTION_MS, testbed.signal);
      await users.deletePod(pod);
      await this.#awaitRepair(uuid, 'FatalXid');
      return true;
    });
    return true;
  }

  #awaitVerdict(uuid: string): Promise<unknown> {
    const testbed = this.#testbed;
    return testbed.until(
      `a hold or a deferral of ${uuid}`,
      () =>
        this.#isHeld(uuid) ||
        testbed.statusOf(uuid)?.deferred.length ||
        !testbed.hardware.faults.has(uuid),
    );
  }

  /** Sees the fault through to its end. */
  async #break(uuid: string, fault: Fault, pod?: string): Promise<void> {
    const testbed = this.#testbed;
    testbed.hardware.break(uuid, fault);
    if (pod) {
      // A controller whose cache lacked the pod at the time of the fault lets it finish.
      const isSpared = () =>
        testbed.statusOf(uuid)?.deferred.some(({ cause }) => cause === 'History');
      await testbed.until(`${pod} to go or be spared`, () => !this.#users.pod(pod) || isSpared());
      await this.#users.deletePod(pod);
    }
    await this.#awaitRepair(uuid, fault);
  }

  async #awaitRepair(uuid: string, fault: Fault): Promise<void> {
    const testbed = this.#testbed;
    const staysOnNode = cardOf(testbed.snapshot, uuid)?.origin === 'BuiltIn';
    const isRepaired = () => !testbed.hardware.faults.has(uuid) && !this.#isHeld(uuid);
    // One on the fabric is swapped instead.
    const needsPerson = () => staysOnNode && hasHold(testbed.statusOf(uuid), 'RepeatOffender');
    await testbed.until(
      `the repair of ${uuid} after ${fault}`,
      () => isRepaired() || needsPerson(),
    );
    if (needsPerson()) await this.#releaseRepeatOffender(uuid);
  }

  async #releaseRepeatOffender(uuid: string): Promise<void> {
    const testbed = this.#testbed;
    // Until it has got its rule and the scheduler has seen that, a pod can still land.
    await testbed.until(`the rule for ${uuid}`, () =>
      testbed.snapshot.rules.some((rule) => subjectOf(rule) === gpuName(uuid)),
    );
    await pause(2 * SECOND, testbed.signal);
    await testbed.until(`${uuid} to be empty`, () => claimsOn(testbed.snapshot, uuid).length === 0);
    if (testbed.hardware.faults.has(uuid)) testbed.hardware.resetByHand(uuid);
    await testbed.until(`${uuid} to read well`, () => testbed.statusOf(uuid)?.health === 'Healthy');
    await this.#users.undrain(uuid);
    await testbed.until(`${uuid} to be back after its release`, () => !this.#isHeld(uuid));
    // A release covers all evidence up to its time, and clocks agree only to a few seconds.
    await pause(3 * SECOND, testbed.signal);
  }

  #drain(random: Random): Promise<boolean> {
    const testbed = this.#testbed;
    return this.#underPod(random, isBuiltIn, async (uuid, pod) => {
      await this.#users.setDrained(uuid, true);
      await testbed.until(`the drain of ${pod} from ${uuid}`, () => !this.#users.pod(pod));
      await this.#rest(random, 0, 5);
      await this.#users.setDrained(uuid, false);
      await testbed.until(`the drain of ${uuid} to end`, () => !this.#isHeld(uuid));
    });
  }

  async #logHarmlessXid(random: Random): Promise<boolean> {
    const { hardware } = this.#testbed;
    const { uuid } = random.pick(hardware.cards.filter(isBuiltInNvidia));
    hardware.logXid(uuid, APPLICATION_XID);
    await this.#rest(random, 5, 15);
    return true;
  }

  /** Does the work on a GPU that runs a pod, which only an eviction will remove before the end. */
  #underPod(
    random: Random,
    suits: Suits,
    work: (uuid: string, pod: string) => Promise<void>,
  ): Promise<boolean> {
    const testbed = this.#testbed;
    const users = this.#users;
    return this.#withGpu(random, this.#idle(suits), async (uuid) => {
      const pod = await users.createPod('victim', uuid);
      const deadline = performance.now() + POD_START_MS;
      await testbed.until(pod, () => users.isRunning(pod) || performance.now() > deadline);
      const isReady = users.isRunning(pod) && this.#isInService(uuid);
      if (isReady) await work(uuid, pod);
      await users.deletePod(pod);
      return isReady;
    });
  }

  #idle(suits: Suits): Suits {
    return (card) => suits(card) && claimsOn(this.#testbed.snapshot, card.uuid).length === 0;
  }

  /** Keeps other tasks off the GPU meanwhile. */
  async #withGpu(
    random: Random,
    suits: Suits,
    work: (uuid: string) => Promise<boolean>,
  ): Promise<boolean> {
    const free = this.#testbed.hardware.cards
      .filter(({ uuid }) => !this.#taken.has(uuid) && !this.#spared.has(uuid))
      .filter((card) => this.#isInService(card.uuid) && suits(card));
    if (free.length === 0) return false;
    const { uuid } = random.pick(free);
    this.#taken.add(uuid);
    return work(uuid).finally(() => this.#taken.delete(uuid));
  }

  /** Also while its Node is away. */
  #isHeld(uuid: string): boolean {
    const status = this.#testbed.statusOf(uuid);
    const isOnNode = this.#testbed.hardware.cards.some((card) => card.uuid === uuid && card.node);
    const putAside = isOnNode ? (status?.onDeletedNode?.holds ?? []) : [];
    return holdsInForce(status).length + putAside.length > 0;
  }

  #isInService(uuid: string): boolean {
    const { snapshot } = this.#testbed;
    const status = this.#testbed.statusOf(uuid);
    return (
      snapshot.cards.some((card) => card.uuid === uuid && card.isOnBus) &&
      [...publishedNames(snapshot).values()].includes(uuid) &&
      isInService(status)
    );
  }
}
