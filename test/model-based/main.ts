// `npm run model`: searches many histories for a breach, with one process for each seed.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import PQueue from 'p-queue';
import { shutdownSignal } from '../../cli/shutdown-signal.ts';
import { SECOND } from '../../model/time.ts';
import { FEATURES } from './features.ts';
import { bundleModel, runBundle } from './model-process.ts';
import { THEMES } from './themes.ts';

const BAD_USAGE = 2;
const INTERRUPTED = 130;
const PROGRESS_MS = 30 * SECOND;

const print = (line) => process.stdout.write(`${line}\n`);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function parseCount(text) {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Allowed: a whole number from 1 to 999999999.');
}

function parseHistory(text) {
  try {
    const { setup, steps } = JSON.parse(text);
    if (setup && Array.isArray(steps)) return { setup, steps };
  } catch {
    // The message below covers this too.
  }
  throw new InvalidArgumentError('Allowed: a history in JSON, as a failed run prints it.');
}

const { GPUWARDEN_RUNS, GPUWARDEN_SEED } = process.env;
const cores = availableParallelism();
const options = new Command('npm run model --')
  .description('Plays random histories against the controller, and judges them by the invariants')
  .option('--histories <number>', 'in all', parseCount, Number(GPUWARDEN_RUNS || 2000))
  .option('--seeds <number>', 'share the histories (default: one for each job)', parseCount)
  .option('--seed <number>', 'the first seed', parseCount, Number(GPUWARDEN_SEED || 1))
  .option('--jobs <number>', 'how many seeds run at once, on a core each', parseCount, cores)
  .addOption(new Option('--theme <name>').choices(Object.keys(THEMES)).default('all'))
  .option('--replay <history>', 'play only this one', parseHistory)
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : BAD_USAGE))
  .parse()
  .opts();

function shareOut({ histories, jobs, seeds = jobs, seed: first }) {
  return Array.from({ length: Math.min(seeds, histories) }, (_, index) => ({
    seed: first + index,
    runs: Math.ceil((histories - index) / seeds),
    progress: { passed: 0, cpuSeconds: 0, peakMiB: 0 },
    coverage: {},
  }));
}

/** Returns whether all of its histories have passed. */
async function searchSeed(run, share) {
  const { seed, runs } = share;
  const task = { seed, runs, theme: options.theme, goesOn: true };
  const { coverage } = await run(task, ({ failed, ...progress }) => {
    Object.assign(share.progress, progress);
    if (!failed) return;
    print(`seed ${seed}: a history has FAILED\n${failed.failure}`);
    print(`To repeat it: npm run model -- --replay '${JSON.stringify(failed.history)}'`);
  });
  share.coverage = coverage;
  const { passed, cpuSeconds, peakMiB } = share.progress;
  const cost = `${cpuSeconds.toFixed(0)} core-seconds, at most ${peakMiB.toFixed(0)} MiB`;
  print(`seed ${seed}: ${passed} of ${runs} passed (${cost})`);
  return passed === runs;
}

async function search(run) {
  const shares = shareOut(options);
  const total = (key) => sum(shares.map(({ progress }) => progress[key]));
  const tally = () => `${total('passed')} of ${options.histories} histories have passed`;
  const progress = setInterval(() => print(tally()), PROGRESS_MS).unref();
  const queue = new PQueue({ concurrency: options.jobs });
  const results = await queue.addAll(shares.map((share) => () => searchSeed(run, share)));
  clearInterval(progress);

  print('\nHistories with each feature:');
  for (const [feature, label] of Object.entries(FEATURES)) {
    const count = sum(shares.map(({ coverage }) => coverage[label] ?? 0));
    print(`${String(count).padStart(9)}  ${feature}`);
  }
  const hasPassed = results.every(Boolean);
  const cost = `${total('cpuSeconds').toFixed(0)} core-seconds`;
  print(`\n${hasPassed ? 'PASSED' : 'FAILED'}: ${tally()}, in ${cost}`);
  return hasPassed;
}

async function replay(run) {
  const { failure } = await run({ given: [options.replay] });
  print(failure ? `${failure}\nFAILED` : 'PASSED');
  return !failure;
}

async function main() {
  const interrupted = shutdownSignal();
  const finished = new AbortController();
  const signal = AbortSignal.any([interrupted, finished.signal]);
  const folder = mkdtempSync(join(tmpdir(), 'gpuwarden-model-'));
  const file = join(folder, 'model.cjs');
  const run = (task, onProgress?) => runBundle(file, task, { signal, onProgress });
  try {
    writeFileSync(file, await bundleModel());
    return (await (options.replay ? replay(run) : search(run))) ? 0 : 1;
  } catch (error) {
    if (interrupted.aborted) return INTERRUPTED;
    print(`FAILED: ${error.message}`);
    return 1;
  } finally {
    finished.abort();
    rmSync(folder, { recursive: true, force: true });
  }
}

process.exitCode = await main();
