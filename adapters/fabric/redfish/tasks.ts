import * as z from 'zod';
import { plainLine } from '../../../model/text.ts';
import type { FabricReply } from '../endpoint.ts';
import type { CallProgress } from '../fabric.ts';
import { refusal } from '../replies.ts';
import { describeMessages, reasonIn, taskSchema } from './schemas.ts';

const FAILED_STATES = ['Exception', 'Killed', 'Cancelled'];
const RUNNING_STATES = [
  'New',
  'Starting',
  'Running',
  'Pending',
  'Stopping',
  'Cancelling',
  'Service',
];
/** The monitor has expired, and only the system can tell what happened. */
const GONE = [404, 410];
/** These are about the question, and not about the task. */
const NO_ANSWER = [401, 403, 429, 503];

/** Reads a task monitor, which answers 202 while the task runs, and then with its result. */
export function progressOfTask(monitor: string, reply: FabricReply): CallProgress | undefined {
  const report = (state: CallProgress['state'], words: string) => ({
    state,
    message: plainLine(`task ${monitor} ${words}`),
  });
  if (GONE.includes(reply.status)) return undefined;
  if (reply.status >= 300) {
    const reason = reasonIn(reply.json);
    if (!reason || NO_ANSWER.includes(reply.status)) throw refusal(reply, reason);
    return report('Failed', `has failed: ${reason}`);
  }

  const task = z.validate(taskSchema, reply.json) ? taskSchema.parse(reply.json) : undefined;
  if (!task) return reply.status === 202 ? report('Running', 'is running') : undefined;
  const { TaskState: state, TaskStatus, Messages } = task;
  if (RUNNING_STATES.includes(state)) return report('Running', 'is running');
  if (FAILED_STATES.includes(state) || (state === 'Completed' && TaskStatus === 'Critical'))
    return report('Failed', `has ended as ${state}: ${describeMessages(Messages)}`);
  return state === 'Completed' ? undefined : report('Stuck', `has the state "${state}"`);
}
