import { findSwitchManagerLog, isFabricPartitioned } from './switch-manager.ts';
import type { Observation } from '../../../model/finding.ts';
import type { Reason } from '../../../model/reasons.ts';
import type { HostSettings } from '../../../model/settings/definitions.ts';
import { parseSwitchManagerLine, SwitchManagerMessages } from '../log/switch-manager-lines.ts';

/** Its switch errors are left to the kernel log, which has each of them too. */
const REASONS: Reason[] = ['NvSwitchManagerFailed', 'NvLinkMulticastFailed'];

/** How the NVSwitch manager is set up, and what it has logged since it last started. */
export class SwitchManagerWatch {
  isPartitioned = false;
  readonly #settings: HostSettings;
  #failures: Observation[] = [];
  #version: string | undefined;

  constructor(settings: HostSettings) {
    this.#settings = settings;
  }

  async readMode(): Promise<void> {
    this.isPartitioned = await isFabricPartitioned(this.#settings);
  }

  async readLog(): Promise<Observation[]> {
    const log = await findSwitchManagerLog(this.#settings);
    if (log?.version === this.#version) return this.#failures;
    this.#failures = log ? failuresIn(await log.readEnd().catch(() => '')) : [];
    this.#version = log?.version;
    return this.#failures;
  }
}

function failuresIn(log: string): Observation[] {
  const messages = new SwitchManagerMessages();
  const failures = new Map<Reason, Observation>();
  for (const text of log.split('\n')) {
    const line = parseSwitchManagerLine(text);
    // The log spans boots. That it starts again does not yet show that it will run.
    if (line?.isStart) failures.delete('NvLinkMulticastFailed');
    const event = line && messages.parse(line);
    if (event?.kind === 'ended') failures.delete(event.reason);
    if (event?.kind === 'node' && REASONS.includes(event.finding.reason))
      failures.set(event.finding.reason, event.finding.describe());
  }
  return [...failures.values()];
}
