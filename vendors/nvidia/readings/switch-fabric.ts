import type { SwitchFabricReading } from '../../../model/readings.ts';
import type { Topic } from './topic.ts';

const STATE = 'fabric.state';
const STATUS = 'fabric.status';
const SUMMARY = 'fabric.health.summary';
const BANDWIDTH = 'fabric.health.bandwidth';

const STATES = new Map([
  ['not started', 'NotStarted'],
  ['in progress', 'InProgress'],
  ['completed', 'Completed'],
] as const);
const FAILED_READ = /unknown error|permissions|requires reset|is lost/i;

export const switchFabric: Topic<SwitchFabricReading> = {
  query: [STATE, STATUS, SUMMARY, BANDWIDTH],
  read(row) {
    const says = (field: string, pattern: RegExp) => pattern.test(row.text(field) ?? '');
    const [, state] = [...STATES].find(([text]) => text === row.text(STATE)?.toLowerCase()) ?? [];
    // One call gives both, so beside a state that was read, "Unknown Error" is the status itself.
    const hasFailed =
      state === 'Completed' &&
      row.text(STATUS) !== undefined &&
      !says(STATUS, /success|permissions|requires reset|is lost/i);
    return {
      state: row.quoted(STATE, state),
      joinFailed: row.quoted(STATUS, hasFailed),
      isUnhealthy: row.quoted(SUMMARY, says(SUMMARY, /^unhealthy$/i)),
      isLimited: says(SUMMARY, /^limited/i) || says(BANDWIDTH, /^degraded$/i),
      isUnreadable: [STATE, STATUS, SUMMARY].some((field) => says(field, FAILED_READ)),
    };
  },
};
