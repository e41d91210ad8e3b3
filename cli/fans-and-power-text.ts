import type { Verdict } from '../checks/verdict.ts';
import type { BmcEvent, PartSensor } from '../model/fans-and-power.ts';
import { listSome } from '../model/text.ts';
import { BMC_EVENT_LOG } from '../saved/bmc-event-log.ts';

const SHOWN = 8;
const ADD_ELIST = 'add the output of ipmitool sdr elist';

/** What was looked at, and what was seen that is no finding. */
export function describeFansAndPower({ sensors, bmcEvents = [], inputs = [] }: Verdict): string[] {
  const hasLog = inputs.some(({ formats }) => formats.includes(BMC_EVENT_LOG));
  return [...(sensors ? describeSensors(sensors) : []), ...(hasLog ? describeLog() : [])];

  function describeLog(): string[] {
    const title = `The BMC's event log shows only the past${sensors ? '' : ` (${ADD_ELIST})`}:`;
    const lines = bmcEvents.length > 0 ? bmcEvents.map(describeEvent) : ['No fan or supply event'];
    return [title, ...lines.map((line) => `  ${line}`)];
  }
}

function describeSensors(sensors: PartSensor[]): string[] {
  const names = (holds: (sensor: PartSensor) => boolean) => [
    ...new Set(
      sensors.filter(holds).map(({ name, problem }) => (problem ? `${name} (${problem})` : name)),
    ),
  ];
  const count = (of: PartSensor['part']) =>
    names(({ part, state }) => part === of && state !== 'hidden').length;
  const warnings = names(({ state }) => state === 'warning');
  const shown = new Set(sensors.flatMap(({ name, state }) => (state === 'hidden' ? [] : name)));
  const hidden = names(({ name }) => !shown.has(name));
  return [
    `Sensors judged: ${count('fan')} for fans, ${count('supply')} for power supplies`,
    ...(warnings.length > 0
      ? [`  Past a limit, but no finding: ${listSome(warnings, SHOWN)}`]
      : []),
    ...(hidden.length > 0
      ? [`  This format hides the state of ${listSome(hidden)} (${ADD_ELIST})`]
      : []),
  ];
}

function describeEvent(entry: BmcEvent): string {
  const { sensor, event, count, lastTime, isDeasserted, isRedundancyBack } = entry;
  const when = count > 1 ? `${count} times, last at ${lastTime}` : `at ${lastTime}`;
  const end = isDeasserted ? 'then deasserted' : isRedundancyBack && 'then redundancy came back';
  return [`${sensor}: ${event}`, when, end].filter(Boolean).join(', ');
}
