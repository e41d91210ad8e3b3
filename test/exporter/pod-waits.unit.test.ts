import { expect, test } from 'vitest';
import { explanationSections } from '../../exporter/status/explanation-sections.ts';
import { lookUp } from '../../exporter/status/look-up.ts';
import { requestTable, unmetRequests } from '../../exporter/status/unmet-requests.ts';
import { lastTold, pendingOf } from '../../model/pending-pod.ts';

const AT = '2027-01-10T03:15:02Z';
const EMPTY = { cause: 'PoolEmpty', message: 'the pool has no H200' };
const ATTACHING = { cause: 'Attaching', message: '0 of 1 H200 are ready on n1' };
const ON_DEMAND = { 'gpuwarden.dev/on-demand': 'true' };

const pod = { status: { conditions: [{ type: 'PodScheduled', message: '0/2 nodes\nfit' }] } };
const event = (name, reason, message, lastTimestamp = AT) => ({
  ...{ metadata: { name }, reason, message, lastTimestamp },
});

function claim(conditions = []) {
  const pool = 'gpuwarden-offer-h200';
  const nodeSelector = {
    nodeSelectorTerms: [{ matchFields: [{ operator: 'In', values: ['n1'] }] }],
  };
  const allocation = { devices: { results: [{ pool }] }, nodeSelector };
  return { status: { allocation, devices: [{ pool, conditions }] } };
}

test("a pod's newest Event counts, whatever the order of the list", () => {
  const attaching = event('p.1a', 'AttachingGpu', ATTACHING.message);
  const empty = event('p.1b', 'NoGpuOnDemand', `PoolEmpty: ${EMPTY.message}`);
  expect(lastTold([empty, attaching, event('p.1c', 'GpuHeld', 'NoRoom: no')])).toEqual(EMPTY);
  expect(lastTold([{ ...attaching, lastTimestamp: '2027-01-10T03:15:03Z' }, empty])).toEqual(
    ATTACHING,
  );
  for (const message of ['OfALaterRelease: no', 'constructor: no', undefined])
    expect(lastTold([event('p.1', 'NoGpuOnDemand', message)])).toBeUndefined();
});

test('a claim outranks an Event that it has outlived', () => {
  expect(pendingOf(pod, [claim()], ATTACHING)).toEqual({ obstacle: ATTACHING, attachingTo: 'n1' });
  expect(pendingOf(pod, [claim()], EMPTY).obstacle).toEqual({
    cause: 'Attaching',
    message: 'it has a placeholder on n1',
  });
  const failure = {
    type: 'GpuAttachFailed',
    status: 'True',
    reason: 'PoolEmpty',
    message: EMPTY.message,
  };
  expect(pendingOf(pod, [claim([failure])], ATTACHING)).toEqual({ obstacle: EMPTY });
  expect(pendingOf(pod, [{}], ATTACHING).obstacle.cause).toBe('Rescheduling');
  expect(pendingOf(pod, [{}], EMPTY)).toEqual({ obstacle: EMPTY, schedulerSays: '0/2 nodes fit' });
});

test("a job's pods are told by cause, with only the attaches that are made for pods", async () => {
  const waiting = (name, pending) => ({
    ...{ namespace: 'team', name, createdAt: AT, pending },
    owners: [{ kind: 'Job', name: 'train' }],
  });
  const attach = (request, node) => ({
    metadata: { name: `${request}-${node}`, labels: { 'app.kubernetes.io/managed-by': request } },
    spec: { target_node: node },
    status: { state: 'Attaching', operation: { step: 'Check', stepStartedAt: AT, message: '' } },
  });
  const state = {
    ...{ gpus: [], gpuNodes: [], nodes: [], rules: [] },
    requests: [{ metadata: { name: 'ours', labels: ON_DEMAND } }, { metadata: { name: 'theirs' } }],
    resources: [attach('ours', 'n1'), attach('ours', 'n2'), attach('theirs', 'n1')],
    unboundPods: [
      waiting('a', { obstacle: EMPTY }),
      waiting('b', { obstacle: ATTACHING, attachingTo: 'n1' }),
      waiting('c', { obstacle: EMPTY }),
      waiting('d', { schedulerSays: 'Insufficient cpu' }),
    ],
  };
  const ask = async (text) =>
    (
      await lookUp(text, { state, incidents: { summaries: async () => [] }, now: Date.parse(AT) })
    )[0];

  const job = await ask('job/train');
  expect(job.operations.map(({ resource }) => resource)).toEqual(['ours-n1']);
  expect(
    explanationSections(job)
      .map(({ title, rows }) => [title, rows[0][1]])
      .slice(0, 3),
  ).toEqual([
    ['Waiting for a GPU: PoolEmpty', 'team/a, team/c'],
    ['Waiting for a GPU: Attaching', 'team/b'],
    ['Waiting for a node', 'team/d'],
  ]);
  expect((await ask('team/a')).verdict.text).toBe(
    "Pod a waits for a GPU from the fabric's pool (PoolEmpty): the pool has no H200.",
  );
  expect((await ask('team/d')).verdict.text).toContain('has not been given a node');
});

test("`status` tells gpuwarden's requests from a person's", () => {
  const requests = [ON_DEMAND, undefined].map((labels) => ({
    metadata: { name: 'r', creationTimestamp: AT, labels },
    spec: { resource: { size: 2, model: 'H200' } },
  }));
  expect(requestTable(unmetRequests(requests), AT).rows.map((row) => row[1])).toEqual([
    '2 of H200, on demand',
    '2 of H200',
  ]);
});
