// Attaches and detaches on many machines at once, and how often a quiet fabric is asked.
import { pause } from '../../adapters/timing.ts';
import type { Lab } from '../../lab/lab.ts';
import { CONTROLLER_SETTINGS } from '../../model/settings/definitions.ts';
import { SECOND } from '../../model/time.ts';
import type { BareApi } from '../bare-api.ts';
import { median, type Figure } from '../figures.ts';
import { bareApiOf, untilQuiet, writesOtherThanLeases } from '../gauges.ts';
import { DEFAULT_CONTROLLER, range, type Size } from '../plan.ts';
import { attach, attachThenDetach, FABRIC_CALL_MS } from './round-trip.ts';
import { startAgents } from './synthetic-agent.ts';

export async function* manyMachines(lab: Lab, size: Size): AsyncIterable<Figure> {
  const { machines, repeats } = size;
  const api = bareApiOf(lab);
  const nodes = range(machines).map((index) => `node-${index}`);
  lab.fabric.changeTimeMs = FABRIC_CALL_MS;
  lab.fabric.pool.add(machines);
  await startAgents(lab, api, nodes);
  await (await lab.addController({ withFabric: true, flags: DEFAULT_CONTROLLER })).start();

  const one = [];
  const all = [];
  for (let round = 0; round < repeats; round++) {
    await untilQuiet(api);
    one.push(await attachThenDetach(api, nodes.slice(0, 1)));
    await untilQuiet(api);
    all.push(await attachThenDetach(api, nodes));
  }
  yield {
    what: `Attach, then detach, on ${machines} machines at once`,
    ...{ value: median(all), baseline: median(one), unit: 's', target: { times: 3 } },
  };

  await attach(api, nodes);
  await untilQuiet(api);
  yield* quiet(lab, api, size);
}

async function* quiet(lab: Lab, api: BareApi, { machines, quietMs }: Size): AsyncIterable<Figure> {
  let requests = 0;
  lab.fabric.intercept = () => {
    requests++;
    return false;
  };
  const writesBefore = await writesOtherThanLeases(api);
  await pause(quietMs, lab.context.signal);

  const what = `${machines} quiet machines for ${quietMs / SECOND} s`;
  yield {
    ...{ what: `${what}: writes other than Leases`, unit: '', target: { amount: 0 } },
    value: (await writesOtherThanLeases(api)) - writesBefore,
  };
  const target = { amount: mostRequests(machines, quietMs) };
  yield { what: `${what}: requests to the fabric`, value: requests, unit: '', target };
}

/** The bound that docs/reference/performance.md states, with one login. */
function mostRequests(machines: number, ms: number): number {
  const times = (setting: 'fabricPollInterval' | 'fabricProbeInterval', factor = 1) => {
    const { type, fallback } = CONTROLLER_SETTINGS[setting];
    return Math.ceil(ms / (type.schema.parse(fallback) * factor));
  };
  const poolCounts = times('fabricPollInterval', 4);
  return machines * times('fabricPollInterval') + times('fabricProbeInterval') + poolCounts + 1;
}
