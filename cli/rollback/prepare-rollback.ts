// Rewrites what is stored, so that an earlier release reads all of it and keeps every hold.
import { existsSync } from 'node:fs';
import { readState, writeState } from '../../adapters/host/state-file.ts';
import type { KubeClient } from '../../adapters/kube/client.ts';
import { LEADER_LEASES } from '../../adapters/kube/leader-election.ts';
import { findRenewedLease } from '../../adapters/kube/renewed-lease.ts';
import { clock } from '../../model/clock.ts';
import { ExpectedError, UsageError } from '../../model/errors.ts';
import { AGENT_LEASE_LABEL } from '../../model/resources/core.ts';
import { GPU_NODES } from '../../model/resources/gpu-node.ts';
import { GPUS } from '../../model/resources/gpu.ts';
import { clientFor, type ClusterChoice } from '../connect.ts';
import { safe, say } from '../terminal.ts';
import { describeStandIn, findChanges, findMisreadSpecs, type Change } from './changes.ts';
import { readEarlierCrds, withKnownWords, type EarlierCrds } from './earlier-crds.ts';
import { earlierStatus } from './earlier-status.ts';

interface Options extends ClusterChoice {
  stateFile?: string;
  dryRun?: boolean;
}

export async function prepareRollback(crdsPath: string, options: Options): Promise<void> {
  const { stateFile, dryRun = false, ...choice } = options;
  const earlier = await readEarlierCrds(crdsPath);
  const changes = stateFile
    ? await changesToFile(stateFile, earlier)
    : await changesToCluster(clientFor(choice), earlier, dryRun);
  // Each change counts on those before it, so the first failure ends the run.
  for (const { what, make } of changes) {
    if (!dryRun) await make();
    for (const line of what) say(line);
  }
  say(dryRun ? 'This was a dry run, and nothing was changed.' : 'Ready for the rollback.');
}

async function changesToCluster(
  client: KubeClient,
  earlier: EarlierCrds,
  dryRun: boolean,
): Promise<Change[]> {
  const misread = await findMisreadSpecs(client, earlier);
  if (misread.length > 0) throw new ExpectedError(misread.map(safe).join('\n'));
  if (!dryRun) await requireStopped(client);
  return findChanges(client, earlier);
}

async function requireStopped(client: KubeClient): Promise<void> {
  say('Waiting until the Leases of the controller and the agents have run out.');
  const lease =
    (await findRenewedLease(client, LEADER_LEASES)) ??
    (await findRenewedLease(client, { labelSelector: AGENT_LEASE_LABEL }));
  if (!lease) return;
  const { name, namespace } = lease.metadata;
  throw new UsageError(
    `the Lease ${namespace}/${name} is still renewed, and its holder would write everything again; stop the controller and the agents first, or add --dry-run`,
  );
}

async function changesToFile(path: string, earlier: EarlierCrds): Promise<Change[]> {
  if (!existsSync(path)) throw new UsageError(`there is no state file at ${path}`);
  const state = await readState(path);
  const surroundings = {
    schema: earlier(GPUS, 'status'),
    nodeFindings: state.report?.findings ?? [],
    losesDrain: false,
    now: clock.now(),
  };
  const gpus = state.gpus.map((status) => earlierStatus(status, surroundings));
  const next = {
    ...state,
    report: withKnownWords(state.report, earlier(GPU_NODES, 'status')),
    gpus: gpus.map(({ status }) => status),
  };
  return [{ what: gpus.flatMap(describeStandIn), make: () => writeState(path, next) }];
}
