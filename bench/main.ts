import { availableParallelism } from 'node:os';
import { Argument, Command } from 'commander';
import { shutdownSignal } from '../cli/shutdown-signal.ts';
import { Lab } from '../lab/lab.ts';
import { providePrograms } from '../lab/programs.ts';
import { agentFootprint } from './agent-footprint.ts';
import { manyMachines } from './fabric/many-machines.ts';
import { oneMachine } from './fabric/one-machine.ts';
import { isMissed, tabulate, type Figure } from './figures.ts';
import { largeFleet } from './fleet/large-fleet.ts';
import { holderScan } from './holder-scan.ts';
import { manyIncidents } from './incidents/many-incidents.ts';
import { FULL_SIZE, SMALL_SIZE, type Benchmark } from './plan.ts';
import { reaction } from './reaction.ts';

const BENCHMARKS: Record<string, Benchmark> = {
  reaction,
  fleet: largeFleet,
  incidents: manyIncidents,
  agent: agentFootprint,
  holders: holderScan,
  machine: oneMachine,
  machines: manyMachines,
};

const command = new Command('npm run bench --')
  .description('Measures gpuwarden beside its baselines, on a real control plane')
  .addArgument(new Argument('[benchmark...]', 'all, if none').choices(Object.keys(BENCHMARKS)))
  .option('--small', 'only show that they run')
  .parse();
const chosen = command.args.length > 0 ? command.args : Object.keys(BENCHMARKS);
const size = command.opts().small ? SMALL_SIZE : FULL_SIZE;

const programs = await providePrograms(process.env, console.error);
const figures: Figure[] = [];
// The lab's watchdog clears its processes and files away.
shutdownSignal().addEventListener('abort', () => process.exit(1));
for (const name of chosen) {
  console.error(`Measuring: ${name}`);
  const lab = await Lab.start(programs);
  try {
    for await (const figure of BENCHMARKS[name]?.(lab, size) ?? []) {
      console.error(tabulate([figure]).split('\n').at(-1));
      figures.push(figure);
    }
  } finally {
    await lab.stop();
  }
}

console.log(`\nNode ${process.versions.node}, ${availableParallelism()} cores\n`);
console.log(tabulate(figures));
console.log(`\nTargets missed: ${figures.filter(isMissed).length}`);
