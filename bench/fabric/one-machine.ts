// What gpuwarden adds to an attach and a detach, with a real agent.
import type { Lab } from '../../lab/lab.ts';
import { CONTROLLER_SETTINGS } from '../../model/settings/definitions.ts';
import { SECOND } from '../../model/time.ts';
import { median, type Figure } from '../figures.ts';
import { bareApiOf, untilQuiet } from '../gauges.ts';
import { DEFAULT_CONTROLLER, type Size } from '../plan.ts';
import { attachThenDetach, FABRIC_CALL_MS } from './round-trip.ts';
import { startTimedNode } from './timed-node.ts';

const { type, fallback } = CONTROLLER_SETTINGS.schedulerSettle;
const SETTLE_MS = type.schema.parse(fallback);

export async function* oneMachine(lab: Lab, { repeats }: Size): AsyncIterable<Figure> {
  const api = bareApiOf(lab);
  lab.fabric.changeTimeMs = FABRIC_CALL_MS;
  lab.fabric.pool.add(1);
  const node = await startTimedNode(lab, api, 'node-0');
  await (await lab.addController({ withFabric: true, flags: DEFAULT_CONTROLLER })).start();

  const totals = [];
  const added = [];
  for (let round = 0; round < repeats; round++) {
    await untilQuiet(api);
    const hostMsBefore = node.hostMs();
    const seconds = await attachThenDetach(api, [node.name]);
    const hardwareMs = 2 * FABRIC_CALL_MS + node.hostMs() - hostMsBefore;
    totals.push(seconds);
    added.push(seconds - (hardwareMs + SETTLE_MS) / SECOND);
  }
  const what = 'Attach, then detach, on one machine';
  yield { what, value: median(totals), unit: 's' };
  yield {
    what: `${what}: added by gpuwarden`,
    value: median(added),
    unit: 's',
    target: { amount: 1 },
  };
}
