// What a long record costs: the time of a report, and the controller's memory.
import { execa } from 'execa';
import { pause } from '../../adapters/timing.ts';
import { builtFile } from '../../lab/built-file.ts';
import type { Lab } from '../../lab/lab.ts';
import { SECOND } from '../../model/time.ts';
import { PATHS, type BareApi, type Page } from '../bare-api.ts';
import { median, type Figure } from '../figures.ts';
import { createFleet, type Fleet } from '../fleet/fleet.ts';
import { residentMiB, timed, untilIdle } from '../gauges.ts';
import { count, range, type Size } from '../plan.ts';
import { storeIncidents } from './store-incidents.ts';

const PAGES = ['incidents', 'report'];
const READ_BY_REPORT = [PATHS.incidents, PATHS.gpus];
const A_TENTH_MORE = { times: 1.1 };

export async function* manyIncidents(lab: Lab, size: Size): AsyncIterable<Figure> {
  const { incidents, nodesWithIncidents: nodes } = size;
  const { fleet, growTo } = await createFleet(lab);
  await growTo(nodes);
  const without = await controllerCosts(fleet, size);
  await storeIncidents(lab, fleet.api, incidents, nodes);

  const bare: number[] = [];
  const cached: number[] = [];
  const real: number[] = [];
  for (const round of range(size.repeats)) {
    bare[round] = await timed(() => pageThrough(fleet.api));
    cached[round] = await timed(() => listWhole(fleet.api));
    real[round] = await timeReport(lab, incidents);
  }
  const what = `${count(incidents)} incidents on ${count(nodes)} nodes`;
  yield {
    ...{ what: `${what}: gpuwarden report`, unit: 's', target: { times: 1 } },
    ...{ value: median(real) / SECOND, baseline: median(bare) / SECOND },
  };
  yield {
    ...{ what: `${what}: the same, against a list from the API server's cache`, unit: 's' },
    ...{ value: median(real) / SECOND, baseline: median(cached) / SECOND },
  };

  await fleet.controller.start();
  await untilIdle(fleet.controller);
  const costs = await controllerCosts(fleet, size);
  const memory = (when: string, field: keyof typeof costs): Figure => ({
    ...{ what: `${what}: controller resident ${when}`, unit: 'MiB' },
    ...{ value: costs[field], baseline: without[field] },
  });
  const pages = PAGES.map((page) => `/${page}`).join(' and ');
  yield { what: `${what}: ${pages}`, unit: 's', value: costs.pagesMs / SECOND };
  yield { ...memory('at rest', 'atRest'), target: A_TENTH_MORE };
  yield memory(`just after ${pages}`, 'afterPages');
  yield { ...memory(`${size.quietMs / SECOND} s after that`, 'later'), target: A_TENTH_MORE };
}

/** Call this just after a start. */
async function controllerCosts({ lab, controller }: Fleet, { quietMs }: Size) {
  const { pid } = controller.process;
  const afterRest = () => pause(quietMs, lab.context.signal).then(() => residentMiB(pid));
  const atRest = await afterRest();
  const pagesMs = await timed(async () => {
    for (const page of PAGES) {
      const reply = await fetch(`http://${controller.metricsAddress}/${page}`);
      const text = await reply.text();
      // A page answers before a slow read has ended, and says so.
      if (!reply.ok || text.includes('Past incidents'))
        throw new Error(`/${page} answered ${reply.status}: ${text}`);
    }
  });
  return { atRest, pagesMs, afterPages: residentMiB(pid), later: await afterRest() };
}

async function pageThrough(api: BareApi): Promise<void> {
  const list = async (path: string) => {
    let token: string | undefined = '';
    while (token !== undefined) {
      const page: Page = await api.call<Page>('GET', `${path}?limit=500&continue=${token}`);
      token = page.metadata.continue || undefined;
    }
  };
  await Promise.all(READ_BY_REPORT.map(list));
}

const listWhole = (api: BareApi) =>
  Promise.all(READ_BY_REPORT.map((path) => api.call('GET', `${path}?resourceVersion=0`)));

async function timeReport({ cluster }: Lab, incidents: number): Promise<number> {
  const args = [builtFile('gpuwarden'), 'report', '--kubeconfig', cluster.kubeconfig];
  const { stdout, durationMs } = await execa(process.execPath, args);
  if (!new RegExp(`Incidents +${count(incidents)} `).test(stdout))
    throw new Error(`the report does not count ${incidents} incidents:\n${stdout}`);
  return durationMs;
}
