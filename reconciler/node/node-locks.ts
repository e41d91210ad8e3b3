/** Runs one piece of work at a time for each node, in the order in which they come. */
export class NodeLocks {
  readonly #lastInLine = new Map<string, Promise<unknown>>();

  async withLock<T>(node: string, work: () => Promise<T>): Promise<T> {
    const done = this.#lastInLine.get(node)?.then(work, work) ?? work();
    this.#lastInLine.set(node, done);
    try {
      return await done;
    } finally {
      if (this.#lastInLine.get(node) === done) this.#lastInLine.delete(node);
    }
  }
}
