import type { Logger } from 'pino';
import { sourceStack } from '../adapters/error-report.ts';
import { messageOf } from '../model/errors.ts';

let serviceLog: Logger | undefined;

export function printUnexpected(error: unknown): void {
  process.stderr.write(`gpuwarden: unexpected error: ${sourceStack(error)}\n`);
}

/** Reports an uncaught exception or an unhandled rejection, and ends the process as Node would. */
export function reportCrashes(): void {
  process.on('uncaughtException', (error) => {
    if (serviceLog)
      serviceLog.fatal({ error: messageOf(error), stack: sourceStack(error) }, 'crashed');
    else printUnexpected(error);
    process.exit(1);
  });
}

export function sendCrashesTo(log: Logger): void {
  serviceLog = log;
}
