import { expect, test } from 'vitest';
import { explanationSections } from '../../exporter/status/explanation-sections.ts';
import { lookUp } from '../../exporter/status/look-up.ts';
import { madeUpIncident } from '../../lab/made-up-incidents.ts';
import { matchesQuery } from '../../model/incidents.ts';
import { DAY, HOUR, isoTime, MINUTE } from '../../model/time.ts';
import { finding, MadeUpNode, NODE, START, uuidOf } from '../reconciler/policy/made-up-node.ts';

const at = (ms) => isoTime(START + ms);
const owner = (kind, name) => ({ apiVersion: 'v1', kind, name, uid: name });

function incident(name, ms, changes = {}, pod = {}) {
  const made = madeUpIncident({ node: NODE, uuid: uuidOf(0) }, START + ms);
  return { ...made, name, pods: [{ ...made.pods[0], ...pod }], ...changes };
}

async function ask(
  text,
  { incidents = [], status = {}, spec = {}, onNode = [], pods = [], namespace = undefined } = {},
) {
  const metadata = { name: uuidOf(0).toLowerCase(), creationTimestamp: at(-DAY) };
  const gpus = [{ metadata, spec, status: { ...new MadeUpNode(1).status(), ...status } }];
  const state = {
    gpus,
    gpuNodes: [{ metadata: { name: NODE }, status: { gpus: [], findings: onNode } }],
    nodes: [],
    rules: [],
    resources: [],
    requests: [],
  };
  const reader = {
    get: async (name) => incidents.find((one) => one.name === name),
    summaries: async (query) => incidents.filter((one) => matchesQuery(one, query)),
  };
  const listPods = async () => pods;
  return lookUp(text, { state, incidents: reader, now: START + DAY, namespace, listPods });
}

const causeOf = async (...args) => (await ask(...args))[0].verdict.cause;
const textOf = (explanation) => JSON.stringify([explanation, explanationSections(explanation)]);

test.each([
  ['job/train', 'team', 'team/job/train'],
  ['Jobs.batch/train', undefined, 'team/job/train'],
  ['team/job/train', undefined, 'team/job/train'],
  ['workload/team/job/train', undefined, 'team/job/train'],
  ['train', undefined, 'team/job/train'],
  ['jobset/all', 'team', 'team/jobset/all'],
  ['train-x7k2p', undefined, 'team/train-x7k2p'],
  ['po/train-x7k2p', 'team', 'team/train-x7k2p'],
  ['pod/team/train-x7k2p', undefined, 'team/train-x7k2p'],
  ['gpuincident/one', undefined, 'one'],
])('%s in %s is %s', async (text, namespace, name) => {
  const owners = [owner('Job', 'train'), owner('JobSet', 'all')];
  const incidents = [incident('one', 0, {}, { owners })];
  expect(await ask(text, { incidents, namespace })).toMatchObject([
    { subject: { name }, verdict: { cause: 'Hardware' }, incident: { name: 'one' } },
  ]);
});

test("a job is not told of its namesake's fault", async () => {
  const incidents = [incident('one', 0), incident('two', 0, {}, { namespace: 'other' })];
  expect(await ask('job/train', { incidents })).toHaveLength(2);
  expect(await ask('job/train', { incidents, namespace: 'third' })).toMatchObject([
    { verdict: { cause: 'Unknown' }, incidents: [] },
  ]);
  expect(await ask('nothing', { incidents })).toEqual([]);
});

test('a serial number finds a GPU, even one that is gone', async () => {
  const incidents = [incident('one', 0, { uuid: uuidOf(5), serial: '165', outages: [] })];
  expect(await ask('165', { incidents })).toMatchObject([{ subject: { name: uuidOf(5) } }]);
  expect(await ask('777', { status: { serial: '777' } })).toMatchObject([
    { subject: { name: uuidOf(0) }, verdict: { cause: 'NotHardware' } },
  ]);
});

