// The model's own process: plays the histories that it is given, or searches many for a breach.
import 'zod/compile';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { play } from './history.ts';
import { THEMES } from './themes.ts';

const STDIN = 0;
const STORY_LINES = 120;
const PROGRESS_EVERY = 25;

/** The sandbox replaces the global one. */
const { setImmediate } = globalThis;

const tell = (message) => console.log(JSON.stringify(message));

/** A history that throws has failed like any other, and is shrunk too. */
function judged(history, options?) {
  return play(history, options).catch(({ stack }) => {
    return { breaches: [`the model is at fault: ${stack}`], counts: {}, story: [] };
  });
}

async function explain(history) {
  const { breaches, story } = await judged(history, { isTold: true });
  if (breaches.length === 0) return undefined;
  return [...breaches, JSON.stringify(history), ...story.slice(-STORY_LINES)].join('\n');
}

function tellProgress(passed, breach?) {
  const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
  const cpuSeconds = (userCPUTime + systemCPUTime) / 1e6;
  tell({ progress: { passed, breach, cpuSeconds, peakMiB: maxRSS / 1024 } });
}

/** A breach counts if it says `only`, and its history has had the event `after`. */
async function search({ seed, runs, only = '', after, shrinks = true, theme = 'core' }) {
  /** In how many of the histories that have passed each thing has happened. */
  const coverage = {};
  let passed = 0;
  let isShrinking = false;
  const holds = async (history) => {
    // A history never lets the event loop turn, which Node needs for its output and its cleanups.
    await new Promise(setImmediate);
    const { breaches, counts } = await judged(history);
    const breach = (!after || counts[after]) && breaches.find((one) => one.includes(only));
    if (isShrinking) return !breach;
    if (breach) {
      isShrinking = true;
      // Or the shrinking could end at another breach, and this one be lost.
      only = /^invariant \d+ /.exec(breach)?.[0] ?? only;
      tellProgress(passed, breach);
      return false;
    }
    for (const label of Object.keys(counts)) coverage[label] = (coverage[label] ?? 0) + 1;
    if (++passed % PROGRESS_EVERY === 0 || passed === runs) tellProgress(passed);
    return true;
  };
  const { numRuns, counterexample } = await fc.check(fc.asyncProperty(THEMES[theme], holds), {
    seed,
    numRuns: runs,
    endOnFailure: !shrinks,
    unbiased: true,
  });
  const [history] = counterexample ?? [];
  const failure = history && (await explain(history));
  if (history && !failure)
    throw new Error(`a history fails only now and then: ${JSON.stringify(history)}`);
  return { played: numRuns, coverage, failure, history };
}

async function replay({ given }) {
  for (const history of given) {
    const failure = await explain(history);
    if (failure) return { failure };
  }
  return {};
}

const task = JSON.parse(readFileSync(STDIN, 'utf8'));
void (task.given ? replay(task) : search(task)).then(tell);
