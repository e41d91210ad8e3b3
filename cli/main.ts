import { Command, CommanderError } from 'commander';
import { codeOf, isExpected, messageOf, UsageError } from '../model/errors.ts';
import {
  AGENT_SETTINGS,
  CHECK_SETTINGS,
  CONTROLLER_SETTINGS,
  SERVICE_SETTINGS,
} from '../model/settings/definitions.ts';
import { VERSION } from '../model/version.ts';
import { compileAhead } from './heap-flags.ts';
import { addBundleCommand } from './bundle/commands.ts';
import { addControlCommands } from './controls/commands.ts';
import { printUnexpected, reportCrashes } from './crash.ts';
import { addReportCommand } from './report/command.ts';
import { addSettings, outputOption, readSettings } from './settings.ts';
import { addStatusCommands } from './status/commands.ts';
import { addInstallCommands } from './install/commands.ts';
import { acceptUpstreamFlags, upstreamFlagsIn } from './upstream-flags.ts';

/** Set by the build, which leaves out the code behind it when it is false. */
declare const HAS_LAB: boolean;

const BAD_USAGE = 2;
const isKubectlPlugin = process.argv[1]?.endsWith('kubectl-gpuwarden');

reportCrashes();

// Commands are imported when they run, so that each process holds only its own code.
const program = new Command(isKubectlPlugin ? 'kubectl gpuwarden' : 'gpuwarden')
  .description(
    'Checks GPUs, takes bad ones out of service and back in, and attaches and detaches them',
  )
  .version(VERSION)
  .showHelpAfterError('(add --help to see what is allowed)')
  .exitOverride();

program
  .command('demo')
  .description('show faults, repairs, attaches and detaches on a local cluster with simulated GPUs')
  .option('--once', 'exit when the demo ends')
  .action(async ({ once }: { once?: boolean }) => {
    if (HAS_LAB) {
      const { demo } = await import('./commands/demo.ts');
      process.exitCode = await demo(once ?? false);
    } else {
      throw new UsageError(
        "the demo is not included in the image; to run it, clone gpuwarden's repository and run `npm start` in it",
      );
    }
  });

addSettings(program.command('check'), CHECK_SETTINGS)
  .description('check this host, or saved kernel logs, nvidia-smi output and bug reports')
  .argument('[file...]', 'files to check instead of this host; - is standard input')
  .addOption(outputOption())
  .addHelpText(
    'after',
    '\nExit code: 2 bad usage or unreadable file, 1 a fault, 3 could not tell, else 0.',
  )
  .action(async (files: string[], flags: { output: 'text' | 'json' }) => {
    const { check } = await import('./commands/check.ts');
    process.exitCode = await check(files, flags.output, await readSettings(CHECK_SETTINGS, flags));
  });

addSettings(program.command('agent'), AGENT_SETTINGS)
  .description("check one node's GPUs, report on them and carry out the controller's orders")
  .action(async (flags: Record<string, unknown>) => {
    const settings = await readSettings(AGENT_SETTINGS, flags);
    await compileAhead(() => import('./line-to-report.ts'));
    const run = settings.standalone
      ? (await import('./commands/standalone.ts')).standalone
      : (await import('./commands/agent.ts')).agent;
    process.exitCode = await run(settings);
  });

acceptUpstreamFlags(addSettings(program.command('controller'), CONTROLLER_SETTINGS))
  .description("act on the agents' reports: taint, evict, reset, undrain, attach and detach")
  .action(async (flags: Record<string, unknown>) => {
    const settings = await readSettings(CONTROLLER_SETTINGS, flags);
    await compileAhead(() => import('../reconciler/report-to-rule.ts'));
    const { controller } = await import('./commands/controller.ts');
    process.exitCode = await controller(settings, upstreamFlagsIn(flags));
  });

addStatusCommands(program);
addBundleCommand(program);
addReportCommand(program);
addControlCommands(program);
addInstallCommands(program);

program
  .command('crds')
  .description('print the CustomResourceDefinitions as YAML')
  .action(async () => (await import('./commands/manifests.ts')).printCrds());

program
  .command('alerts')
  .description("print Prometheus's alert rules as YAML")
  .option(
    '--status-url <url>',
    "where people reach the controller's status page, for the alerts' links",
  )
  .action(async ({ statusUrl }: { statusUrl?: string }) =>
    (await import('./commands/alerts.ts')).printAlerts(statusUrl),
  );

const RBAC_SETTINGS = {
  namespace: SERVICE_SETTINGS.namespace,
  agentNamespace: CONTROLLER_SETTINGS.agentNamespace,
  fabricSecret: CONTROLLER_SETTINGS.fabricSecret,
};
addSettings(program.command('rbac'), RBAC_SETTINGS)
  .description(
    'print service accounts for the agent and the controller, with their permissions, as YAML',
  )
  .option(
    '--admission-policies',
    "also the policies that confine them; agents then need a pod's token",
  )
  .option('--observe-only', 'a controller that may label Nodes, and may not cordon or evict')
  .action(async (flags: Record<string, unknown>) => {
    const {
      namespace = 'gpuwarden',
      agentNamespace = namespace,
      fabricSecret,
    } = await readSettings(RBAC_SETTINGS, flags);
    const { printRbac } = await import('./commands/manifests.ts');
    const isObserveOnly = flags.observeOnly === true;
    printRbac(
      { namespace, agentNamespace, fabricSecret, isObserveOnly },
      flags.admissionPolicies === true,
    );
  });

// A reader such as `head` may stop listening; that is no reason to skip the clean-up.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error) => {
    if (!['EPIPE', 'EIO'].includes(codeOf(error) ?? '')) throw error;
  });
}

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : BAD_USAGE;
  } else if (isExpected(error)) {
    for (const line of messageOf(error).split('\n')) process.stderr.write(`gpuwarden: ${line}\n`);
    process.exitCode = error instanceof UsageError ? BAD_USAGE : 1;
  } else {
    printUnexpected(error);
    process.exitCode = 1;
  }
}
// A child or a read that is stuck in the driver must not keep the process alive.
process.stdout.write('', () => process.stderr.write('', () => process.exit()));
