// Many GPUs fail at once, until each has its rule.
import { buffer } from 'node:stream/consumers';
import { SECOND } from '../../model/time.ts';
import { bareRule, isAdded, isDeleted, PATHS, type BareApi } from '../bare-api.ts';
import { median, type Figure } from '../figures.ts';
import { untilIdle, untilQuiet } from '../gauges.ts';
import { count, GPUS_PER_NODE, inTurns, range, type Size } from '../plan.ts';
import type { Fleet } from './fleet.ts';
import { nodeName, prepareReport, report, uuidOf } from './synthetic-node.ts';

const RULES_OF_BASELINE = `${PATHS.rules}?labelSelector=app.kubernetes.io/managed-by=baseline`;

/** The GPUs with these minors, on each of these nodes. */
export interface FailingGpus {
  nodes: number[];
  minors: number[];
}

/** With one GPU on each node, and with whole nodes. Each round strikes nodes of its own. */
export async function* storms(fleet: Fleet, size: Size): AsyncIterable<Figure> {
  const { failingAtOnce, repeats } = size;
  let unstruck = size.nodes;
  for (const minors of [[1], range(GPUS_PER_NODE)]) {
    const nodes = failingAtOnce / minors.length;
    const bare = [];
    const real = [];
    for (let round = 0; round < repeats; round++) {
      unstruck -= nodes;
      const failing = { nodes: range(nodes, unstruck), minors };
      bare.push(await failBare(fleet, failing));
      real.push(await fail(fleet, failing));
      await recover(fleet, failing);
    }
    yield {
      what: `${count(failingAtOnce)} GPUs on ${count(nodes)} nodes fail, until all are tainted`,
      ...{ value: median(real), baseline: median(bare), unit: 's', target: { times: 2 } },
    };
  }
}

/** Returns the seconds until the controller has tainted them all. */
export async function fail(fleet: Fleet, failing: FailingGpus): Promise<number> {
  return timeUntilTainted(fleet, failing, (reports) => inTurns(reports));
}

export async function recover({ api, controller }: Fleet, failing: FailingGpus): Promise<void> {
  const { nodes, minors } = failing;
  const rules = await api.watch(PATHS.rules);
  const undrained = rules.until(isDeleted, nodes.length * minors.length);
  await inTurns(nodes.map((index) => () => report(api, index, [])));
  await undrained;
  rules.close();
  await untilIdle(controller);
  await untilQuiet(api);
}

/** No controller runs meanwhile. */
async function failBare(fleet: Fleet, failing: FailingGpus): Promise<number> {
  const { api, controller } = fleet;
  const { nodes, minors } = failing;
  const rules = nodes.flatMap((index) =>
    minors.map((minor) => bareRule(uuidOf(index, minor), nodeName(index), `gpu-${minor}`)),
  );
  const creations = rules.map((rule) => () => api.call('POST', PATHS.rules, rule));

  await controller.stop();
  const seconds = await timeUntilTainted(fleet, failing, (reports) =>
    inTurns([...reports, ...creations]),
  );
  await inTurns(nodes.map((index) => () => report(api, index, [])));
  await api.call('DELETE', RULES_OF_BASELINE);
  await controller.start();
  await untilIdle(controller);
  return seconds;
}

/** A collection takes it seconds, and would fall in about half of the rounds, on either side by chance. */
async function collectServerGarbage(api: BareApi): Promise<void> {
  await buffer(await api.open('GET', '/debug/pprof/heap?gc=1'));
}

type Write = () => Promise<unknown>;

async function timeUntilTainted(
  { api }: Fleet,
  { nodes, minors }: FailingGpus,
  send: (reports: Write[]) => Promise<unknown>,
): Promise<number> {
  const reports = await inTurns(nodes.map((index) => () => prepareReport(api, index, minors)));
  await collectServerGarbage(api);
  const rules = await api.watch(PATHS.rules);
  const tainted = rules.until(isAdded, nodes.length * minors.length);
  const startedAt = performance.now();
  await send(reports);
  const seconds = ((await tainted) - startedAt) / SECOND;
  rules.close();
  await untilQuiet(api);
  return seconds;
}
