import type { LabProcess } from '../processes/supervisor.ts';
import { DRIVER_ROOT, type HostTree } from './host-tree.ts';

const CONTAINER_DAEMON = 'nvidia-persistenced';

/** What a process is called, and whose it is. */
export interface Owner {
  command: string;
  podUid?: string;
  unit?: string;
}

interface Host {
  tree: HostTree;
  startMonitor(owner: Owner): LabProcess;
}

/** A host's daemons. Each keeps open every GPU that was there when it started. */
export class Daemons {
  readonly #host: Host;
  readonly #commands = new Map<string, string>();
  readonly #running = new Map<string, LabProcess>();
  readonly #obeying = new Set<string>();

  constructor(host: Host) {
    this.#host = host;
  }

  /** A name that ends in .service is a systemd unit. The other one is the driver container's daemon. */
  start(name: string, command = name): void {
    const { tree } = this.#host;
    const owner = name === CONTAINER_DAEMON ? { podUid: crypto.randomUUID() } : { unit: name };
    const started = this.#host.startMonitor({ command, ...owner });
    this.#commands.set(name, command);
    this.#running.set(name, started);
    if (name === CONTAINER_DAEMON)
      tree.write(`${DRIVER_ROOT}/var/run/${name}/${name}.pid`, `${started.pid}\n`);
  }

  isRunning(name: string): boolean {
    return this.#running.get(name)?.hasExited === false;
  }

  /** Carries out what the simulated systemctl has asked for. */
  obey(): void {
    for (const [name, command] of this.#commands) {
      const order = this.#host.tree.read(`daemons/${name}/order`);
      if (order && !this.#obeying.has(name)) void this.#carryOut(name, command, order);
    }
  }

  async #carryOut(name: string, command: string, order: string): Promise<void> {
    this.#obeying.add(name);
    if (order === 'stop') await this.#running.get(name)?.stop();
    else if (!this.isRunning(name)) this.start(name, command);
    this.#host.tree.write(`daemons/${name}/order`, '');
    this.#obeying.delete(name);
  }
}
