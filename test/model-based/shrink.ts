import { sameJson } from '../../model/same-json.ts';
import { PLAIN } from './plain-history.ts';

/**
 * Drops each step, and makes each part of the setup plain, if the history still fails then. That
 * takes a few dozen plays, where fast-check's own shrinking takes hundreds.
 */
export async function shrink(history, fails) {
  let smallest = history;
  const attempt = async (change) => {
    const smaller = { ...smallest, ...change };
    if (!sameJson(smaller, smallest) && (await fails(smaller))) smallest = smaller;
  };
  for (let index = history.steps.length - 1; index >= 0; index--)
    await attempt({ steps: smallest.steps.toSpliced(index, 1) });
  for (const key of Object.keys(history.setup))
    await attempt({ setup: { ...smallest.setup, [key]: PLAIN[key] } });
  return smallest;
}
