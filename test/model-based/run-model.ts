import { onTestFinished } from 'vitest';
import { scratchFile } from '../support/cli.ts';
import { bundleModel, runBundle } from './model-process.ts';

export const SEED = Number(process.env.GPUWARDEN_SEED || 1);

let unchanged;

/** Gives search.ts a task, with the product broken by a mutation if given. */
export async function runModel(task, mutation?) {
  const code = await (mutation ? bundleModel(mutation) : (unchanged ??= bundleModel()));
  const finished = new AbortController();
  onTestFinished(() => finished.abort());
  return runBundle(scratchFile(code, 'model.cjs'), task, { signal: finished.signal });
}
