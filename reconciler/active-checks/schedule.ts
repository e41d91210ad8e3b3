import { createTask } from 'node-cron';
import { messageOf } from '../../model/errors.ts';
import { LIMITS } from '../../model/limits.ts';
import {
  RUN_NOW_ANNOTATION,
  type ActiveCheck,
  type ActiveCheckStatus,
  type Round,
} from '../../model/resources/active-check.ts';
import { plainLine } from '../../model/text.ts';
import { isoTime } from '../../model/time.ts';

export type Timing = Pick<ActiveCheckStatus, 'round' | 'nextRunAt' | 'schedule' | 'runNow'>;

/** Starts a round when one is called for. Times that passed while no controller ran make one. */
export function advanceTiming(check: ActiveCheck, now: number): Timing & { problem?: string } {
  const { metadata, spec, status } = check;
  const runNow = metadata.annotations?.[RUN_NOW_ANNOTATION];
  const schedule = spec.schedule && `${spec.schedule} ${spec.timeZone}`;
  const stored = status?.schedule === schedule ? status?.nextRunAt : undefined;
  const isTime = stored !== undefined && Date.parse(stored) <= now;

  let trigger: Round['trigger'] | undefined;
  if (runNow !== undefined && runNow !== status?.runNow) trigger = 'RunNow';
  else if (!status && spec.runAfterCreation) trigger = 'Creation';
  else if (isTime && !spec.suspend) trigger = 'Schedule';
  const timing = {
    round: trigger ? { since: isoTime(now), trigger } : status?.round,
    schedule,
    runNow,
  };

  if (!spec.schedule) return timing;
  if (stored && !isTime) return { ...timing, nextRunAt: stored };
  try {
    return { ...timing, nextRunAt: isoTime(nextTime(spec.schedule, spec.timeZone)) };
  } catch (error) {
    return {
      ...timing,
      problem: `the schedule "${plainLine(spec.schedule, 100)}" cannot be used: ${plainLine(messageOf(error))}`,
    };
  }
}

function nextTime(schedule: string, timezone: string): number {
  if (schedule.length > LIMITS.scheduleLength)
    throw new Error(`it is longer than the limit of ${LIMITS.scheduleLength} characters`);
  // node-cron spells a range out before it checks it, which for 0-999999999 takes all memory.
  const tooLarge = /[1-9]\d{2,}/.exec(schedule.replace(/\/\d+/g, ''))?.[0];
  if (tooLarge) throw new Error(`${tooLarge} is too large for any field`);
  const times = alternativesOf(schedule).map((expression) => {
    const task = createTask(expression, () => undefined, { timezone });
    try {
      return task.getNextRuns(1)[0]?.getTime() ?? Infinity;
    } finally {
      void task.destroy();
    }
  });
  return Math.min(...times);
}

/** For cron and for a CronJob, a day of the month or of the week is enough. node-cron wants both. */
function alternativesOf(schedule: string): string[] {
  const fields = schedule.trim().split(/\s+/);
  const days = [-3, -1];
  const hasBoth =
    fields.length >= 5 && days.every((place) => !/^[*?]/.test(fields.at(place) ?? ''));
  return hasBoth ? days.map((place) => fields.with(place, '*').join(' ')) : [fields.join(' ')];
}
