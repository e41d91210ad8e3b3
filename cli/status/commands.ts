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
      'say whether it was the hardware, with the evidence, the incidents, and what would release a GPU',
    )
    .argument(
      '<what>',
      'a UUID or its start, a serial number, a node, a pod, an owner such as job/NAME, an incident, a ComposableResource or a request; KIND/NAME says which',
    )
    .option('-n, --namespace <name>', 'the namespace of a pod or its owner')
    .addOption(outputOption())
    .action(async (what: string, flags: Flags) =>
      (await import('./explain.ts')).explain(what, await optionsOf(flags)),
    );
}
