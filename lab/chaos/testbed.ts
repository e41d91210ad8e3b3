import PQueue from 'p-queue';
import { gpuName } from '../../model/gpu-uuid.ts';
import { GPUS, type GpuStatus } from '../../model/resources/gpu.ts';
import { MINUTE } from '../../model/time.ts';
import { newGpuCard } from '../hardware/host-tree.ts';
import { newAmdCard } from '../hardware/simulated-amd-host.ts';
import type { Snapshot } from '../invariants/snapshot.ts';
import type { Lab, LabNode } from '../lab.ts';
import { waitFor } from '../wait-for.ts';
import { changesInEtcd } from './etcd-watch.ts';
import { FabricTap } from './fabric-tap.ts';
import { Hardware, type FleetNode } from './hardware.ts';
import { Journal } from './journal.ts';
import { Replica, type Surroundings } from './replica.ts';
import { AGENT_FLAGS, BRAKES, CONTROLLER_FLAGS, leaderLeaseMsFor } from './settings.ts';
import { isPeerOf } from './socket-owner.ts';

/** These have NVIDIA's GPUs, and get more from the fabric. */
export const NODE_NAMES = ['node-1', 'node-2', 'node-3'] as const;
export const AMD_NODE = 'node-amd';
const BUILT_IN_GPUS = 4;
/** Not the pool's, so that a pod can ask for what only an attach gives it. */
const BUILT_IN_MODEL = 'NVIDIA H100 NVL';
const POOL_SIZE = 18;
const LOOK_INTERVAL_MS = 1000;
/** Injections can follow each other so that something waits for minutes, and rightly. */
const PATIENCE_MS = 10 * MINUTE;

/** The fleet of a chaos run, with everything in place that records what happens. */
export class Testbed implements Surroundings {
  readonly lab: Lab;
  readonly say: Surroundings['say'];
  readonly fail: Surroundings['fail'];
  /**
   * A controller manager of 1.34 that outlives its API server can obey a NoExecute rule for ever.
   * So either it restarts too, or no such rule is written.
   */
  readonly apiServerAlone: boolean;
  readonly leaderLeaseMs: number;
  readonly journal = new Journal();
  readonly turns = new PQueue({ concurrency: 1 });
  /** NVIDIA's. */
  readonly nodes: LabNode[] = [];
  readonly fleet: FleetNode[] = [];
  readonly agents: Replica[] = [];
  readonly controllers: Replica[] = [];
  readonly hardware: Hardware;
  readonly fabricTap: FabricTap;

  constructor(
    lab: Lab,
    { say, fail }: Pick<Surroundings, 'say' | 'fail'>,
    { apiServerAlone, durationMs }: { apiServerAlone: boolean; durationMs: number },
  ) {
    this.apiServerAlone = apiServerAlone;
    this.leaderLeaseMs = leaderLeaseMsFor(durationMs);
    this.lab = lab;
    this.say = say;
    this.fail = fail;
    this.hardware = new Hardware(this.fleet, lab.fabric, this.journal);
    this.fabricTap = new FabricTap(lab.fabric, this.nodes);
  }

  async start(): Promise<void> {
    this.#recordChanges().catch(this.fail);
    this.lab.fabric.pool.add(POOL_SIZE);
    const amdCards = Array.from({ length: BUILT_IN_GPUS }, () => newAmdCard());
    const [amdNode, ...nodes] = await Promise.all([
      this.lab.addAmdNode(AMD_NODE, amdCards),
      ...NODE_NAMES.map((name) => this.lab.addNode(name, builtInCards())),
    ]);
    this.nodes.push(...nodes);
    this.fleet.push(...nodes, amdNode);
    for (const node of this.fleet) await this.#addAgent(node);
    await this.#addControllers();
    const looking = setInterval(() => this.hardware.look(), LOOK_INTERVAL_MS);
    this.signal.addEventListener('abort', () => clearInterval(looking));
    await Promise.all(this.replicas.map((replica) => replica.start()));
  }

  get signal(): AbortSignal {
    return this.lab.context.signal;
  }

  get replicas(): Replica[] {
    return [...this.agents, ...this.controllers];
  }

  get leader(): Replica | undefined {
    return this.controllers.find(({ isLeader }) => isLeader);
  }

  get snapshot(): Snapshot {
    return this.journal.latest.snapshot(Date.now(), BRAKES, this.hardware.cards);
  }

  statusOf(uuid: string): GpuStatus | undefined {
    return this.journal.latest.get(GPUS, gpuName(uuid))?.status;
  }

  /** A probe that throws is tried again, so this also carries a call through an outage. */
  until<T>(what: string, probe: () => T | Promise<T>) {
    return waitFor(what, probe, { signal: this.signal, timeoutMs: PATIENCE_MS });
  }

  async #recordChanges(): Promise<void> {
    for await (const change of changesInEtcd(this.lab.cluster.ports.etcd, this.signal))
      this.journal.noteChange(change);
  }

  async #addAgent({ name, agent: program }: FleetNode): Promise<void> {
    const role = { name: `agent-${name}`, node: name, program, flags: AGENT_FLAGS };
    const agent = await Replica.prepare(role, this);
    agent.link.writeListeners.add(() => this.hardware.look());
    this.agents.push(agent);
  }

  async #addControllers(): Promise<void> {
    const { leaderLeaseMs, apiServerAlone } = this;
    const flags = {
      ...CONTROLLER_FLAGS,
      leaderLeaseDuration: `${leaderLeaseMs}ms`,
      evictByRule: !apiServerAlone,
    };
    for (const name of ['controller-a', 'controller-b']) {
      const program = await this.lab.addController({ name, withFabric: true });
      this.controllers.push(await Replica.prepare({ name, program, flags, leaderLeaseMs }, this));
    }
    this.fabricTap.onCall = (call, socket) => {
      const caller = this.controllers.find(({ program }) => isPeerOf(program.process.pid, socket));
      this.hardware.look();
      this.journal.note({ action: { ...call, author: caller?.link.author } });
    };
  }
}

function builtInCards() {
  return Array.from({ length: BUILT_IN_GPUS }, () => newGpuCard({ model: BUILT_IN_MODEL }));
}
