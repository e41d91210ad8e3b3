import { isoTime } from '../../../model/time.ts';

/** One boot's kernel log. A record is a fault or a recovery of a card, or a fault of the node. */
export class KernelLog {
  records = [];
  lastSequence = -1;

  write(record) {
    this.records.push({ ...record, sequence: ++this.lastSequence, at: Date.now() });
  }

  /** Lines are pushed out of the ring buffer. None that the controller has yet to hear of, which nobody could make up for. */
  overflow() {
    this.records = this.records.filter(({ fault }) => !fault?.wasSeen);
  }
}

/** What one agent has made of the log. Without a stored position, it reads from the start. */
export class LogReader {
  position = -1;
  #log;
  #startedAt = Date.now();
  /** By card. The node's is under `undefined`. */
  #findings = new Map();

  constructor(log, isFirstSight) {
    this.#log = log;
    this.catchUp(isFirstSight);
  }

  catchUp(isHistory = false) {
    for (const { sequence, card, fault, at } of this.#log.records) {
      if (sequence <= this.position) continue;
      if (!fault) {
        this.clear(card);
        continue;
      }
      const { check, reason, xid } = fault;
      const lastSeen = isoTime(Math.max(at, this.#startedAt));
      const since = this.#findings.get(card)?.since ?? lastSeen;
      const historic = isHistory || undefined;
      const message = `Made-up ${reason}`;
      this.#findings.set(card, {
        check,
        reason,
        xid,
        message,
        since,
        lastSeen,
        historic,
        sequence,
      });
    }
    this.position = this.#log.lastSequence;
  }

  findingsOn(card?) {
    return this.#findings.has(card) ? [this.#findings.get(card)] : [];
  }

  /** A reset leaves no line in the log, so only this reader knows of it. */
  clear(card) {
    this.#findings.delete(card);
  }
}
