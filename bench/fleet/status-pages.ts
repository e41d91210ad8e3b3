// What it costs to look at a large fleet, with a hundredth of its GPUs held.
import { pause } from '../../adapters/timing.ts';
import { SECOND } from '../../model/time.ts';
import { median, type Figure } from '../figures.ts';
import { timed } from '../gauges.ts';
import { count, GPUS_PER_NODE, range, type Size } from '../plan.ts';
import type { Fleet } from './fleet.ts';
import { fail, recover } from './storm.ts';
import { nodeName } from './synthetic-node.ts';

/** As a browser asks, so that the front page is drawn anew and not only sent again. */
const REFRESH_MS = 2 * SECOND;
const PAGES = {
  'Front page': '',
  "A node's explain page": `explain/node/${nodeName(0)}`,
  'Search for the start of a name': `explain?what=${nodeName(0).slice(0, 3)}`,
};

export async function* statusPages(fleet: Fleet, { nodes }: Size): AsyncIterable<Figure> {
  const gpus = nodes * GPUS_PER_NODE;
  const views = Math.min(Math.ceil(nodes / 1000), 5);
  const failing = { nodes: range(Math.ceil(gpus / 100)), minors: [1] };
  await fail(fleet, failing);
  const pages = Object.entries(PAGES).map(([name, path]) => ({
    ...{ name, url: `http://${fleet.controller.metricsAddress}/${path}` },
    ...{ times: new Array<number>(), bytes: 0 },
  }));
  for (let view = 0; view < views; view++) {
    for (const page of pages)
      page.times.push(await timed(async () => (page.bytes = await bytesOf(page.url))));
    await pause(REFRESH_MS);
  }
  await recover(fleet, failing);

  for (const { name, times, bytes } of pages) {
    const what = `${name} at ${count(gpus)} GPUs`;
    yield { what: `${what}: p50`, value: median(times), unit: 'ms' };
    yield { what: `${what}: fastest of ${views}`, value: Math.min(...times), unit: 'ms' };
    yield { what: `${what}: slowest of ${views}`, value: Math.max(...times), unit: 'ms' };
    yield { what: `${what}: bytes`, value: bytes, unit: '' };
  }
}

async function bytesOf(url: string): Promise<number> {
  const reply = await fetch(url);
  if (!reply.ok) throw new Error(`${url} answered with ${reply.status}`);
  return (await reply.arrayBuffer()).byteLength;
}
