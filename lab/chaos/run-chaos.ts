import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../model/errors.ts';
import { isoTime } from '../../model/time.ts';
import type { FabricKind } from '../fabrics/kinds.ts';
import type { Lab } from '../lab.ts';
import { countWork, shortfalls } from './activity.ts';
import { Testbed } from './testbed.ts';
import { Bystanders } from './bystanders.ts';
import { awaitRest } from './convergence.ts';
import { runInjections, sparedMs } from './schedule.ts';
import { Random } from './random.ts';
import type { Journal } from './journal.ts';
import { Users } from './users.ts';
import { replay } from './replay.ts';
import {
  describeTrend,
  hasGrown,
  trendsOf,
  watchResourceUsage,
  type Trend,
} from './resource-usage.ts';
import { Workload } from './workload.ts';

export interface Plan {
  durationMs: number;
  seed: number;
  fabric: FabricKind;
  apiServerAlone: boolean;
}

export interface Outcome {
  injections: Map<string, number>;
  work: Map<string, number>;
  actionsJudged: number;
  trends: Trend[];
  /** None if the run has passed. */
  problems: string[];
}

/** Injects faults into a working fleet for the given time, lets it come to rest, and judges all that happened. */
export async function runChaos(
  lab: Lab,
  { durationMs, seed, fabric, apiServerAlone }: Plan,
  say: (line: string) => void,
): Promise<Outcome> {
  const problems: string[] = [];
  const fail = (problem: unknown) => {
    if (lab.context.signal.aborted) return;
    problems.push(messageOf(problem));
    say(`FAILURE: ${messageOf(problem)}`);
  };
  const random = new Random(String(seed));
  await lab.useFabric(fabric);
  const testbed = new Testbed(lab, { say, fail }, { apiServerAlone, durationMs });
  const users = new Users(testbed);
  const bystanders = new Bystanders(testbed, users);
  await testbed.start();
  await bystanders.settleIn();
  say('Four agents and two controllers are up, and the work and the injections begin');

  const startedAt = Date.now();
  const processes = watchResourceUsage(testbed);
  const workload = new Workload(testbed, users, bystanders.uuids);
  let isWorking = true;
  void workload
    .run(random.fork())
    .catch(fail)
    .finally(() => (isWorking = false));
  const injections = await runInjections(testbed, random.fork(), durationMs);
  workload.end();
  testbed.signal.throwIfAborted();
  say('The injections are over');

  const unrest = await awaitRest(testbed, {
    drained: bystanders.drained,
    unfinishedWork: () => (isWorking ? ['the workload has not finished'] : []),
  });
  if (unrest.length === 0) say('The fleet is at rest');

  const judgements = replay(testbed.journal);
  const work = countWork(
    judgements.filter(({ at }) => at >= startedAt).flatMap((judgement) => judgement.work),
  );
  const trends = trendsOf(processes.values());
  problems.push(
    ...judgements.flatMap(({ revision, at, breaches }) =>
      breaches.map((breach) => `${breach}, at revision ${revision}, ${isoTime(at)}`),
    ),
    ...unrest,
    ...bystanders.losses(),
    ...lab.fabric.pool.surpriseRemovals.map((uuid) => `${uuid} was cut while on its host's bus`),
    ...leaks(trends, durationMs),
    ...shortfalls(work, injections, durationMs),
  );
  if (problems.length > 0) saveJournal(testbed.journal, lab.context.supervisor.logFolder);
  return { injections, work, actionsJudged: judgements.length, trends, problems };
}

function leaks(trends: Trend[], durationMs: number): string[] {
  const roles = sparedMs(durationMs) > 0 ? ['agent', 'leader'] : ['agent'];
  const unproven = roles.filter((role) => !trends.some((trend) => trend.role === role));
  return [
    ...trends.filter(hasGrown).map((trend) => `a process has grown: ${describeTrend(trend)}`),
    ...unproven.map((role) => `too little happened: no ${role} lived long enough to show a leak`),
  ];
}

function saveJournal(journal: Journal, folder: string): void {
  const files = { 'journal.jsonl': journal.inOrder(), 'writes.jsonl': journal.writes };
  for (const [name, entries] of Object.entries(files))
    writeFileSync(join(folder, name), entries.map((entry) => JSON.stringify(entry)).join('\n'));
}
