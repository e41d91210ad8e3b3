// Reads InfiniteHBD-Trace, a year of faults on 400 GPU servers, which its authors (Shou et al.,
// SIGCOMM 2025) publish under Apache-2.0. It is not part of this repository.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { DAY } from '../../model/time.ts';

/** The file lists only the servers that had a fault, so these come from its authors' description. */
export const TRACE_NODES = 400;
export const TRACE_DAYS = 348;

export interface Fault {
  /** The trace's anonymous id. */
  node: string;
  /** When the node became unavailable, in days from the trace's start. */
  startDay: number;
  /** When it was repaired and back in service. */
  endDay: number;
  level: string;
  class: string;
  description: string;
}

const TraceEvents = z.array(
  z.object({
    node_id: z.string(),
    event_time: z.number().nonnegative(),
    event_type: z.enum(['fault_start', 'fault_end']),
    fault_type: z.object({ Level: z.string(), Class: z.string(), Desc: z.string() }),
  }),
);

/** These say that a node was out, and not what was wrong with it. */
const NO_CAUSE = ['Unknown Error', 'Suspect Machine Offline', 'Temporarily Offline'];

export function isNamed({ description }: Fault): boolean {
  return !NO_CAUSE.includes(description);
}

/** In whole milliseconds from the trace's start. */
export function spanOf({ startDay, endDay }: Fault): { from: number; to: number } {
  return { from: Math.round(startDay * DAY), to: Math.round(endDay * DAY) };
}

/** The nodes with a fault, and then made-up names for those that never had one. */
export function nodesOf(faults: Fault[], total: number): string[] {
  const faulty = [...new Set(faults.map(({ node }) => node))];
  const others = Array.from({ length: total - faulty.length }, (_, place) => `healthy-${place}`);
  return [...faulty, ...others];
}

export function tracePath(): string {
  const samples =
    process.env.GPUWARDEN_SAMPLES ?? join(import.meta.dirname, '../../../shared/samples');
  return join(samples, 'trace/fault_trace.json');
}

export function howToGetTrace(): string {
  return [
    `The fault trace is not at ${tracePath()}.`,
    'Download fault_trace.json from https://github.com/stepfun-ai/InfiniteHBD-Trace to',
    'FOLDER/trace/fault_trace.json, and set GPUWARDEN_SAMPLES=FOLDER.',
  ].join('\n');
}

/** The faults in the order of their starts, or nothing if the file is absent. */
export function readTrace(path = tracePath()): Fault[] | undefined {
  if (!existsSync(path)) return undefined;
  try {
    // Unlike readFileSync, TextDecoder drops a byte order mark.
    const events = TraceEvents.safeParse(JSON.parse(new TextDecoder().decode(readFileSync(path))));
    if (events.success) return pair(events.data);
    throw new Error(z.prettifyError(new z.ZodError(events.error.issues.slice(0, 1))));
  } catch (cause) {
    throw new Error(`${path} is not a fault trace: ${(cause as Error).message}`, { cause });
  }
}

/** An end belongs to the earliest open fault of the same type on the same node. */
function pair(events: z.infer<typeof TraceEvents>): Fault[] {
  if (events.length === 0) throw new Error('it has no events');
  const faults: Fault[] = [];
  const open = new Map<string, Fault[]>();
  for (const event of events.toSorted((a, b) => a.event_time - b.event_time)) {
    const { node_id: node, event_time: day, fault_type: type } = event;
    const key = JSON.stringify([node, type.Level, type.Class, type.Desc]);
    if (event.event_type === 'fault_start') {
      const cause = { level: type.Level, class: type.Class, description: type.Desc };
      const fault = { node, startDay: day, endDay: NaN, ...cause };
      faults.push(fault);
      open.set(key, [...(open.get(key) ?? []), fault]);
      continue;
    }
    const fault = open.get(key)?.shift();
    if (!fault) throw new Error(`"${type.Desc}" on ${node} ends on day ${day} without a start`);
    fault.endDay = day;
  }
  const endless = faults.find(({ endDay }) => Number.isNaN(endDay));
  if (endless) throw new Error(`"${endless.description}" on ${endless.node} never ends`);
  return faults;
}
