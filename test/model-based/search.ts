// The model's own process: plays the histories that it is given, or searches many for a breach.
import 'zod/compile';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { histories, MIXED_FLEET, ON_DEMAND, play, THEMES, TRAINING } from './history.ts';

const STDIN = 0;
const STORY_LINES = 120;

async function explain(history) {
  const { breaches, story } = await play(history, { isTold: true });
  if (breaches.length === 0) return undefined;
  return [...breaches, JSON.stringify(history), ...story.slice(-STORY_LINES)].join('\n');
}

/** With `only`, breaches that do not say this are passed over. */
async function search({ seed, runs, only = '', shrinks = true, theme }) {
  /** In how many histories each thing has happened. */
  const coverage = {};
  const holds = async (history) => {
    const { breaches, counts } = await play(history);
    for (const label of Object.keys(counts)) coverage[label] = (coverage[label] ?? 0) + 1;
    return !breaches.some((breach) => breach.includes(only));
  };
  const { numRuns, counterexample } = await fc.check(
    fc.asyncProperty(
      { ...THEMES, training: TRAINING, 'mixed fleet': MIXED_FLEET, 'on demand': ON_DEMAND }[
        theme
      ] ?? histories,
      holds,
    ),
    {
      seed,
      numRuns: runs,
      endOnFailure: !shrinks,
      unbiased: true,
    },
  );
  const failure = counterexample ? await explain(counterexample[0]) : undefined;
  if (counterexample && !failure) throw new Error('a history fails only now and then');
  return { played: numRuns, coverage, failure };
}

async function replay({ given }) {
  for (const history of given) {
    const failure = await explain(history);
    if (failure) return { failure };
  }
  return {};
}

const task = JSON.parse(readFileSync(STDIN, 'utf8'));
const work = task.given ? replay(task) : search(task);
void work.then((outcome) => console.log(JSON.stringify(outcome)));
