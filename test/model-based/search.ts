// The model's own process: plays the histories that it is given, or searches many for a breach.
import 'zod/compile';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { play } from './history.ts';
import { shrink } from './shrink.ts';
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

function tellProgress(passed) {
  const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
  const cpuSeconds = (userCPUTime + systemCPUTime) / 1e6;
  tell({ progress: { passed, cpuSeconds, peakMiB: maxRSS / 1024 } });
}

async function breachOf(history, { only = '', after = undefined }) {
  // A history never lets the event loop turn, which Node needs for its output and its cleanups.
  await new Promise(setImmediate);
  const { breaches, counts } = await judged(history);
  const breach = (!after || counts[after]) && breaches.find((one) => one.includes(only));
  return { breach, counts };
}

async function shrinkAndExplain(failed, breach, after) {
  // Or the shrinking could end at another breach, and this one be lost.
  const only = breach.split(':')[0];
  const fails = async (history) => (await breachOf(history, { only, after })).breach;
  const history = await shrink(failed, fails);
  const failure = await explain(history);
  if (!failure) throw new Error(`a history fails only now and then: ${JSON.stringify(history)}`);
  return { failure, history };
}

/**
 * A breach counts if it says `only`, and its history has had the event `after`. The search ends at
 * the first, unless it `goesOn`, and tells of each.
 */
async function search({ seed, runs, only, after, goesOn = false, theme = 'core' }) {
  /** In how many of the histories that have passed each thing has happened. */
  const coverage = {};
  let [played, passed] = [0, 0];
  let failed;
  const holds = async (history) => {
    const { breach, counts } = await breachOf(history, { only, after });
    if (breach) {
      failed = await shrinkAndExplain(history, breach, after);
      if (goesOn) tell({ progress: { failed } });
    } else {
      for (const label of Object.keys(counts)) coverage[label] = (coverage[label] ?? 0) + 1;
      passed++;
    }
    if (++played % PROGRESS_EVERY === 0 || played === runs) tellProgress(passed);
    return !breach || goesOn;
  };
  const { errorInstance } = await fc.check(fc.asyncProperty(THEMES[theme], holds), {
    seed,
    numRuns: runs,
    endOnFailure: true,
    unbiased: true,
  });
  if (errorInstance && (goesOn || !failed)) throw errorInstance;
  return { played, coverage, ...failed };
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
