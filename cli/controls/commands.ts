import { InvalidArgumentError, Option, type Command } from 'commander';
import type { KubeClient } from '../../adapters/kube/client.ts';
import { clock } from '../../model/clock.ts';
import { UsageError } from '../../model/errors.ts';
import { REASONS, type Reason } from '../../model/reasons.ts';
import { duration } from '../../model/settings/value-types.ts';
import { isoTime } from '../../model/time.ts';
import { addClusterOptions, readClusterChoice } from '../settings.ts';

const TARGET = "a GPU's UUID, its first eight digits or its serial number, or a node";
const COMMENT = ['--comment <text>', 'the reason, shown to other operators'] as const;

type Controls = typeof import('./run-control.ts');
type Flags = { for?: string; comment?: string };
type DrainFlags = Flags & { reason: string; evict: boolean; wait?: boolean; timeout?: number };

function parseDuration(text: string): number {
  const { data, error } = duration('1s', '365d').schema.safeParse(text);
  if (data === undefined) throw new InvalidArgumentError(error?.issues[0]?.message ?? '');
  return data;
}

/** Its value is the time at which the duration ends. */
function durationOption(description: string): Option {
  return new Option('--for <duration>', description).argParser((text) =>
    isoTime(clock.now() + parseDuration(text)),
  );
}

async function run(
  flags: Flags,
  change: (controls: Controls, client: KubeClient) => Promise<string[]>,
): Promise<void> {
  const cluster = await readClusterChoice(flags);
  const controls = await import('./run-control.ts');
  await controls.runControl(cluster, (client) => change(controls, client));
}

async function drainAndWait(target: string, flags: DrainFlags): Promise<void> {
  const { reason, evict, wait, timeout } = flags;
  if (timeout !== undefined && !wait) throw new UsageError('--timeout is only for --wait');
  await run(flags, ({ drain }, client) =>
    drain(client, target, { reason, evict, until: flags.for }),
  );
  if (!wait) return;
  const { waitForDrain } = await import('./wait-for-drain.ts');
  process.exitCode = await waitForDrain(await readClusterChoice(flags), target, timeout);
}

/** The commands by which people overrule gpuwarden. Each only sets what kubectl could. */
export function addControlCommands(program: Command): void {
  const command = (name: string, description: string) =>
    addClusterOptions(program.command(name)).description(description);

  command('drain', 'take a GPU, or all GPUs of a node, out of service and evict their pods')
    .argument('<target>', TARGET)
    .requiredOption('--reason <text>', 'the reason, shown to other operators')
    .addOption(durationOption('end the drain after this long, such as 2h'))
    .option('--no-evict', 'keep new pods off, and let the running ones finish')
    .option('--wait', 'show progress until no pod is left')
    .option('--timeout <duration>', 'stop waiting after this long; the drain stays', parseDuration)
    .addHelpText(
      'after',
      '\nExit code with --wait: 0 no pod is left, 1 the drain cannot go on, 2 bad usage, 3 timed out.',
    )
    .action(drainAndWait);

  command('undrain', 'put a GPU or a node back, and acknowledge the evidence so far')
    .argument('<target>', TARGET)
    .option('--after-check', 'keep it out until it has passed its active checks')
    .action((target: string, flags: Flags & { afterCheck?: boolean }) =>
      run(flags, ({ undrain }, client) => undrain(client, target, flags)),
    );

  command('silence', 'take no action on the findings of a GPU, a node or a reason, for a time')
    .argument('[target]', TARGET)
    .addOption(new Option('--reason <reason>', 'only findings with this reason').choices(REASONS))
    .addOption(durationOption('how long, such as 2h').makeOptionMandatory())
    .option(...COMMENT)
    .action((text: string | undefined, flags: Flags & { reason?: Reason }) =>
      run(flags, ({ silence }, client) =>
        silence(
          client,
          { text, reason: flags.reason },
          { until: flags.for, comment: flags.comment },
        ),
      ),
    );

  command('pause', 'start no hold, eviction, reset, attach or detach in the whole fleet')
    .addOption(durationOption('resume after this long, such as 2h'))
    .option(...COMMENT)
    .action((flags: Flags) =>
      run(flags, ({ pause }, client) =>
        pause(client, { until: flags.for, comment: flags.comment }),
      ),
    );

  command('run', 'run an ActiveCheck now, even a suspended one')
    .argument('<check>', "the ActiveCheck's name")
    .argument('[target]', `only on this one, even if it is drained or cordoned: ${TARGET}`)
    .action((name: string, target: string | undefined, flags: Flags) =>
      run(flags, ({ runCheck }, client) => runCheck(client, name, target)),
    );

  command('resume', 'end every pause').action((flags: Flags) =>
    run(flags, ({ resume }, client) => resume(client)),
  );
}
