import type { Command } from 'commander';
import { addClusterOptions, outputOption, readClusterChoice } from '../settings.ts';
import type { Options } from './print-status.ts';

type Flags = Options & Record<string, unknown>;

const optionsOf = async (flags: Flags): Promise<Options> => ({
  ...flags,
  ...(await readClusterChoice(flags)),
});

/** The commands that only look. */
export function addStatusCommands(program: Command): void {
  addClusterOptions(program.command('status'))
    .description('show the fleet: what is held and why, and what is in progress')
    .addOption(outputOption())
    .action(async (flags: Flags) =>
      (await import('./print-status.ts')).status(await optionsOf(flags)),
    );

  addClusterOptions(program.command('explain'))
    .description(
      "explain a GPU's state: evidence, policy, rules, evicted pods, and what would release it",
    )
    .argument(
      '<what>',
      'a UUID or its start, a node, a pod, a ComposableResource or a request; KIND/NAME says which',
    )
    .option('-n, --namespace <name>', "a pod's namespace")
    .addOption(outputOption())
    .action(async (what: string, flags: Flags) =>
      (await import('./print-status.ts')).explain(what, await optionsOf(flags)),
    );
}
