import { expect, test } from 'vitest';
import { Journal } from '../../lab/chaos/journal.ts';
import { Users } from '../../lab/chaos/users.ts';
import { waitFor } from '../../lab/wait-for.ts';
import { TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster();

test("a user's deletion is told from an eviction, however far the journal lags", async () => {
  const journal = new Journal();
  const users = new Users({ lab: cluster.lab, journal, until: waitFor, snapshot: { cards: [] } });
  const [finished, evicted] = [await users.createPod('job'), await users.createPod('job')];
  const object = await cluster.get('pods', evicted);
  journal.noteChange({ revision: 1, at: 1, plural: 'pods', object, isDeletion: false });
  await cluster.delete('pods', evicted);

  for (const name of [finished, evicted]) await users.deletePod(name);
  expect([...journal.retiredPods]).toEqual([finished]);
  await cluster.expectGone(finished);
});
