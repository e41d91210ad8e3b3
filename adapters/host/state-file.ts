import { existsSync } from 'node:fs';
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { UsageError } from '../../model/errors.ts';
import { standaloneStateSchema, type StandaloneState } from '../../model/standalone-state.ts';
import { jsonOrNothing } from '../http.ts';
import { readWholeText } from '../text/whole-text.ts';

/** A file that cannot be understood is never overwritten: it may hold the only record of a bad GPU. */
export async function readState(path: string): Promise<StandaloneState> {
  if (!existsSync(path)) return { version: 1, gpus: [] };
  const json = jsonOrNothing(await readWholeText(path, 'stateFileSize'));
  const { data, error } = standaloneStateSchema.safeParse(json);
  if (data) return data;
  const [issue] = error.issues;
  const problem =
    json === undefined ? 'it is not JSON' : `${issue?.path.join('.')}: ${issue?.message}`;
  throw new UsageError(
    `${path} is not a state file of this release (${problem}); move it away to start with an empty state`,
  );
}

/** Whole or not at all, even if the power goes. */
export async function writeState(path: string, state: StandaloneState): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const staging = `${path}.new`;
  await writeFile(staging, `${JSON.stringify(state, null, 2)}\n`, { flush: true });
  await rename(staging, path);
}