test('what an earlier release stored tells each pod its own fault', async () => {
  const evidence = (ms, line) => ({ since: at(ms), readings: {}, kernelLines: [line] });
  const status = {
    faultTimes: [at(10), at(HOUR + 10)],
    evidence: [evidence(0, 'Xid 95'), evidence(HOUR, 'Xid 119')],
    evicted: [
      { pod: 'team/first', reason: 'FatalXid', at: at(900) },
      { pod: 'team/second', reason: 'FatalXid', at: at(HOUR + 900) },
      { pod: 'team/drained', reason: 'Maintenance', at: at(2 * HOUR) },
    ],
  };
  const xidsOf = async (what) => [
    ...new Set(textOf((await ask(what, { status }))[0]).match(/Xid \d+/g)),
  ];
  expect(await xidsOf('first')).toEqual(['Xid 95']);
  expect(await xidsOf('second')).toEqual(['Xid 119']);
  expect(await xidsOf('drained')).toEqual([]);
  expect(await causeOf('first', { status })).toBe('Hardware');
  expect(await causeOf('drained', { status })).toBe('NotHardware');
});

test.each([
  ['Healthy', [], 'NotHardware'],
  ['hit by its own Xid', [finding('ApplicationXid', { xid: 31 })], 'NotHardware'],
  ['slow', [finding('Straggler')], 'Unknown'],
  ['not watched', [finding('AgentSilent')], 'Unknown'],
  ['Faulty', [finding('RemapPending')], 'Hardware'],
])('a running pod whose GPU is %s', async (_, findings, cause) => {
  expect(await causeOf('train', { status: { pods: ['team/train'], findings } })).toBe(cause);
});

test("a server's fault is sure to be the cause only if it evicted", async () => {
  const ofNode = { uuid: undefined, reason: 'DiskFailed' };
  const ran = incident('one', 0, ofNode, { isEvicted: undefined });
  expect(await causeOf('job/train', { incidents: [ran] })).toBe('Unknown');
  expect(await causeOf('job/train', { incidents: [incident('one', 0, ofNode)] })).toBe('Hardware');
  const own = incident('one', 0, { faultClass: 'Workload' });
  expect(await causeOf('job/train', { incidents: [own] })).toBe('NotHardware');
});

test.each([
  ['on a node that was well', {}, {}, 'NotHardware'],
  ['long before a fault', {}, { incidents: [incident('one', 2 * HOUR)] }, 'NotHardware'],
  ['just before a fault', {}, { incidents: [incident('one', HOUR + MINUTE)] }, 'Unknown'],
  [
    'during a fault that hit too many to list',
    {},
    { incidents: [incident('one', MINUTE, { hasMorePods: true })] },
    'Unknown',
  ],
  ['on a node that is not watched', { node: 'other' }, {}, 'Unknown'],
  ['that began before gpuwarden', { createdAt: at(-2 * DAY) }, {}, 'Unknown'],
  ['while the agent was silent', {}, { status: { findings: [finding('AgentSilent')] } }, 'Unknown'],
])('a pod that crashed %s', async (_, changes, facts, cause) => {
  const pod = { namespace: 'lab', name: 'crash-1', owners: [owner('Job', 'crash')], node: NODE };
  const pods = [{ ...pod, createdAt: at(0), endedAt: at(HOUR), ...changes }];
  expect(await causeOf('job/crash', { ...facts, pods, namespace: 'lab' })).toBe(cause);
});

test('a running pod is not told of a fault that a person has ended, nor blamed on its server', async () => {
  const status = { pods: ['team/train'], findings: [finding('FatalXid', { xid: 95 })] };
  const [released] = await ask('train', { status, spec: { releasedAt: at(HOUR) } });
  expect(released.verdict.cause).toBe('Unknown');
  expect(textOf(released)).not.toMatch(/Xid/);
  expect(await causeOf('train', { status })).toBe('Hardware');
  const onNode = [finding('DiskFailed')];
  expect(await causeOf('train', { status: { pods: ['team/train'] }, onNode })).toBe('Unknown');
});

test.each([
  ['another rank, which crashed with it', -HOUR, true, 'Hardware'],
  ['its replacement, which finished', MINUTE, false, 'Hardware'],
  ['its replacement, which failed by itself', MINUTE, true, 'NotHardware'],
])('a job with an evicted pod, and %s', async (_, createdAfter, hasFailed, cause) => {
  const pod = { namespace: 'team', name: 'train-2', owners: [owner('Job', 'train')], node: NODE };
  const pods = [{ ...pod, createdAt: at(createdAfter), endedAt: at(HOUR), hasFailed }];
  expect(await ask('job/train', { incidents: [incident('one', 0)], pods })).toMatchObject([
    { verdict: { cause }, incidents: [{ name: 'one' }] },
  ]);
});
