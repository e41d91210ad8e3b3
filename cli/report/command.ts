import { Option, type Command } from 'commander';
import { addClusterOptions, readClusterChoice } from '../settings.ts';
import type { Format } from './print-report.ts';
import type { QueryFlags } from './query.ts';

type Flags = QueryFlags & { output: Format } & Record<string, unknown>;

export function addReportCommand(program: Command): void {
  addClusterOptions(program.command('report'))
    .description(
      'sum up incidents: availability, GPU-hours lost, jobs hit, and what observe mode would have done',
    )
    .option('--since <when>', 'a duration such as 12h, or a time such as 2026-01-31T08:00Z', '30d')
    .option('--node <name>', "only this node's incidents and GPUs")
    .option('-n, --namespace <name>', 'only incidents that hit a pod of this namespace')
    .option('--reason <reason>', 'only incidents with this reason, such as FatalXid')
    .addOption(
      new Option('-o, --output <format>', 'how to print the result; text is the same as table')
        .choices(['table', 'text', 'json', 'csv', 'html'])
        .default('table'),
    )
    .action(async (flags: Flags) => {
      const { printReport } = await import('./print-report.ts');
      await printReport(flags, flags.output, await readClusterChoice(flags));
    });
}
