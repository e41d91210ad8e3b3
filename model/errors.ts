/** A failure that is no bug, such as a server that does not answer. Its message says all, so it is shown without a stack. */
export class ExpectedError extends Error {}

/** A problem that the user can fix. */
export class UsageError extends ExpectedError {}

/** System errors such as `ECONNRESET` are expected too, and so is work that was aborted. */
export function isExpected(error: unknown): boolean {
  return error instanceof ExpectedError || /^(E[A-Z]+|ABORT_ERR)$/.test(codeOf(error) ?? '');
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** The system error code, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | undefined)?.code;
  return typeof code === 'string' ? code : undefined;
}

/** Nothing if it throws. */
export function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
