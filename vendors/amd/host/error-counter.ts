import type { ErrorCountsReading } from '../../../model/readings.ts';
import { COUNT_FILE, type GpuFiles } from './gpu-files.ts';

const COUNT = /^(ue|ce|de): (\d+)$/;
const LINK_BLOCK = 'xgmi_wafl';

/** Follows one GPU's error counts from one reset to the next. What they are at first is history. */
export class ErrorCounter {
  /** By kind and block, as in `ue umc`. A file that fails once keeps its counts. */
  readonly #counts = new Map<string, number>();
  #hasNewUncorrected: boolean;

  constructor(hasNewUncorrected = false) {
    this.#hasNewUncorrected = hasNewUncorrected;
  }

  record({ lines }: Pick<GpuFiles, 'lines'>): ErrorCountsReading {
    for (const [key, count] of countsIn(lines)) {
      this.#hasNewUncorrected ||= key.startsWith('ue') && count > (this.#counts.get(key) ?? count);
      this.#counts.set(key, count);
    }
    const ofLinks = `ce ${LINK_BLOCK}`;
    const sum = (kind: string) => {
      const counts = [...this.#counts].filter(([key]) => key.startsWith(kind) && key !== ofLinks);
      return counts.length > 0 ? counts.reduce((total, [, count]) => total + count, 0) : undefined;
    };
    return {
      uncorrected: sum('ue'),
      corrected: sum('ce'),
      deferred: sum('de'),
      correctedOnLinks: this.#counts.get(ofLinks),
      hasNewUncorrected: this.#hasNewUncorrected,
    };
  }
}

/** A block can have both forms of the file, which count the same errors. */
function countsIn(files: GpuFiles['lines']): Map<string, number> {
  const counts = new Map<string, number>();
  for (const [file, lines] of files) {
    const [, plain, block = plain] = COUNT_FILE.exec(file) ?? [];
    for (const line of block ? lines : []) {
      const [, kind, count] = COUNT.exec(line) ?? [];
      const key = `${kind} ${block}`;
      if (kind) counts.set(key, Math.max(Number(count), counts.get(key) ?? 0));
    }
  }
  return counts;
}
