import { runProgram } from '../../adapters/host/programs.ts';
import type { HostChecks } from '../host/host-checks.ts';
import { clock } from '../../model/clock.ts';
import { messageOf } from '../../model/errors.ts';
import { dated, type Finding } from '../../model/finding.ts';
import { isPresent, type NodeReport, type Pause } from '../../model/resources/gpu-node.ts';
import { sameJson } from '../../model/same-json.ts';
import type { AgentSettings } from '../../model/settings/definitions.ts';
import { listSome, plainLine } from '../../model/text.ts';
import { Refusal } from '../../model/order-errors.ts';

export interface PausesOptions {
  host: HostChecks;
  settings: AgentSettings;
  /** Stores the report, which includes the list. */
  flush: () => Promise<unknown>;
}

/** What the agent has switched off for an order. Each is stored first, so that a crash cannot leave it off. */
export class Pauses {
  list: Pause[];
  findings: Finding[];
  readonly #options: PausesOptions;

  /** `restored` is the report from earlier in this boot, if there is one. */
  constructor(options: PausesOptions, restored: NodeReport | undefined) {
    this.#options = options;
    this.list = restored?.paused ?? [];
    this.findings = restored?.findings.filter(({ reason }) => reason === 'NotRestored') ?? [];
  }

  has(pause: Pause): boolean {
    return this.list.some((known) => sameJson(known, pause));
  }

  /** Call this before switching it off. */
  async note(pause: Pause): Promise<void> {
    const wasNoted = this.has(pause);
    if (!wasNoted) this.list = [...this.list, pause];
    try {
      await this.#options.flush();
    } catch (error) {
      // The GPU is not to blame, so the order must not count as failed.
      if (!wasNoted) this.drop(pause);
      throw new Refusal(`cannot store the report: ${messageOf(error)}`);
    }
  }

  /** For one that turned out not to be switched off. */
  drop(pause: Pause): void {
    this.list = this.list.filter((known) => !sameJson(known, pause));
  }

  /** Last first. What cannot be switched on stays listed, and becomes a finding. */
  async undoAll(): Promise<void> {
    const problems: string[] = [];
    for (const pause of this.list.toReversed().filter((pause) => !this.#mustWait(pause))) {
      try {
        await this.#undo(pause);
        this.drop(pause);
      } catch (error) {
        problems.push(`${pause.kind} ${pause.name}: ${messageOf(error)}`);
      }
    }
    const message = plainLine(`Cannot restore ${listSome(problems)}`);
    const observations =
      problems.length > 0 ? [{ check: 'agent', reason: 'NotRestored', message } as const] : [];
    this.findings = dated(observations, this.findings, clock.now());
  }

  /** A daemon would keep an old driver loaded, and a module may refuse to load without a GPU. */
  #mustWait({ kind }: Pause): boolean {
    const { state, inventory } = this.#options.host;
    return state.upgrade !== undefined || (kind === 'Module' && !inventory.all().some(isPresent));
  }

  async #undo({ kind, name }: Pause): Promise<void> {
    const { host, settings } = this.#options;
    const { hostRoot, orderTimeout } = settings;
    switch (kind) {
      case 'Unit':
        return runProgram(hostRoot, ['systemctl', 'start', '--', name], orderTimeout);
      case 'Module':
        return runProgram(hostRoot, ['modprobe', '--', name], orderTimeout);
      case 'PersistenceDaemon':
      case 'PersistenceMode':
      case 'Drain': {
        const slot = host.inventory.find(name);
        const pciAddress = slot && isPresent(slot) ? slot.pciAddress : undefined;
        return host.state.driver.steps(settings).resume({ kind, name }, pciAddress);
      }
      default:
        throw new Error('another release switched it off, so switch it on by hand');
    }
  }
}
