import crypto from 'node:crypto';
import http from 'node:http';
import timers from 'node:timers/promises';

let clock;
let chance;

/**
 * Puts the model in place of this process's time, chance and HTTP, so the product runs unchanged
 * and opens no socket. There is no way back, which is why the model has a process of its own.
 */
export function enterSandbox(newClock) {
  const isInPlace = clock !== undefined;
  clock = newClock;
  // The same in each history, so that a history alone says what happens.
  chance = 1;
  if (isInPlace) return;
  replaceTime();
  replaceChance();
  http.request = (url, options, onResponse) => options.link.request(url, options, onResponse);
}

class Timer {
  task;

  unref() {
    return this;
  }
}

function replaceTime() {
  Date.now = () => clock.now;
  performance.now = () => clock.elapsedMs;
  // Node has a getter here, and the controller asks for the time hundreds of times in a pass.
  Object.defineProperty(globalThis, 'performance', { value: performance });

  globalThis.setTimeout = (run, ms, ...values) => {
    const timer = new Timer();
    timer.task = clock.set(Math.max(ms || 0, 1), () => run(...values));
    return timer;
  };
  globalThis.setInterval = (run, ms) => {
    const timer = new Timer();
    const tick = () => {
      timer.task = clock.set(ms, tick);
      run();
    };
    timer.task = clock.set(ms, tick);
    return timer;
  };
  globalThis.setImmediate = (run, ...values) => setTimeout(run, 0, ...values);
  globalThis.clearTimeout = (timer) => {
    if (timer) clock.cancel(timer.task);
  };
  globalThis.clearInterval = globalThis.clearImmediate = clearTimeout;

  timers.setImmediate = () => new Promise((resolve) => setImmediate(resolve));
  timers.setTimeout = (ms, value, { signal } = {}) =>
    new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = () => reject(signal.reason);
      signal?.addEventListener('abort', abort);
      setTimeout(() => {
        signal?.removeEventListener('abort', abort);
        resolve(value);
      }, ms);
    });
}

function replaceChance() {
  const next = () => (chance = (chance * 48271) % 2147483647);
  Math.random = () => next() / 2147483647;
  crypto.randomUUID = () => madeUpUuid(next());
  crypto.randomBytes = (size) => Buffer.from(Array.from({ length: size }, next));
}

export function madeUpUuid(number) {
  return `${number.toString(16).padStart(8, '0')}-0000-4000-8000-000000000000`;
}
