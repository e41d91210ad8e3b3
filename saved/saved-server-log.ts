import { ServerFindings } from '../checks/log/server/server-findings.ts';
import { ServerMessages } from '../checks/log/server/server-messages.ts';
import type { SavedServerFaults } from './saved-server-faults.ts';

/** The kernel's messages about the server in one file, a boot at a time. */
export class SavedServerLog {
  readonly #faults: SavedServerFaults;
  readonly #now = Date.now();
  #messages = new ServerMessages();
  #open = new ServerFindings();

  constructor(faults: SavedServerFaults) {
    this.#faults = faults;
  }

  /** A log that `goesOn` from the file before it can end what that file began. */
  read(text: string, loggedAt: number | undefined, { goesOn }: { goesOn: boolean }): void {
    const line = { text, loggedAt, now: this.#now };
    for (const event of this.#messages.parse(text)) {
      this.#open.apply(event, line);
      if (event.kind !== 'ended') continue;
      // Disks are numbered anew at each boot, but an array keeps its name.
      if (event.reasons.includes('RaidDegraded')) this.#faults.earlier.apply(event, line);
      if (goesOn) this.#faults.current.apply(event, line);
    }
  }

  advanceTo(time: number): void {
    this.#open.advanceTo(time);
  }

  fileAs(period: 'current' | 'earlier'): void {
    for (const finding of this.#open.all(this.#now)) this.#faults[period].adopt(finding);
    this.#open = new ServerFindings();
    this.#messages = new ServerMessages();
  }
}
