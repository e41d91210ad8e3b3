import { availableParallelism } from 'node:os';
import { Argument, Command } from 'commander';
import { shutdownSignal } from '../cli/shutdown-signal.ts';
import { Lab } from '../lab/lab.ts';
import { providePrograms } from '../lab/programs.ts';
import { messageOf } from '../model/errors.ts';
import { agentFootprint } from './agent-footprint.ts';
import { manyMachines } from './fabric/many-machines.ts';
import { onDemand } from './fabric/on-demand.ts';
import { oneMachine } from './fabric/one-machine.ts';
import { isMissed, tabulate, type Figure } from './figures.ts';
import { largeFleet } from './fleet/large-fleet.ts';
import { holderScan } from './holder-scan.ts';
import { manyIncidents } from './incidents/many-incidents.ts';
import { lemonFigures } from './lemons/lemons.ts';
import { FULL_SIZE, SMALL_SIZE, type Benchmark } from './plan.ts';
import { reaction } from './reaction.ts';
import { replay } from './replay/replay.ts';
import { howToGetTrace, readTrace, type Fault } from './replay/trace.ts';

const BENCHMARKS: Record<string, Benchmark> = {
  reaction,
  fleet: largeFleet,
  incidents: manyIncidents,
  agent: agentFootprint,
  holders: holderScan,
  machine: oneMachine,
  machines: manyMachines,
  'on-demand': onDemand,
};

/** These need the public fault trace, and no control plane. */
const ON_TRACE: Record<string, (faults: Fault[]) => Figure[] | Promise<Figure[]>> = {
  replay,
  lemons: lemonFigures,
};

const NAMES = [...Object.keys(BENCHMARKS), ...Object.keys(ON_TRACE)];
const command = new Command('npm run bench --')
  .description('Measures gpuwarden beside its baselines, and on a real year of faults')
  .addArgument(new Argument('[benchmark...]', 'all, if none').choices(NAMES))
  .option('--small', 'only show that those on a control plane run')
  .parse();
const isSmall = Boolean(command.opts().small);
const all = isSmall ? Object.keys(BENCHMARKS) : NAMES;
const chosen = command.args.length > 0 ? command.args : all;

const faults = chosen.some((name) => ON_TRACE[name]) ? traceOrExit() : undefined;
const figures: Figure[] = [];
const skipped: string[] = [];
// The lab's watchdog clears its processes and files away.
shutdownSignal().addEventListener('abort', () => process.exit(1));
for (const name of chosen) {
  const [inLab, onTrace] = [BENCHMARKS[name], ON_TRACE[name]];
  if (onTrace && !faults) skipped.push(name);
  else console.error(`Measuring: ${name}`);
  if (inLab) await measureInLab(inLab);
  if (onTrace && faults) figures.push(...(await onTrace(faults)));
}

console.log(`\nNode ${process.versions.node}, ${availableParallelism()} cores\n`);
if (figures.length > 0) console.log(tabulate(figures));
console.log(`\nTargets missed: ${figures.filter(isMissed).length}`);
if (skipped.length > 0) console.log(`\nSkipped: ${skipped.join(', ')}. ${howToGetTrace()}`);

/** Only a benchmark that was asked for by name fails without the trace. */
function traceOrExit(): Fault[] | undefined {
  try {
    const trace = readTrace();
    if (!trace && command.args.length > 0) throw new Error(howToGetTrace());
    return trace;
  } catch (error) {
    return command.error(messageOf(error));
  }
}

async function measureInLab(benchmark: Benchmark): Promise<void> {
  const lab = await Lab.start(await providePrograms(process.env, console.error));
  try {
    for await (const figure of benchmark(lab, isSmall ? SMALL_SIZE : FULL_SIZE)) {
      console.error(tabulate([figure]).split('\n').at(-1));
      figures.push(figure);
    }
  } finally {
    await lab.stop();
  }
}
