import { clock } from '../../model/clock.ts';
import { observe, type Finding } from '../../model/finding.ts';
import type { Reason } from '../../model/reasons.ts';
import type { NodeReport } from '../../model/resources/gpu-node.ts';
import type { CustomCheck } from '../../model/settings/custom-checks.ts';
import { isoTime } from '../../model/time.ts';

/** Stands in for a UUID where a finding is about the node. */
export const NODE = '';

interface Entry {
  subject: string;
  finding: Finding;
}

/** What custom checks have found. A failure stands until its check passes, through reboots too. */
export class CustomFindings {
  #entries: Entry[];

  constructor(stored: NodeReport | undefined) {
    const subjects = stored ? [{ uuid: NODE, findings: stored.findings }, ...stored.gpus] : [];
    this.#entries = subjects.flatMap(({ uuid: subject, findings }) =>
      findings.flatMap((finding) =>
        subject !== undefined && finding.check === 'custom' ? [{ subject, finding }] : [],
      ),
    );
  }

  on(subject: string): Finding[] {
    return this.#entries.filter((entry) => entry.subject === subject).map(({ finding }) => finding);
  }

  /** A run blames these subjects, and clears the rest: all others, or only the GPU that it was about. */
  setFailures(check: CustomCheck, blamed: string[], message: string, onlyOn?: string): void {
    const reason = check.faultClass === 'hardware' ? 'HardwareCheckFailed' : 'WorkloadCheckFailed';
    const isCovered = ({ subject, finding }: Entry) =>
      finding.reason !== 'CustomCheckError' && subject === (onlyOn ?? subject);
    const entries = blamed.map((subject) => entryOf(check, subject, reason, `failed: ${message}`));
    this.#replace(check, isCovered, entries);
  }

  /** An error is no recovery, so it leaves failures as they are. */
  setError(check: CustomCheck, message: string | undefined): void {
    const entry = entryOf(check, NODE, 'CustomCheckError', `gave no verdict: ${message}`);
    const isCovered = ({ finding }: Entry) => finding.reason === 'CustomCheckError';
    this.#replace(check, isCovered, message === undefined ? [] : [entry]);
  }

  /** A finding that goes on keeps its first message, so that a changing one causes no writes. */
  #replace({ name }: CustomCheck, isCovered: (entry: Entry) => boolean, next: Entry[]): void {
    const isAmong = (entries: Entry[], { subject, finding }: Entry) =>
      entries.some(
        (other) =>
          other.subject === subject &&
          other.finding.reason === finding.reason &&
          other.finding.customCheck === finding.customCheck,
      );
    const kept = this.#entries.filter(
      (entry) => entry.finding.customCheck !== name || !isCovered(entry) || isAmong(next, entry),
    );
    this.#entries = [...kept, ...next.filter((entry) => !isAmong(kept, entry))];
  }
}

function entryOf({ name }: CustomCheck, subject: string, reason: Reason, what: string): Entry {
  const observation = observe('custom', reason, `The check ${name} ${what}`);
  return { subject, finding: { ...observation, customCheck: name, since: isoTime(clock.now()) } };
}
