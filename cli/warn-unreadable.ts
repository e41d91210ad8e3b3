import { describeUnreadable, type Unreadable } from '../model/unreadable.ts';

/** For a command that goes on without the object. */
export function warnUnreadable(object: Unreadable): void {
  process.stderr.write(`gpuwarden: ${describeUnreadable(object)}\n`);
}
