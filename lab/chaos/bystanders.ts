import { NODES } from '../../model/resources/core.ts';
import { DEVICE_TAINT_RULES } from '../../model/resources/dra.ts';
import { NVIDIA_DRIVER } from '../cluster/nvidia-slices.ts';
import { hasHold } from '../../model/resources/gpu.ts';
import type { LabNode } from '../lab.ts';
import { AMD_NODE, type Testbed } from './testbed.ts';
import type { Users } from './users.ts';

const THEIR_RULE = 'someone-elses';

/** What has to come through a run untouched: pods on sound GPUs, and what other people have set. */
export class Bystanders {
  /** The GPUs that no task may use. */
  readonly uuids = new Set<string>();
  /** The GPU that a person has drained for the whole run. */
  drained = '';
  readonly #testbed: Testbed;
  readonly #users: Users;
  readonly #checks = new Map<string, () => boolean>();

  constructor(testbed: Testbed, users: Users) {
    this.#testbed = testbed;
    this.#users = users;
  }

  async settleIn(): Promise<void> {
    const testbed = this.#testbed;
    const [first, second, third] = testbed.nodes as [LabNode, LabNode, LabNode];
    const builtIn = ({ host }: LabNode, index: number) => host.tree.bound()[index]?.uuid ?? '';
    this.#attachForeignDevice(second);
    await this.#users.askFor(1, third.name);
    const ofAmd = testbed.hardware.cards.find(({ node }) => node === AMD_NODE)?.uuid ?? '';
    const firstGpus = [...testbed.nodes.map((node) => builtIn(node, 0)), ofAmd];
    await Promise.all(firstGpus.map((uuid) => this.#runPod(uuid)));
    const attached = await testbed.until('the first fabric GPU', () =>
      testbed.snapshot.resources.find(({ status }) => status?.state === 'Online'),
    );
    await this.#runPod(attached.status?.device_id ?? '');
    await this.#taintFirstGpu(first);
    await this.#cordon(third);
    await this.#drain(builtIn(first, 1));
  }

  /** What is no longer as it was. */
  losses(): string[] {
    return [...this.#checks]
      .filter(([, isIntact]) => !isIntact())
      .map(([what]) => `${what} has not come through untouched`);
  }

  #attachForeignDevice({ machine }: LabNode): void {
    const foreign = this.#testbed.lab.fabric.pool.attach(machine);
    const uuid = foreign?.card.uuid ?? '';
    this.#testbed.hardware.foreign.add(uuid);
    this.uuids.add(uuid);
    this.#checks.set(`the foreign device ${uuid}`, () => foreign?.machine === machine);
  }

  async #runPod(uuid: string): Promise<void> {
    const users = this.#users;
    this.uuids.add(uuid);
    const name = await users.createPod('bystander', uuid);
    await this.#testbed.until(`${name} to run`, () => users.isRunning(name));
    const uid = users.pod(name)?.metadata.uid;
    this.#checks.set(
      `the pod ${name}`,
      () => users.isRunning(name) && users.pod(name)?.metadata.uid === uid,
    );
  }

  async #taintFirstGpu({ name }: LabNode): Promise<void> {
    const { lab, journal } = this.#testbed;
    const { metadata } = await lab.client.create(DEVICE_TAINT_RULES, {
      metadata: { name: THEIR_RULE },
      spec: {
        deviceSelector: { driver: NVIDIA_DRIVER, pool: name, device: 'gpu-0' },
        taint: { key: 'example.com/reserved', effect: 'NoSchedule' },
      },
    });
    const stored = () => journal.latest.get(DEVICE_TAINT_RULES, THEIR_RULE)?.metadata;
    this.#checks.set(
      "someone else's rule",
      () => stored()?.resourceVersion === metadata.resourceVersion,
    );
  }

  async #cordon({ name }: LabNode): Promise<void> {
    await this.#users.patch(NODES, name, { spec: { unschedulable: true } });
    this.#checks.set(
      "someone else's cordon",
      () => this.#testbed.journal.latest.get(NODES, name)?.spec.unschedulable === true,
    );
  }

  async #drain(uuid: string): Promise<void> {
    const isDrained = () => hasHold(this.#testbed.statusOf(uuid), 'Maintenance');
    this.drained = uuid;
    this.uuids.add(uuid);
    await this.#users.setDrained(uuid, true);
    await this.#testbed.until('the lasting drain', isDrained);
    this.#checks.set(`the drain of ${uuid}`, isDrained);
  }
}
