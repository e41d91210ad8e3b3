import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { WorkQueue } from '../../adapters/background/work-queue.ts';

function queueOf(reconcile, options = {}) {
  const log = pino({ enabled: false });
  const queue = new WorkQueue({ name: 'test', concurrency: 1, log, reconcile, ...options });
  onTestFinished(() => void queue.stop());
  return queue;
}

test('a change goes before requeues and resyncs, even for a key that waits already', async () => {
  const order = [];
  const queue = queueOf(async (key) => void order.push(key));
  for (const key of ['a', 'b', 'c']) queue.add(key, 'resync');
  queue.add('d', 'requeue');
  queue.add('c');
  queue.add('c', 'resync');
  await expect.poll(() => order).toEqual(['c', 'd', 'a', 'b']);
});

test('a pass over thousands of keys lets other work run between them', async () => {
  let done = 0;
  const queue = queueOf(async () => void done++, { concurrency: 16 });
  for (let key = 0; key < 5000; key++) queue.add(String(key), 'resync');
  const doneAtNextTurn = await new Promise((resolve) => setImmediate(() => resolve(done)));
  expect(doneAtNextTurn).toBeLessThan(16);
  await expect.poll(() => done).toBe(5000);
});

test('a slow run gives up its place, and its key still never runs twice at once', async () => {
  const started = [];
  let finishSlow;
  const slow = new Promise((resolve) => (finishSlow = resolve));
  const reconcile = async (key) => {
    started.push(key);
    if (key === 'slow') await slow;
  };
  const queue = queueOf(reconcile, { slowRunMs: 10 });
  queue.add('slow');
  await expect.poll(() => started).toEqual(['slow']);
  queue.add('slow');
  queue.add('other');
  await expect.poll(() => started).toEqual(['slow', 'other']);
  expect(queue.isBehind).toBe(false);

  finishSlow();
  await expect.poll(() => started).toEqual(['slow', 'other', 'slow']);
});
