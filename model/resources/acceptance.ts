// The gate: the active checks that a GPU has to pass before it takes work.
import * as z from 'zod';
import { openEnum, withFallback } from '../open-enum.ts';
import { listSome } from '../text.ts';
import type { Node } from './core.ts';
import { timestamp } from './metadata.ts';

/** A Node may register with this taint, which goes once holds keep pods off its GPUs. */
export const STARTUP_TAINT = 'gpuwarden.dev/acceptance';

const awaitedCheckSchema = z.object({
  name: z.string().describe('The name of the ActiveCheck.'),
  checkUid: z.string().describe('The UID of the ActiveCheck.'),
  state: z.string().optional().describe('Running, Failed, or what its run waits for.'),
});

export const acceptanceSchema = z.object({
  cause: openEnum(['NewNode', 'NewGpu', 'Repair', 'Lemon', 'Requested', 'Neighbour']).describe(
    'NewNode, NewGpu, Repair, Lemon, Requested, or Neighbour if another GPU needs a check of the whole node.',
  ),
  since: timestamp.describe('Only a run that began after this counts.'),
  bootId: z.string().optional().describe('After a reboot, the checks start again.'),
  checks: z.array(awaitedCheckSchema).describe('Those that it has yet to pass.'),
});

export type Acceptance = z.infer<typeof acceptanceSchema>;
export type AwaitedCheck = z.infer<typeof awaitedCheckSchema>;

export function hasStartupTaint(node: Node | undefined): boolean {
  return node?.spec.taints?.some(({ key }) => key === STARTUP_TAINT) ?? false;
}

const STATES = withFallback<string, string>(
  {
    Running: 'is running',
    Failed: 'has failed; `gpuwarden undrain --after-check` tries again',
    RetryAfterError: 'ended in an error, and is tried again',
    MaxConcurrentRuns: 'waits for its turn, within its maxConcurrentRuns',
    OtherCheck: 'waits for another check to end',
    Dependency: 'waits for a check that it depends on',
    InUse: 'waits for work to leave a GPU',
    Held: 'waits for another hold to end',
    NotHealthy: 'waits for good readings',
    NotPublished: 'waits for the DRA plugin to publish the GPU',
    NodeClosed: 'waits for the Node, which is not ready, is cordoned, or has a taint to tolerate',
    AttachOrDetach: 'waits for an attach or a detach',
    DriverUpgrade: 'waits for a driver upgrade',
    Paused: 'waits for `gpuwarden resume`',
    ObserveMode: 'does not run in observe mode',
    Suspended: 'is suspended',
    Refused: 'is refused; its Ready condition says why',
    NotSelected: 'waits for the labels of the Node, which has registered again',
    Unreadable: 'cannot be read',
  },
  'has not started',
);

export function describeAwaited({ name, state = '' }: AwaitedCheck): string {
  return `${name} ${STATES[state]}`;
}

/** In one word. */
export function stateOf({ checks }: Acceptance): string {
  if (checks.length === 0) return 'NoCheck';
  const states = checks.map(({ state = 'Queued' }) => state);
  const telling = ['Failed', 'RetryAfterError', 'Running'].find((state) => states.includes(state));
  return telling ?? states.find((state) => state !== 'Dependency') ?? 'Dependency';
}

export function describeStartupTaint(nodes: string[]): string {
  const name = nodes.length === 1 ? nodes.join() : 'NODE';
  return `The taint ${STARTUP_TAINT} keeps work off ${listSome(nodes)} until the agent has named every GPU. To skip that, run \`kubectl taint node ${name} ${STARTUP_TAINT}-\`.`;
}
