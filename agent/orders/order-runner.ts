import type { Logger } from 'pino';
import { pause } from '../../adapters/timing.ts';
import { UPGRADE_UNDER_WAY } from '../../checks/node/driver-upgrade.ts';
import type { HostChecks } from '../host/host-checks.ts';
import { clock } from '../../model/clock.ts';
import { messageOf } from '../../model/errors.ts';
import { remedyOf } from '../../model/finding.ts';
import { isKnown } from '../../model/open-enum.ts';
import {
  describeOrder,
  hasEnded,
  ORDER_ACTIONS,
  outstandingOrder,
  type GpuNode,
  type Order,
  type OrderResult,
} from '../../model/resources/gpu-node.ts';
import type { AgentSettings } from '../../model/settings/definitions.ts';
import { plainLine } from '../../model/text.ts';
import { isoTime } from '../../model/time.ts';
import type { RequeueAfter } from '../../adapters/background/work-queue.ts';
import { BugReports } from './bug-reports.ts';
import { HostSteps } from './host-steps.ts';
import type { Pauses } from './pauses.ts';
import type { PluginAllocations } from '../plugin-allocations.ts';
import { Blocked, Refusal, StillInUse } from '../../model/order-errors.ts';

const RESULTS_KEPT = 16;

type Outcome = Pick<OrderResult, 'state' | 'message' | 'isBlocked'>;

export interface OrderRunnerOptions {
  host: HostChecks;
  settings: AgentSettings;
  pauses: Pauses;
  allocations: PluginAllocations;
  bootId: string;
  log: Logger;
  /** Stores the report, results included, and returns the GpuNode as it is then. */
  flush: () => Promise<GpuNode>;
}

/** Carries out the controller's orders, one at a time. */
export class OrderRunner {
  results: OrderResult[];
  /** The agent's own probes and custom checks would hold the GPU, so they pause while this is set. */
  isBusy = false;
  readonly #options: OrderRunnerOptions;
  readonly #steps: HostSteps;
  readonly #bugReports: BugReports;
  #undoAt = 0;

  constructor(options: OrderRunnerOptions, restored: OrderResult[]) {
    this.#options = options;
    this.#steps = new HostSteps(options.host, options.settings, options.pauses);
    this.#bugReports = new BugReports(options.host, options.settings, options.flush);
    this.results = restored;
  }

  async reconcile(gpuNode: GpuNode | undefined, requeueAfter: RequeueAfter): Promise<void> {
    const { pauses, settings, flush } = this.#options;
    const order = outstandingOrder(gpuNode);
    const result = this.results.find(({ id }) => id === order?.id);
    if (order && !hasEnded(result)) await this.#run(order, result !== undefined);
    else if (pauses.list.length > 0) await this.#retryUndoing();
    if (pauses.list.length > 0) requeueAfter(settings.checkInterval);
    await flush();
  }

  /** After a crash, or a failure to restore. Any change of the GpuNode can lead here, hence the pace. */
  async #retryUndoing(): Promise<void> {
    const { pauses, settings } = this.#options;
    if (settings.mode === 'observe' || performance.now() < this.#undoAt) return;
    await pauses.undoAll();
    this.#undoAt = performance.now() + settings.checkInterval;
  }

  async #run(order: Order, wasInterrupted: boolean): Promise<void> {
    const { host, pauses, flush } = this.#options;
    const refusal = this.#whyRefused(order, wasInterrupted);
    if (refusal) return this.#record(order, { state: 'Refused', message: refusal });

    // The write below stores this before anything is changed.
    if (order.action === 'Reset' && !(await this.#readBeforeReset(order)))
      return this.#record(order, {
        state: 'Refused',
        message: 'the driver no longer asks for Drain P2P',
      });
    if (order.action !== 'Rescan') this.#bugReports.keepEvidence(order, wasInterrupted);

    // The controller withdraws only an order that is not running, so after this write it stands.
    this.#record(order, { state: 'Running', message: describeOrder(order) });
    if ((await flush()).spec?.order?.id !== order.id) {
      return this.#record(order, { state: 'Refused', message: 'the order was withdrawn' });
    }

    this.isBusy = true;
    try {
      await host.custom.interrupt();
      const outcome = await this.#carryOut(order);
      await host.readInventory();
      await pauses.undoAll();
      // The result and fresh readings reach the controller together.
      await host.readTool();
      if (order.action === 'Reset') await host.readLinks();
      await host.holders.scanAll();
      this.#record(order, outcome);
    } finally {
      this.isBusy = false;
    }
  }

  /** Returns whether the reset is still needed. The driver drops Drain P2P once traffic has stopped. */
  async #readBeforeReset({ uuid }: Order): Promise<boolean> {
    const { host, settings } = this.#options;
    const causes = () =>
      (host.inventory.find(uuid)?.report(clock.now()).findings ?? []).filter(
        (finding) => remedyOf([finding]) === 'Reset',
      );
    const before = causes();
    const mayPass = before.length > 0 && before.every(({ reason }) => reason === 'DrainP2P');
    if (mayPass) await pause(settings.lossGrace);
    await host.readTool();
    return !mayPass || causes().length > 0;
  }

  #whyRefused({ action, bootId, expiresAt }: Order, wasInterrupted: boolean): string | undefined {
    if (!isKnown(ORDER_ACTIONS, action)) return `this agent's release has no order ${action}`;
    const never = this.#options.host.state.vendor.refusedOrders?.[action];
    if (never) return never;
    if (this.#options.settings.mode === 'observe') return 'the agent runs with mode observe';
    if (this.#options.host.state.upgrade) return UPGRADE_UNDER_WAY.message;
    if (bootId !== this.#options.bootId) return 'the node has rebooted since the order was given';
    if (!wasInterrupted && Date.parse(expiresAt) < clock.now()) {
      return `the order expired at ${expiresAt}`;
    }
    return undefined;
  }

  async #carryOut(order: Order): Promise<Outcome> {
    const steps = {
      Reset: () => this.#steps.reset(order),
      Remove: () => this.#steps.remove(order),
      Rescan: () => this.#steps.rescan(),
      Reboot: () => this.#steps.reboot(),
    };
    try {
      // First, so that allocations and holders are looked for after it has ended.
      await this.#takeBugReport(order);
      await this.#options.allocations.refuseIfAllocated(order);
      return { state: 'Succeeded', message: await steps[order.action]() };
    } catch (error) {
      return {
        state: error instanceof Refusal ? 'Refused' : 'Failed',
        message: messageOf(error),
        isBlocked: error instanceof StillInUse || error instanceof Blocked || undefined,
      };
    }
  }

  async #takeBugReport(order: Order): Promise<void> {
    const report = await this.#bugReports.takeIfDue(order);
    if (!report) return;
    const level = report.problem ? 'warn' : 'info';
    this.#options.log[level]({ uuid: order.uuid, ...report }, 'the bug report has ended');
    // It takes long enough for the node's mode to change.
    const refusal = this.#whyRefused(order, true);
    if (refusal) throw new Refusal(refusal);
  }

  #record({ id, action, uuid }: Order, { state, message, isBlocked }: Outcome): void {
    const result = { id, state, isBlocked, message: plainLine(message), at: isoTime(clock.now()) };
    this.results = [...this.results.filter((other) => other.id !== id), result].slice(
      -RESULTS_KEPT,
    );
    this.#options.log.info({ order: id, action, uuid, state }, result.message);
  }
}
