import type { Command } from 'commander';
import { addClusterOptions, readClusterChoice } from '../settings.ts';

export function addBundleCommand(program: Command): void {
  addClusterOptions(program.command('bundle'))
    .description("write one archive of a GPU's record, for a return to the vendor")
    .argument('<gpu>', 'its UUID, the first eight digits of that, or its serial number')
    .option('-o, --output <path>', 'a new .tar.gz file, or a folder for it', '.')
    .action(async (gpu: string, flags: { output: string }) => {
      const cluster = await readClusterChoice(flags);
      await (await import('./bundle.ts')).bundle(gpu, flags.output, cluster);
    });
}
