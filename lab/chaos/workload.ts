import { pause } from '../../adapters/timing.ts';
import { MANAGED_BY_LABEL } from '../../model/resources/metadata.ts';
import { MINUTE, SECOND } from '../../model/time.ts';
import { GpuTasks, type Task } from './gpu-tasks.ts';
import type { Random } from './random.ts';
import { NODE_NAMES, type Testbed } from './testbed.ts';
import type { Users } from './users.ts';

const FABRIC_PATIENCE_MS = 3 * MINUTE;
/** Than a person's request ever has on a node. */
const MORE_GPUS = 3;

/** The work that goes on under the injections: faults and repairs, pods, drains and resizes. */
export class Workload {
  readonly #testbed: Testbed;
  readonly #users: Users;
  readonly #gpuTasks: GpuTasks;
  readonly #ending = new AbortController();

  constructor(testbed: Testbed, users: Users, spared: Set<string>) {
    this.#testbed = testbed;
    this.#users = users;
    this.#gpuTasks = new GpuTasks(testbed, users, spared, this.#rest.bind(this));
    testbed.signal.addEventListener('abort', () => this.end());
  }

  /** Resolves after `end`, once each task has finished its round, and has had at least one. */
  async run(random: Random): Promise<void> {
    const [first, second] = NODE_NAMES;
    const tasks: Task[] = [
      ...this.#gpuTasks.all,
      (random) => this.#growAndShrink(random, first),
      (random) => this.#resizeRegardless(random, second),
      (random) => this.#passThrough(random),
      (random) => this.#passThrough(random),
      (random) => this.#awaitPool(random),
      (random) => this.#giveUpOnPool(random),
    ];
    await Promise.all(tasks.map((task) => this.#repeat(task, random.fork())));
  }

  end(): void {
    this.#ending.abort();
  }

  async #repeat(task: Task, random: Random): Promise<void> {
    let hasWorked = false;
    while (!hasWorked || !this.#ending.signal.aborted) {
      hasWorked = (await task(random.fork())) || hasWorked;
      await pause(random.between(500, 3000), this.#testbed.signal);
      this.#testbed.signal.throwIfAborted();
    }
  }

  #rest(random: Random, leastSeconds: number, mostSeconds: number): Promise<void> {
    return pause(random.between(leastSeconds * SECOND, mostSeconds * SECOND), this.#ending.signal);
  }

  async #growAndShrink(random: Random, node: string): Promise<boolean> {
    const testbed = this.#testbed;
    const states = () =>
      testbed.snapshot.resources
        .filter(({ metadata }) => metadata.labels?.[MANAGED_BY_LABEL] === node)
        .map(({ status }) => status?.state);
    for (const size of [2, 1]) {
      await this.#users.askFor(size, node);
      await this.#awaitFabric(
        `${size} fabric GPUs on ${node}`,
        () => states().length === size && states().every((state) => state === 'Online'),
      );
      await this.#rest(random, 1, 5);
    }
    return true;
  }

  /** Faults and swaps can keep undoing its work, so a user may give up. Once they end, it is due. */
  #awaitFabric(what: string, isDone: () => boolean): Promise<unknown> {
    const deadline = performance.now() + FABRIC_PATIENCE_MS;
    const givesUp = () => performance.now() > deadline && !this.#ending.signal.aborted;
    return this.#testbed.until(what, () => isDone() || givesUp());
  }

  /** It does not wait for the last resize, so attaches and detaches are called off half-way. */
  async #resizeRegardless(random: Random, node: string): Promise<boolean> {
    await this.#users.askFor(random.between(0, 2), node, true);
    await this.#rest(random, 2, 15);
    return true;
  }

  async #passThrough(random: Random): Promise<boolean> {
    const pod = await this.#users.createPod('job');
    await this.#rest(random, 3, 12);
    await this.#users.deletePod(pod);
    return true;
  }

  /** The pool and the nodes have room for it, so a pod that is stranded keeps the run from ending. */
  async #awaitPool(random: Random): Promise<boolean> {
    const users = this.#users;
    const pod = await users.createPodForPool(MORE_GPUS);
    const isServed = () => this.#testbed.journal.boundPods.has(pod);
    await this.#awaitFabric(`GPUs for ${pod}`, isServed);
    await this.#rest(random, 3, 12);
    await users.deletePod(pod);
    // Long enough for its GPUs to go back.
    await this.#rest(random, 10, 30);
    return isServed();
  }

  /** It may be gone before its GPU has come. */
  async #giveUpOnPool(random: Random): Promise<boolean> {
    const pod = await this.#users.createPodForPool(1);
    await this.#rest(random, 1, 15);
    await this.#users.deletePod(pod);
    await this.#rest(random, 5, 15);
    return true;
  }
}
