import { LIMITS } from '../model/limits.ts';
import { plainLine } from '../model/text.ts';
import type { FormatReader, Sink } from './format-reader.ts';

export const BMC_EVENT_LOG = 'ipmitool sel';

const ENTRY = /^[\da-f]{1,4} *\| *(\d+[/.-]\d+[/.-]\d+|Pre-Init)/i;
const DIRECTION = /^(Asserted|Deasserted)$/;
const FAN_OR_SUPPLY = /^(Fan|Power Supply|Power Unit|Cooling Device)\b/;
const SUPPLY = /^Power (Supply|Unit)\b/;
const REDUNDANCY_BACK = /^(Redundancy Lost Deasserted|Fully Redundant Asserted)$/i;
const ROUTINE =
  /^(Presence detected|Device Present|Fully Redundant|Power off|Power cycle|Transition to (OK|Running))/i;
const GRAVE = /Uncorrectable|Bus Fatal Error|PCI SERR|IERR|Thermal Trip|Throttled/i;

/** Sums up `ipmitool sel elist`. Its entries are never findings: many are never deasserted. */
export class BmcEventLog implements FormatReader {
  readonly format = BMC_EVENT_LOG;
  readonly #sink: Sink;

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  read(line: string): boolean {
    if (!ENTRY.test(line)) return false;
    const cells = line.split('|', 8).map((cell) => plainLine(cell, 80));
    const directionAt = cells.findIndex((cell) => DIRECTION.test(cell));
    // A vendor's own records have no direction.
    if (directionAt < 4) return cells.some((cell) => cell.startsWith('OEM record'));
    const [sensor = '', text = '', direction] = cells.slice(directionAt - 2);
    const event = text.replace(/ \(\)$/, '');
    if (GRAVE.test(event) || (FAN_OR_SUPPLY.test(sensor) && !ROUTINE.test(event)))
      this.#note(sensor, event, cells.slice(1, directionAt - 2).join(' '), direction);
    if (SUPPLY.test(sensor) && REDUNDANCY_BACK.test(`${event} ${direction}`)) {
      for (const earlier of this.#sink.evidence.bmcEvents.values())
        if (SUPPLY.test(earlier.sensor)) earlier.isRedundancyBack = true;
    }
    return true;
  }

  #note(sensor: string, event: string, time: string, direction?: string): void {
    const { bmcEvents } = this.#sink.evidence;
    const key = `${sensor}|${event}`;
    const known = bmcEvents.get(key);
    if (direction === 'Deasserted') {
      if (known) known.isDeasserted = true;
      return;
    }
    // The latest goes last, and the oldest makes room.
    bmcEvents.delete(key);
    const count = (known?.count ?? 0) + 1;
    bmcEvents.set(key, { sensor, event, count, lastTime: time, isDeasserted: false });
    const [oldest = ''] = bmcEvents.keys();
    if (bmcEvents.size > LIMITS.savedBmcEvents) bmcEvents.delete(oldest);
  }
}
