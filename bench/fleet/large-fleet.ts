// One fleet with synthetic agents, measured at 8 GPUs, at a tenth of its size, and in full.
import { pause } from '../../adapters/timing.ts';
import type { Lab } from '../../lab/lab.ts';
import { isAdded, isDeleted, PATHS } from '../bare-api.ts';
import { median, percentile, type Figure } from '../figures.ts';
import { timed } from '../gauges.ts';
import { count, GPUS_PER_NODE, range, type Size } from '../plan.ts';
import { GAP_MS } from '../reaction.ts';
import { atRest } from './at-rest.ts';
import { withChecksAndOffers } from './checks-and-offers.ts';
import { createFleet, type Fleet } from './fleet.ts';
import { startUp } from './start-up.ts';
import { statusPages } from './status-pages.ts';
import { fail, recover, storms } from './storm.ts';
import { prepareReport, report } from './synthetic-node.ts';

const SCRAPES = 100;
const FREE_MINOR = 1;

export async function* largeFleet(lab: Lab, size: Size): AsyncIterable<Figure> {
  const { fleet, growTo } = await createFleet(lab);
  const gpus = size.nodes * GPUS_PER_NODE;
  const held = Math.ceil(gpus / 100);
  const what = `${count(gpus)} GPUs`;

  const smallReactions = await reactions(fleet, size.faults / 2);
  await growTo(size.nodes / 10);
  const smallScrape = await scrapeWithHolds(fleet, held);
  await growTo(size.nodes);
  yield* startUp(fleet, size);
  yield* atRest(fleet, size);

  const largeReactions = await reactions(fleet, size.faults / 2);
  yield {
    ...{ what: `Report to rule at ${what}: p50`, unit: 'ms', target: { times: 1.5 } },
    ...{ value: median(largeReactions), baseline: median(smallReactions) },
  };
  yield {
    ...{ what: `Report to rule at ${what}: p99`, unit: 'ms' },
    ...{ value: percentile(largeReactions, 99), baseline: percentile(smallReactions, 99) },
  };
  yield {
    ...{ what: `Scrape at ${what}, ${held} held`, unit: 'ms', target: { times: 1.5 } },
    ...{ value: await scrapeWithHolds(fleet, held), baseline: smallScrape },
  };
  yield* statusPages(fleet, size);
  yield* await withChecksAndOffers(fleet, size);
  yield* storms(fleet, size);
}

/** Always on the first node, since a GPU's history makes its writes dearer. */
async function reactions({ api }: Fleet, faults: number): Promise<number[]> {
  const rules = await api.watch(PATHS.rules);
  const times = [];
  while (times.length < faults) {
    const send = await prepareReport(api, 0, [FREE_MINOR]);
    const tainted = rules.until(isAdded);
    times.push(await timed(() => Promise.all([send(), tainted])));

    await pause(GAP_MS);
    await Promise.all([rules.until(isDeleted), report(api, 0, [])]);
    await pause(GAP_MS);
  }
  rules.close();
  return times;
}

async function scrapeWithHolds(fleet: Fleet, held: number): Promise<number> {
  const failing = { nodes: range(held), minors: [FREE_MINOR] };
  await fail(fleet, failing);
  const url = `http://${fleet.controller.metricsAddress}/metrics`;
  const times = [];
  while (times.length < SCRAPES) times.push(await timed(async () => (await fetch(url)).text()));
  await recover(fleet, failing);
  return median(times);
}
