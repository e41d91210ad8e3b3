import type { Logger } from 'pino';
import type { HostChecks } from '../../checks/host/host-checks.ts';
import { messageOf } from '../../model/errors.ts';
import {
  outstandingOrder,
  type GpuNode,
  type Order,
  type OrderResult,
} from '../../model/resources/gpu-node.ts';
import type { AgentSettings } from '../../model/settings/definitions.ts';
import { plainLine } from '../../model/text.ts';
import { isoTime } from '../../model/time.ts';
import { HostSteps, Refusal } from './host-steps.ts';

const RESULTS_KEPT = 16;

export interface OrderRunnerOptions {
  host: HostChecks;
  settings: AgentSettings;
  bootId: string;
  log: Logger;
  /** Stores the report, results included, and returns the GpuNode as it is then. */
  flush: () => Promise<GpuNode>;
}

/** Carries out the controller's orders, one at a time. */
export class OrderRunner {
  results: OrderResult[];
  /** The agent's own nvidia-smi would hold the GPU, so its probes pause while this is set. */
  isBusy = false;
  readonly #options: OrderRunnerOptions;
  readonly #steps: HostSteps;

  constructor(options: OrderRunnerOptions, restored: OrderResult[]) {
    this.#options = options;
    this.#steps = new HostSteps(options.host, options.settings);
    this.results = restored;
  }

  async attendTo(gpuNode: GpuNode | undefined): Promise<void> {
    const order = outstandingOrder(gpuNode);
    if (!order) return;
    const state = this.results.find(({ id }) => id === order.id)?.state;
    if (state === undefined || state === 'Running') await this.#run(order, state === 'Running');
    await this.#options.flush();
  }

  async #run(order: Order, wasInterrupted: boolean): Promise<void> {
    const { host, flush } = this.#options;
    const objection = this.#objection(order, wasInterrupted);
    if (objection) return this.#record(order, 'Refused', objection);

    // The controller withdraws only an order that is not running, so after this write it stands.
    this.#record(order, 'Running', `${order.action} of ${order.uuid}`);
    if ((await flush()).spec?.order?.id !== order.id) {
      return this.#record(order, 'Refused', 'the order was withdrawn');
    }

    this.isBusy = true;
    try {
      const outcome = await this.#carryOut(order);
      // The result and fresh readings reach the controller together.
      await host.readInventory();
      await host.readSmi();
      await host.holders.scanAll();
      this.#record(order, outcome.state, outcome.message);
    } finally {
      this.isBusy = false;
    }
  }

  #objection({ bootId, expiresAt }: Order, wasInterrupted: boolean): string | undefined {
    if (this.#options.settings.mode === 'observe') return 'the agent runs with mode observe';
    if (bootId !== this.#options.bootId) return 'the node has rebooted since the order was given';
    if (!wasInterrupted && Date.parse(expiresAt) < Date.now()) {
      return `the order expired at ${expiresAt}, by this node's clock`;
    }
    return undefined;
  }

  async #carryOut({ action, uuid }: Order): Promise<Pick<OrderResult, 'state' | 'message'>> {
    const steps = {
      Reset: () => this.#steps.reset(uuid),
      Remove: () => this.#steps.remove(uuid),
      Rescan: () => this.#steps.rescan(),
    };
    try {
      return { state: 'Succeeded', message: await steps[action]() };
    } catch (error) {
      return { state: error instanceof Refusal ? 'Refused' : 'Failed', message: messageOf(error) };
    }
  }

  #record({ id, action, uuid }: Order, state: OrderResult['state'], message: string): void {
    const result = { id, state, message: plainLine(message), at: isoTime(Date.now()) };
    this.results = [...this.results.filter((other) => other.id !== id), result].slice(
      -RESULTS_KEPT,
    );
    this.#options.log.info({ order: id, action, uuid, state }, result.message);
  }
}
