import { messageOf } from '../../model/errors.ts';
import type { BugReport } from '../../model/evidence.ts';
import { isPresent, type Order } from '../../model/resources/gpu-node.ts';
import type { AgentSettings } from '../../model/settings/definitions.ts';
import type { HostChecks } from '../host/host-checks.ts';
import type { Slot } from '../host/slot.ts';

const STARTED = 'the bug report was started, and has not ended';
const INTERRUPTED = 'the agent stopped while the bug report ran';

/** The orders of one repair differ only in their count of failures. */
const repairOf = ({ id }: Order) => id.replace(/-\d+$/, '');

/** Adds the vendor's bug report to a GPU's evidence, once for an incident. */
export class BugReports {
  readonly #host: HostChecks;
  readonly #settings: AgentSettings;
  readonly #flush: () => Promise<unknown>;
  readonly #lastRepair = new WeakMap<Slot, string>();

  constructor(host: HostChecks, settings: AgentSettings, flush: () => Promise<unknown>) {
    this.#host = host;
    this.#settings = settings;
    this.#flush = flush;
  }

  /** Takes the evidence for an order, unless an earlier try has, with a report that it would lose. */
  keepEvidence(order: Order, wasInterrupted: boolean): void {
    const slot = this.#host.inventory.find(order.uuid);
    if (!slot) return;
    if (slot.bugReport?.problem === STARTED) slot.noteBugReport({ problem: INTERRUPTED });
    const isSameRepair = wasInterrupted || this.#lastRepair.get(slot) === repairOf(order);
    if (!isSameRepair || !slot.bugReport) slot.keepEvidence();
    this.#lastRepair.set(slot, repairOf(order));
  }

  /** Returns what came of it, or nothing if none was due. Never throws. */
  async takeIfDue({ action, uuid }: Order): Promise<BugReport | undefined> {
    const { bugReportDir: folder, hostRoot, orderTimeout: timeoutMs } = this.#settings;
    const slot = this.#host.inventory.find(uuid);
    if (action !== 'Reset' || !folder || !slot || !isPresent(slot)) return undefined;
    if (slot.bugReport) return undefined;

    let report: BugReport;
    try {
      // Stored first, so that a tool that takes the agent down is not run again.
      slot.noteBugReport({ problem: STARTED });
      await this.#flush();
      const tool = await this.#host.state.vendor.findBugReportTool(this.#settings);
      const { takeBugReport } = await import('./run-bug-report.ts');
      report = await takeBugReport({
        ...{ tool, uuid, hostRoot, folder, timeoutMs },
        onProcessGroup: (group) => (this.#host.bugReportGroup = group),
      });
    } catch (error) {
      report = { problem: messageOf(error) };
    }
    slot.noteBugReport(report);
    return report;
  }
}
