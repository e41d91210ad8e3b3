/** Runs one piece of work at a time for each node, in the order in which they come. */
export class NodeTurns {
  readonly #lastTurns = new Map<string, Promise<unknown>>();

  async take<T>(node: string, work: () => Promise<T>): Promise<T> {
    const turn = this.#lastTurns.get(node)?.then(work, work) ?? work();
    this.#lastTurns.set(node, turn);
    try {
      return await turn;
    } finally {
      if (this.#lastTurns.get(node) === turn) this.#lastTurns.delete(node);
    }
  }
}
