import { randomInt } from 'node:crypto';
import { appendFileSync, cpSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { shutdownSignal } from '../cli/shutdown-signal.ts';
import type { Outcome, Plan } from '../lab/chaos/run-chaos.ts';
import { describeTrend } from '../lab/chaos/resource-usage.ts';
import { SIMULATORS, type FabricKind } from '../lab/fabrics/kinds.ts';
import type { Lab } from '../lab/lab.ts';
import { messageOf } from '../model/errors.ts';
import { HOUR, isoTime, MINUTE, parseDuration, SECOND } from '../model/time.ts';

const BAD_USAGE = 2;
const INTERRUPTED = 130;
const PROBLEMS_SHOWN = 30;

const print = (line = '') => process.stdout.write(`${line}\n`);

function checkDuration(text: string): string {
  const ms = parseDuration(text) ?? 0;
  // The journal of a run is kept in memory.
  if (ms >= MINUTE && ms <= 4 * HOUR) return text;
  throw new InvalidArgumentError('Allowed: a time from 1m to 4h, such as 90s or 30m.');
}

function parseSeed(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Allowed: a whole number of at most 15 digits.');
}

function parseFabrics(text: string): FabricKind[] {
  const kinds = text.split(',');
  if (kinds.every((kind) => Object.hasOwn(SIMULATORS, kind))) return kinds as FabricKind[];
  throw new InvalidArgumentError(
    `Allowed: ${Object.keys(SIMULATORS).join(', ')}, or a list of them.`,
  );
}

const command = new Command('npm run chaos --')
  .description(
    'Injects faults into real agents and controllers in the lab, and judges them by the invariants',
  )
  .option('--duration <time>', 'how long the injections go on', checkDuration, '5m')
  .option('--seed <number>', 'decides the injections and their order (default: random)', parseSeed)
  .option(
    '--fabric <kinds>',
    'each gets a new cluster and an equal part of the time',
    parseFabrics,
    ['FM'],
  )
  .option(
    '--api-server-alone',
    'restart it without the other components, and write no NoExecute rules',
  )
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : BAD_USAGE))
  .parse();
const options = command.opts<{
  duration: string;
  seed?: number;
  fabric: FabricKind[];
  apiServerAlone?: boolean;
}>();
const { duration, seed = randomInt(1_000_000), fabric: fabrics, apiServerAlone = false } = options;
const partMs = Math.floor((parseDuration(duration) ?? 0) / fabrics.length);
if (partMs < MINUTE) command.error('error: each fabric needs at least 1m of --duration.');

function printSummary({ injections, work, actionsJudged, trends }: Outcome): void {
  const counted = (counts: Map<string, number>) =>
    [...counts].map(([name, count]) => `${String(count).padStart(5)}  ${name}`);
  const sections = {
    Injections: counted(injections),
    [`Work, among ${actionsJudged} actions that were judged`]: counted(work),
    'Memory and descriptors, after warm-up and at the end': trends.map(describeTrend),
  };
  for (const [title, lines] of Object.entries(sections))
    print(`\n${[title, ...lines].join('\n  ')}`);
}

function printFailure(problems: string[], lab: Lab | undefined): void {
  print(`\nFAILED\n  ${problems.slice(0, PROBLEMS_SHOWN).join('\n  ')}`);
  if (problems.length > PROBLEMS_SHOWN) print(`  and ${problems.length - PROBLEMS_SHOWN} more`);
  if (!lab) return;
  const kept = mkdtempSync(join(tmpdir(), 'gpuwarden-chaos-'));
  cpSync(lab.context.supervisor.logFolder, kept, { recursive: true });
  appendFileSync(join(kept, 'problems.txt'), `${problems.join('\n')}\n`);
  print(`The logs are kept in ${kept}`);
}

/** Gives whether it has passed. */
async function runPart(plan: Plan, signal: AbortSignal): Promise<boolean> {
  const startedAt = performance.now();
  let lab: Lab | undefined;
  const say = (line: string) => {
    print(`${((performance.now() - startedAt) / 1000).toFixed(1).padStart(6)}s  ${line}`);
    if (!lab || lab.context.signal.aborted) return;
    const logFile = join(lab.context.supervisor.logFolder, 'injections.log');
    appendFileSync(logFile, `${isoTime(Date.now())} ${line}\n`);
  };

  try {
    if (process.platform !== 'linux') throw new Error('a chaos run needs Linux');
    const what = `${plan.durationMs / SECOND} s on ${plan.fabric} with seed ${plan.seed}`;
    say(`Chaos for ${what}. GPUs, kubelet and fabric manager are simulated`);
    // These take seconds to load, which a mistyped flag should not have to wait for.
    const { providePrograms } = await import('../lab/programs.ts');
    const { Lab } = await import('../lab/lab.ts');
    const { runChaos } = await import('../lab/chaos/run-chaos.ts');
    const programs = await providePrograms(process.env, say, signal);
    lab = await Lab.start(programs, { signal, storesJson: true });
    const outcome = await runChaos(lab, plan, say);
    printSummary(outcome);
    if (outcome.problems.length > 0) printFailure(outcome.problems, lab);
    else print('\nPASSED: no invariant was breached, and everything has converged');
    return outcome.problems.length === 0;
  } catch (error) {
    if (!signal.aborted) printFailure([messageOf(error)], lab);
    return false;
  } finally {
    await lab?.stop();
  }
}

async function main(): Promise<number> {
  const signal = shutdownSignal();
  const failed: FabricKind[] = [];
  for (const [index, fabric] of fabrics.entries()) {
    const plan = { durationMs: partMs, seed: seed + index, fabric, apiServerAlone };
    if (!signal.aborted && !(await runPart(plan, signal))) failed.push(fabric);
  }
  if (fabrics.length > 1 && !signal.aborted)
    print(failed.length > 0 ? `\nFAILED on ${failed.join(', ')}` : '\nPASSED on every fabric');
  const flags = `--duration ${duration} --seed ${seed} --fabric ${fabrics.join(',')}`;
  print(
    `To repeat the same injections: npm run chaos -- ${flags}${apiServerAlone ? ' --api-server-alone' : ''}`,
  );
  if (signal.aborted) return INTERRUPTED;
  return failed.length > 0 ? 1 : 0;
}

process.exitCode = await main();
