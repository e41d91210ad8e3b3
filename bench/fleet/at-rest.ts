// What a large fleet costs its controller while nothing is wrong.
import { pause } from '../../adapters/timing.ts';
import { SECOND } from '../../model/time.ts';
import type { Figure } from '../figures.ts';
import { cpuSeconds, residentMiB, writesOtherThanLeases } from '../gauges.ts';
import { count, inTurns, range, type Size } from '../plan.ts';
import type { Fleet } from './fleet.ts';
import { nodeName, renewLease } from './synthetic-node.ts';

/** A quarter of an agent's default Lease. */
const RENEWAL_SECONDS = 10;

/** Call this just after a start, so that no routine pass falls among the renewals. */
export async function* atRest(fleet: Fleet, { nodes, quietMs }: Size): AsyncIterable<Figure> {
  const { lab, api, controller } = fleet;
  const { pid } = controller.process;
  const percentOfCore = async (seconds: number, meanwhile: () => Promise<unknown>) => {
    const before = cpuSeconds(pid);
    await meanwhile();
    return (100 * (cpuSeconds(pid) - before)) / seconds;
  };
  const writesBefore = await writesOtherThanLeases(api);
  const renewals = range(nodes).map((index) => () => renewLease(api, nodeName(index)));
  const forLeases = await percentOfCore(RENEWAL_SECONDS, () => inTurns(renewals));
  const forPasses = await percentOfCore(quietMs / SECOND, () => pause(quietMs, lab.context.signal));

  const what = `${count(nodes)} quiet nodes for ${quietMs / SECOND} s`;
  yield {
    ...{ what: `${what}: writes other than Leases`, unit: '', target: { amount: 0 } },
    value: (await writesOtherThanLeases(api)) - writesBefore,
  };
  yield { what: `${what}: share of a core`, value: forPasses, unit: '%' };
  yield { what: `${what}: more for their Leases`, value: forLeases, unit: '%' };
  yield { what: `${what}: peak resident`, value: residentMiB(pid, 'VmHWM'), unit: 'MiB' };
}
