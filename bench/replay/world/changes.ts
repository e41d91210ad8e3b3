import { Random } from '../../../lab/chaos/random.ts';
import { DAY, HOUR } from '../../../model/time.ts';
import { GPUS_PER_NODE, range } from '../../plan.ts';
import { causeOf, nameOfCause } from '../causes.ts';
import { isNamed, spanOf, type Fault } from '../trace.ts';
import { HARMLESS_EPISODES } from './harmless.ts';
import type { Change, Server } from './server.ts';

/** Nobody changes a GPU in less, so a shorter fault ends with only a reboot. */
const SHORTEST_REPLACEMENT_MS = HOUR;

/** All that happens to one server, in order. A fault with no named cause changes nothing. */
export function changesOn(node: string, faults: Fault[], days: number): Change[] {
  const changes = [...faultsAndRepairs(faults.filter(isNamed)), ...harmless(node, faults, days)];
  return changes.sort((a, b) => a.at - b.at);
}

function faultsAndRepairs(faults: Fault[]): Change[] {
  const open = new Set<Fault>();
  const show = (server: Server, fault: Fault) => causeOf(fault).show?.(server, slotOf(fault));
  return faults.flatMap((fault) => {
    const { from, to } = spanOf(fault);
    const { repair } = causeOf(fault);
    const start = (server: Server) => {
      open.add(fault);
      show(server, fault);
    };
    // The trace ends a fault when its node is back in service, so the repair itself takes no time.
    const end = (server: Server) => {
      open.delete(fault);
      server.repair();
      if (repair === 'gpu' && to - from >= SHORTEST_REPLACEMENT_MS)
        server.replaceGpu(slotOf(fault));
      if (repair !== 'live') server.boot();
      for (const other of open) show(server, other);
    };
    return [
      { at: from, make: start },
      { at: to, make: end },
    ];
  });
}

/** The trace does not name the part. A cause that returns on a node is taken to be in the same slot. */
function slotOf(fault: Fault): number {
  return new Random(`${fault.node} ${nameOfCause(fault)}`).between(0, GPUS_PER_NODE - 1);
}

function harmless(node: string, faults: Fault[], days: number): Change[] {
  const random = new Random(node);
  const free = range(days).filter((day) =>
    faults.every(({ startDay, endDay }) => endDay < day || startDay > day + 1),
  );
  return HARMLESS_EPISODES.flatMap((steps) => {
    const [day] = free.length > 0 ? free.splice(random.between(0, free.length - 1), 1) : [];
    if (day === undefined) return [];
    return steps.map((step) => ({ ...step, at: (day + 0.5) * DAY + step.at }));
  });
}
