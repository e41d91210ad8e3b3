import { basename, join } from 'node:path';
import type PQueue from 'p-queue';
import { ShiftedClock } from '../clock/shifted-clock.ts';
import { ApiProxy } from '../cluster/api-proxy.ts';
import type { Flags, GpuwardenProcess } from '../gpuwarden-process.ts';
import type { Lab } from '../lab.ts';
import type { LabProcess } from '../processes/supervisor.ts';
import type { Journal, Mode } from './journal.ts';
import { Link } from './link.ts';

const LOST_LEASE = '"error":"lost the leader Lease","msg":"stopping"';

export interface Surroundings {
  lab: Lab;
  journal: Journal;
  /** gpuwarden refuses to start without its API server, so starts and outages take turns. */
  turns: PQueue;
  say: (line: string) => void;
  fail: (problem: unknown) => void;
}

interface Role {
  name: string;
  /** Absent for a controller. */
  node?: string;
  /** Absent for an agent. */
  leaderLeaseMs?: number;
  program: GpuwardenProcess;
  flags: Flags;
}

/** An agent or a controller with a proxy and a clock of its own, restarted as a kubelet would. */
export class Replica {
  readonly name: string;
  readonly program: GpuwardenProcess;
  readonly link: Link;
  readonly clock: ShiftedClock;
  /** It has got ready, and has not ended since. */
  isUp = false;
  /** That of a controller's running process. */
  mode: Mode | undefined;
  /** From its next start on. */
  nextMode: Mode | undefined;
  readonly #role: Role;
  readonly #surroundings: Surroundings;
  readonly #kubeconfig: string;
  #killed: LabProcess | undefined;

  static async prepare(role: Role, surroundings: Surroundings): Promise<Replica> {
    const { cluster, context } = surroundings.lab;
    const proxy = await ApiProxy.start(cluster);
    context.signal.addEventListener('abort', () => proxy.stop());
    const kubeconfig = await proxy.kubeconfigFor(role.node ? 'agent' : 'controller', role.node);
    return new Replica(role, surroundings, proxy, kubeconfig);
  }

  private constructor(role: Role, surroundings: Surroundings, proxy: ApiProxy, kubeconfig: string) {
    this.name = role.name;
    this.program = role.program;
    this.link = new Link(role.name, proxy, surroundings.journal, role.leaderLeaseMs);
    this.clock = new ShiftedClock(join(surroundings.lab.context.folder, `clock-of-${role.name}`));
    this.link.circumstances = () => ({ mode: this.mode, hasSkewedClock: this.clock.isSkewed });
    this.nextMode = role.flags.mode as Mode | undefined;
    this.#role = role;
    this.#surroundings = surroundings;
    this.#kubeconfig = kubeconfig;
  }

  get isLeader(): boolean {
    return this.isUp && this.link.holdsLease;
  }

  async start(): Promise<void> {
    await this.#surroundings.turns.add(() => {
      this.link.forgetProcess();
      this.mode = this.nextMode;
      const flags = { ...this.#role.flags, mode: this.mode, kubeconfig: this.#kubeconfig };
      // It can win and lose the Lease before it is ready, and is then started again.
      return this.program.start(flags, this.clock.variables).catch((error: unknown) => {
        if (!this.program.process.hasExited) throw error;
      });
    });
    this.isUp = !this.program.process.hasExited;
    this.#restartAfter(this.program.process).catch(this.#surroundings.fail);
  }

  async kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    this.#killed = this.program.process;
    await this.#killed.stop(signal);
  }

  async #restartAfter(running: LabProcess): Promise<void> {
    const { lab, say } = this.#surroundings;
    const code = await running.exited;
    this.isUp = false;
    if (lab.context.signal.aborted) return;
    if (running !== this.#killed) {
      if (code !== 1 || !running.output().includes(LOST_LEASE))
        throw new Error(`${this.name} exited with ${code}; see ${basename(running.logFile)}`);
      say(`  ${this.name} has lost its Lease, and exits`);
    }
    await this.start();
  }
}
