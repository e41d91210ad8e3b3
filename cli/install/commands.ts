import type { Command } from 'commander';
import { CONTROLLER_SETTINGS, SERVICE_SETTINGS } from '../../model/settings/definitions.ts';
import { FABRIC_SETTINGS } from '../../model/settings/fabric-settings.ts';
import {
  addClusterOptions,
  addContextOption,
  addSettings,
  outputOption,
  readClusterChoice,
  readSettings,
} from '../settings.ts';

type Flags = { context?: string; dryRun?: boolean; output?: string } & Record<string, unknown>;

const { kubeconfig, namespace } = SERVICE_SETTINGS;
const CLEANUP_SETTINGS = { kubeconfig, namespace };
const DOCTOR_SETTINGS = {
  ...CLEANUP_SETTINGS,
  agentNamespace: CONTROLLER_SETTINGS.agentNamespace,
  ...FABRIC_SETTINGS,
};

/** The commands for before an install or a rollback, and for after an uninstall. */
export function addInstallCommands(program: Command): void {
  addContextOption(addSettings(program.command('doctor'), DOCTOR_SETTINGS))
    .description('say whether gpuwarden will work on this cluster, and how to fix what will not')
    .addOption(outputOption())
    .addHelpText('after', '\nExit code: 2 bad usage, 1 a check has failed, else 0.')
    .action(async (flags: Flags) => {
      const settings = await readSettings(CONTROLLER_SETTINGS, flags);
      process.exitCode = await (await import('./doctor.ts')).doctor(settings, flags);
    });

  addClusterOptions(program.command('prepare-rollback'))
    .description('rewrite what is stored, so that an earlier release reads it and keeps every hold')
    .argument('<crds>', "a file with the earlier release's CRDs, such as its Helm manifest")
    .option('--state-file <path>', "rewrite a stopped standalone agent's state, and no cluster")
    .option('--dry-run', 'only list what would change')
    .action(async (crds: string, flags: Flags & { stateFile?: string }) => {
      const { stateFile, dryRun } = flags;
      const { prepareRollback } = await import('../rollback/prepare-rollback.ts');
      await prepareRollback(crds, { ...(await readClusterChoice(flags)), stateFile, dryRun });
    });

  addContextOption(addSettings(program.command('cleanup'), CLEANUP_SETTINGS))
    .description(
      "after an uninstall, remove gpuwarden's rules, cordons, offers and finalizers; it detaches nothing",
    )
    .option('--dry-run', 'only list what would be released and removed')
    .action(async (flags: Flags) => {
      const settings = await readSettings(CLEANUP_SETTINGS, flags);
      const { context, dryRun } = flags;
      await (await import('./cleanup.ts')).cleanup({ ...settings, context, dryRun });
    });
}
