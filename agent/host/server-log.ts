import { isForeignDisk, isVirtualFunction } from '../../adapters/host/device-owners.ts';
import type { KernelRecord } from '../../adapters/host/kernel-log.ts';
import type { ServerEvent, ServerFault } from '../../checks/log/server/events.ts';
import { ServerFindings } from '../../checks/log/server/server-findings.ts';
import { ServerMessages } from '../../checks/log/server/server-messages.ts';
import { isSettledBy } from '../../checks/server-causes.ts';
import { clock } from '../../model/clock.ts';
import type { Finding } from '../../model/finding.ts';
import type { RaidArray } from '../../model/memory-and-disks.ts';

/** A failing disk logs many lines at once, and the host's list of mounts can be long. */
const OWNER_KNOWN_MS = 1000;

/** What this boot's kernel log says of the server. Nothing that a GPU or its driver does ends it. */
export class ServerLog {
  readonly #hostRoot: string;
  readonly #messages = new ServerMessages();
  readonly #findings: ServerFindings;
  #lastDisk: { name: string; isForeign: boolean; at: number } | undefined;

  constructor(hostRoot: string, restored: Finding[] = []) {
    this.#hostRoot = hostRoot;
    this.#findings = new ServerFindings(restored);
  }

  findingsBeside(arrays: RaidArray[], now: number): Finding[] {
    this.#findings.clear((finding) => isSettledBy(arrays, finding));
    return this.#findings.all(now);
  }

  parse({ text }: KernelRecord): ServerEvent[] {
    return this.#messages.parse(text);
  }

  /** For a record that an earlier agent took in. Its findings are stored, but not its counts. */
  recall(record: KernelRecord): void {
    for (const event of this.parse(record))
      if (event.kind === 'fault') this.#findings.count(event, record.sinceBoot);
  }

  /** Returns whether a finding has begun or ended. */
  async apply(events: ServerEvent[], record: KernelRecord, historic: boolean): Promise<boolean> {
    const line = { text: record.text, loggedAt: record.sinceBoot, now: clock.now(), historic };
    let isNews = false;
    for (const event of events) {
      if (event.kind === 'fault' && (await this.#isForeign(event))) continue;
      isNews = this.#findings.apply(event, line) || isNews;
    }
    return isNews;
  }

  advanceTo(sinceBoot: number): void {
    this.#findings.advanceTo(sinceBoot);
  }

  async #isForeign({ device }: ServerFault): Promise<boolean> {
    if (!device) return false;
    if ('pciAddress' in device) return isVirtualFunction(this.#hostRoot, device.pciAddress);
    const name = device.block;
    const at = performance.now();
    if (this.#lastDisk?.name !== name || at - this.#lastDisk.at > OWNER_KNOWN_MS)
      this.#lastDisk = { name, at, isForeign: await isForeignDisk(this.#hostRoot, name) };
    return this.#lastDisk.isForeign;
  }
}
