/**
 * A node's holds and its orders are written by two queues. They take turns, or a hold that was
 * planned to end could end after an order has been placed.
 */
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
