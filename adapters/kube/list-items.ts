// A list can be tens of megabytes. @streamparser/json takes three times as long, which makes a
// report of 20,000 incidents seconds slower, so this finds where each item ends and uses JSON.parse.
import { ExpectedError } from '../../model/errors.ts';

const [QUOTE, BACKSLASH, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] =
  Buffer.from('"\\[]{}');
/** Inside the list, and inside its only array. */
const ITEM_DEPTH = 2;

/** Hands over each item of a Kubernetes list as it arrives, and holds no more than one. */
export async function forEachItem(
  body: AsyncIterable<Buffer>,
  visit: (item: unknown) => void,
): Promise<void> {
  const scanner = new ItemScanner(visit);
  for await (const chunk of body) scanner.add(chunk);
  if (!scanner.isComplete) throw new ExpectedError("the API server's list was cut short");
}

class ItemScanner {
  isComplete = false;
  readonly #visit: (item: unknown) => void;
  #depth = 0;
  #isInItems = false;
  #isInString = false;
  #isEscaped = false;
  /** Of an item that began in an earlier chunk. */
  #parts: Buffer[] = [];

  constructor(visit: (item: unknown) => void) {
    this.#visit = visit;
  }

  add(chunk: Buffer): void {
    let start = 0;
    for (let place = 0; place < chunk.length; place++) {
      const byte = chunk[place];
      if (this.#isEscaped) {
        this.#isEscaped = false;
      } else if (byte === QUOTE) {
        this.#isInString = !this.#isInString;
      } else if (this.#isInString) {
        this.#isEscaped = byte === BACKSLASH;
      } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        if (this.#depth === ITEM_DEPTH) start = place;
        if (++this.#depth === ITEM_DEPTH) this.#isInItems = byte === OPEN_ARRAY;
      } else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
        this.isComplete = --this.#depth === 0;
        if (this.#isInItems && this.#depth === ITEM_DEPTH)
          this.#endItem(chunk.subarray(start, place + 1));
      }
    }
    if (this.#isInItems && this.#depth > ITEM_DEPTH) this.#parts.push(chunk.subarray(start));
  }

  #endItem(last: Buffer): void {
    const item = this.#parts.length > 0 ? Buffer.concat([...this.#parts.splice(0), last]) : last;
    this.#visit(JSON.parse(item.toString()));
  }
}
