const START = Date.parse('2030-01-01T00:00:00Z');

/**
 * Virtual time. A task belongs to the process that set it, and all of its promises settle before
 * the next task runs. So a process crashes by losing its tasks, and freezes by having them wait.
 */
export class Clock {
  now = START;
  #running;
  /** Latest first. */
  #tasks = [];

  get elapsedMs() {
    return this.now - START;
  }

  /** A task of the process that is running now. */
  set(ms, run) {
    return this.after(ms, run, this.#running);
  }

  /** Without an owner, the task is the world's own, and must not be asynchronous. */
  after(ms, run, owner?) {
    const task = { at: this.now + Math.ceil(ms), run, owner };
    this.#insert(task);
    return task;
  }

  /** Most timers are deadlines that never come. Left in line, they would slow each insertion. */
  cancel(task) {
    const index = this.#tasks.indexOf(task);
    if (index >= 0) this.#tasks.splice(index, 1);
  }

  every(ms, run) {
    this.after(ms, () => {
      run();
      this.every(ms, run);
    });
  }

  async advance(ms, shouldStop) {
    const end = this.now + ms;
    while (this.#tasks.at(-1)?.at <= end) {
      const task = this.#tasks.pop();
      const { owner } = task;
      if (owner?.isDead) continue;
      this.now = task.at;
      if (owner?.frozenUntil > this.now) {
        task.at = owner.frozenUntil;
        this.#insert(task);
        continue;
      }
      this.#running = owner;
      task.run();
      // A tick that is asked for from within a promise comes after all other promises.
      if (owner) await new Promise((resolve) => process.nextTick(resolve));
      if (shouldStop()) return;
    }
    this.now = end;
  }

  #insert(task) {
    const tasks = this.#tasks;
    let index = tasks.length;
    for (; index > 0 && tasks[index - 1].at <= task.at; index--) tasks[index] = tasks[index - 1];
    tasks[index] = task;
  }
}
