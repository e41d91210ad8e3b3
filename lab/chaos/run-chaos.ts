import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../model/errors.ts';
import { isoTime } from '../../model/time.ts';
import type { Lab } from '../lab.ts';
import { countWork, shortfalls } from './activity.ts';
import { Arena } from './arena.ts';
import { Bystanders } from './bystanders.ts';
import { awaitRest } from './convergence.ts';
import { dealStrikes, sparedMs } from './dealer.ts';
import { Dice } from './dice.ts';
import type { Journal } from './journal.ts';
import { People } from './people.ts';
import { replay } from './replay.ts';
import { describeTrend, hasGrown, trendsOf, watchVitals, type Trend } from './vitals.ts';
import { Workload } from './workload.ts';

export interface Plan {
  durationMs: number;
  seed: number;
  apiServerAlone: boolean;
}

export interface Outcome {
  strikes: Map<string, number>;
  work: Map<string, number>;
  deedsJudged: number;
  trends: Trend[];
  /** None if the run has passed. */
  problems: string[];
}

/** Strikes a working fleet for the given time, lets it come to rest, and judges all that happened. */
export async function runChaos(
  lab: Lab,
  { durationMs, seed, apiServerAlone }: Plan,
  say: (line: string) => void,
): Promise<Outcome> {
  const problems: string[] = [];
  const fail = (problem: unknown) => {
    if (lab.bench.signal.aborted) return;
    problems.push(messageOf(problem));
    say(`FAILURE: ${messageOf(problem)}`);
  };
  const dice = new Dice(String(seed));
  const arena = new Arena(lab, { say, fail }, apiServerAlone);
  const people = new People(arena);
  const bystanders = new Bystanders(arena, people);
  await arena.start();
  await bystanders.settleIn();
  say('Three agents and two controllers are up, and the work and the strikes begin');

  const startedAt = Date.now();
  const lives = watchVitals(arena);
  const workload = new Workload(arena, people, bystanders.uuids);
  let isWorking = true;
  void workload
    .run(dice.fork())
    .catch(fail)
    .finally(() => (isWorking = false));
  const strikes = await dealStrikes(arena, dice.fork(), durationMs);
  workload.end();
  arena.signal.throwIfAborted();
  say('The strikes are over');

  const unrest = await awaitRest(arena, {
    drained: bystanders.drained,
    unfinishedWork: () => (isWorking ? ['the workload has not finished'] : []),
  });
  if (unrest.length === 0) say('The fleet is at rest');

  const judgements = replay(arena.journal);
  const work = countWork(judgements.filter(({ at }) => at >= startedAt).map(({ deed }) => deed));
  const trends = trendsOf(lives.values());
  problems.push(
    ...judgements.flatMap(({ revision, at, breaches }) =>
      breaches.map((breach) => `${breach}, at revision ${revision}, ${isoTime(at)}`),
    ),
    ...unrest,
    ...bystanders.losses(),
    ...lab.fabric.pool.surpriseRemovals.map((uuid) => `${uuid} was cut while on its host's bus`),
    ...leaks(trends, durationMs),
    ...shortfalls(work, strikes, durationMs),
  );
  if (problems.length > 0) saveJournal(arena.journal, lab.bench.supervisor.logFolder);
  return { strikes, work, deedsJudged: judgements.length, trends, problems };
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
