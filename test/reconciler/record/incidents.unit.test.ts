import { describe, expect, test } from 'vitest';
import { hasEndedUnaided, incidentOf } from '../../../model/incidents.ts';
import { LIMITS } from '../../../model/limits.ts';
import { incidentSpecSchema } from '../../../model/resources/incident.ts';
import { DAY, isoTime } from '../../../model/time.ts';
import { describeChanges } from '../../../reconciler/policy/changes.ts';
import { podOfKey } from '../../../model/resources/metadata.ts';
import { faultKeyOf, faultsOn } from '../../../reconciler/record/faults.ts';
import { incidentName } from '../../../reconciler/record/incident-name.ts';
import { nextIncident, openIncident } from '../../../reconciler/record/next-incident.ts';
import { rejoin } from '../../../reconciler/record/rejoin.ts';
import { finding, MadeUpNode, NODE, uuidOf, xid } from '../policy/made-up-node.ts';

/** The real policy plans the node, and the record follows it. */
class RecordedNode extends MadeUpNode {
  incidents = [];
  bootId = 'boot';
  #count;

  constructor(count = 2) {
    super(count);
    this.#count = count;
  }

  get at() {
    return isoTime(this.now);
  }

  log(index, number, reason = 'FatalXid', details = {}) {
    const line = { evidence: `NVRM: Xid ${number}`, since: this.at, lastSeen: this.at };
    this.gpu(index).findings.push(xid(number, reason, { ...line, ...details }));
  }

  note(index, event) {
    this.status(index).history.push({ at: this.at, event, message: 'made up' });
  }

  pass() {
    const indexes = Array.from({ length: this.#count }, (_, index) => index);
    const before = indexes.map((index) => this.status(index));
    this.plan();
    const gpus = indexes.map((index) => {
      const status = this.status(index);
      const notices = describeChanges(before[index], status);
      status.history = [
        ...status.history,
        ...notices.map(({ reason, message }) => ({ at: this.at, event: reason, message })),
      ].slice(-20);
      return { metadata: {}, spec: this.gpu(index).spec, status };
    });
    const node = 'node' in this.facts ? this.facts.node : this.node;
    const status = { bootId: this.bootId, bootSeenAt: this.at, findings: this.nodeFindings };
    const facts = {
      ...{ name: NODE, now: this.now, node, gpus, resources: [], mayReset: true },
      gpuNode: node && { status: { ...status, gpus: indexes.map((index) => this.gpu(index)) } },
      isAgentAlive: this.facts.isAgentAlive ?? true,
      pauses: this.facts.isPaused ? [{ metadata: {}, spec: { comment: 'change freeze' } }] : [],
      silences: this.facts.silences ?? [],
      podsOn: ({ pods }) => pods.map(podOfKey),
    };
    const faults = faultsOn(
      facts,
      this.incidents.filter(({ endedAt }) => !endedAt),
    );
    this.incidents = this.incidents.map((known) => {
      if (known.endedAt) return known;
      const fault = faults.get(faultKeyOf(known));
      faults.delete(faultKeyOf(known));
      return nextIncident(known, fault, facts);
    });
    for (const fault of faults.values())
      this.incidents.push(...[openIncident(fault, facts) ?? []].flat());
    for (const incident of this.incidents) incidentSpecSchema.parse(incident);
    return this.incidents;
  }
}

const reasons = (incidents) =>
  incidents.map(({ uuid, reason }) => `${uuid ? 'gpu' : 'node'} ${reason}`);
const events = ({ steps }) => steps.map(({ event }) => event);
const isUnaided = (spec) => hasEndedUnaided(incidentOf({ metadata: { name: '' }, spec }));

describe('a fault of a GPU', () => {
  test('is one incident from its finding to its reset, and the next fault is another', () => {
    const node = new RecordedNode();
    for (const [pod, number] of [
      ['first', 95],
      ['second', 119],
    ]) {
      node.gpu().pods = [pod];
      node.pass();
      node.log(0, number);
      node.pass();
      node.gpu().pods = [];
      node.pass();
      node.note(0, 'Resetting');
      node.gpu().findings = [];
      node.pass();
    }
    expect(node.incidents).toMatchObject([
      {
        xid: 95,
        outcome: 'Reset',
        action: 'ForceEvict',
        pods: [{ name: 'first', isEvicted: true }],
      },
      { xid: 119, outcome: 'Reset', pods: [{ name: 'second', isEvicted: true }] },
    ]);
    for (const incident of node.incidents) {
      expect(events(incident)).toEqual(['FatalXid', 'Held', 'Evicting', 'Resetting', 'Undrained']);
      expect(incident.kernelLines).toEqual([`${incident.startedAt} NVRM: Xid ${incident.xid}`]);
      expect(incident.outages).toEqual([
        { uuid: uuidOf(0), since: incident.startedAt, until: incident.endedAt },
      ]);
      expect(isUnaided(incident)).toBe(true);
    }
  });

  test('changes nothing while nothing happens, so that it is not written again', () => {
    const node = new RecordedNode();
    node.gpu().pods = ['train'];
    node.gpu().findings = [finding('RemapPending')];
    const first = structuredClone(node.pass());
    node.pass();
    expect(node.pass()).toEqual(first);
  });

  test.each([
    ['ApplicationXid', 'an error of the application'],
    ['ThermalSlowdown', 'a GPU that is only slow'],
    ['ProbeFailed', 'a GPU that cannot be read'],
  ])('%s is none: %s', (reason) => {
    const node = new RecordedNode();
    node.gpu().findings = [finding(reason)];
    expect(node.pass()).toEqual([]);
  });

  test('a drain alone is none, and a finding that the policy acts on is one', () => {
    const node = new RecordedNode();
    node.gpu().spec.maintenance = { reason: 'firmware' };
    expect(node.pass()).toEqual([]);
    node.flags = { policy: '{reasons: {ThermalSlowdown: Taint}}' };
    node.gpu(1).findings = [finding('ThermalSlowdown')];
    expect(node.pass()).toMatchObject([{ uuid: uuidOf(1), health: 'Degraded', action: 'Taint' }]);
  });

  test('ends when a person releases it, and the same Xid again is a new one', () => {
    const node = new RecordedNode();
    node.log(0, 95);
    node.pass();
    node.release();
    node.pass();
    expect(node.pass()).toMatchObject([
      { outcome: 'Released', interventions: [{ action: 'Undrain' }] },
    ]);
    node.gpu().findings[0].lastSeen = node.at;
    const [first, second] = node.pass();
    expect(second).toMatchObject({ startedAt: node.gpu().findings[0].lastSeen, interventions: [] });
    expect(events(second)).toEqual(['FatalXid', 'Held']);
    expect(incidentName(second)).not.toBe(incidentName(first));
    expect(isUnaided(first)).toBe(false);
  });

  test('takes the meaning that a provisional finding ends up with', () => {
    const node = new RecordedNode();
    node.flags = { mode: 'observe' };
    node.gpu().pods = ['train'];
    node.log(0, 48, 'FatalXid', { provisional: true });
    node.pass();
    Object.assign(node.gpu().findings[0], { reason: 'DrainAndReset', provisional: undefined });
    const [incident, ...others] = node.pass();
    expect(others).toEqual([]);
    expect(incident).toMatchObject({ reason: 'DrainAndReset', wouldHave: { action: 'Taint' } });
    expect(incident.pods[0].wouldBeEvicted).toBeUndefined();
  });

  test('stays open while its Node may come back, and ends at its deletion if not', () => {
    const node = new RecordedNode();
    node.log(0, 95);
    node.pass();
    node.facts = { node: undefined };
    expect(node.pass()[0].endedAt).toBeUndefined();
    node.facts = {};
    expect(node.pass()).toMatchObject([{ outages: [{ until: expect.any(String) }, {}] }]);
    node.facts = { node: undefined };
    node.pass();
    const deletedAt = node.at;
    node.now += DAY;
    expect(node.pass()).toMatchObject([{ outcome: 'Removed', endedAt: deletedAt }]);
  });

  test('a reboot that gpuwarden did not order is the work of someone else', () => {
    const node = new RecordedNode();
    node.log(0, 79, 'FellOffBus');
    node.pass();
    node.bootId = 'next-boot';
    node.gpu().findings = [];
    const [incident] = node.pass();
    expect(incident).toMatchObject({ outcome: 'Rebooted', interventions: [{ action: 'Reboot' }] });
  });

  test('names a pause and a silence only if they keep something back', () => {
    const node = new RecordedNode();
    const silence = (spec) => ({
      metadata: { annotations: { 'gpuwarden.dev/by': 'on-call' } },
      spec,
    });
    node.facts = { silences: [silence({ uuid: uuidOf(1), comment: 'known' })] };
    node.log(0, 95);
    node.log(1, 95);
    expect(node.pass().map(({ interventions }) => interventions)).toMatchObject([
      [],
      [{ action: 'Silence', by: 'on-call', comment: 'known' }],
    ]);
    node.facts = { isPaused: true };
    expect(node.pass()[0].interventions).toMatchObject([
      { action: 'Pause', comment: 'change freeze' },
    ]);
  });

  test('keeps a bounded list of pods, and says that there were more', () => {
    const node = new RecordedNode();
    node.flags = { mode: 'observe' };
    node.log(0, 95);
    for (let pod = 0; pod <= LIMITS.incidentPods; pod++) {
      node.gpu().pods = [`pod-${pod}`];
      node.pass();
    }
    expect(node.incidents[0].pods).toHaveLength(LIMITS.incidentPods);
    expect(node.incidents[0].hasMorePods).toBe(true);
  });
});

describe('in observe mode', () => {
  test('it says what would have been done, to the pods that were there', () => {
    const node = new RecordedNode();
    node.flags = { mode: 'observe' };
    node.gpu().pods = ['train'];
    node.pass();
    node.log(0, 95);
    node.pass();
    node.gpu().pods = ['later'];
    const [incident] = node.pass();
    expect(incident).toMatchObject({
      action: undefined,
      wouldHave: { action: 'ForceEvict', reset: true },
      pods: [{ name: 'train', wouldBeEvicted: true, isEvicted: undefined }, { name: 'later' }],
    });
    expect(incident.pods[1].wouldBeEvicted).toBeUndefined();
  });

  test('a silent agent is no recovery', () => {
    const node = new RecordedNode();
    node.flags = { mode: 'observe' };
    node.gpu().findings = [finding('RemapPending')];
    node.pass();
    node.facts = { isAgentAlive: false };
    expect(node.pass()[0].endedAt).toBeUndefined();
    node.facts = {};
    expect(node.pass()).toMatchObject([{ outages: [{ uuid: uuidOf(0) }] }]);
    node.gpu().findings = [];
    expect(node.pass()).toMatchObject([{ outcome: 'Recovered' }]);
  });
});

describe('one cause is one incident', () => {
  const rebootRequired = () => finding('RebootRequired', { check: 'recovery' });
  const nodeReboot = () => finding('NodeRebootRequired', { check: 'recovery' });

  test.each([
    [
      'a lost GPU, and what the node says of it',
      [[xid(79, 'FellOffBus'), rebootRequired()], []],
      [nodeReboot(), finding('GpuCountLow')],
      ['gpu FellOffBus'],
    ],
    [
      'an Xid after which the host needs a reboot',
      [[xid(119), rebootRequired()], [rebootRequired()]],
      [nodeReboot()],
      ['gpu FatalXid'],
    ],
    [
      'a reboot that all GPUs ask for',
      [[rebootRequired()], [rebootRequired()]],
      [nodeReboot()],
      ['node NodeRebootRequired'],
    ],
    [
      'a switch, and the links that go with it',
      [[finding('AllNvLinksDown')], [finding('AllNvLinksDown')]],
      [finding('NvSwitchFatal')],
      ['node NvSwitchFatal'],
    ],
    [
      'a disk, and its file system',
      [[], []],
      [finding('FilesystemReadOnly'), finding('DiskFailed')],
      ['node DiskFailed'],
    ],
    ['but two GPUs are two', [[xid(95)], [xid(119)]], [], ['gpu FatalXid', 'gpu FatalXid']],
    [
      'as are a disk, an adapter and a GPU',
      [[xid(95)], []],
      [finding('DiskFailed'), finding('NetworkAdapterLost')],
      ['gpu FatalXid', 'node DiskFailed', 'node NetworkAdapterLost'],
    ],
  ])('%s', (_, onGpus, onNode, expected) => {
    const node = new RecordedNode();
    onGpus.forEach((findings, index) => (node.gpu(index).findings = findings));
    node.nodeFindings = onNode;
    node.pass();
    expect(reasons(node.pass())).toEqual(expected);
  });

  test("a symptom that outlasts its cause stays with the node's incident", () => {
    const node = new RecordedNode();
    node.gpu(1).pods = ['train'];
    node.nodeFindings = [finding('NvSwitchFatal')];
    node.gpu(0).findings = [finding('AllNvLinksDown')];
    node.pass();
    node.nodeFindings = [];
    node.gpu(1).pods = [];
    node.pass();
    node.gpu(0).findings = [];
    const [incident, ...others] = node.pass();
    expect(others).toEqual([]);
    expect(incident).toMatchObject({
      outcome: 'Recovered',
      pods: [{ name: 'train', isEvicted: true }],
    });
    expect(incident.outages[1].until < incident.outages[0].until).toBe(true);
  });

  test('a fault of the server that only observes takes no GPU out of service', () => {
    const node = new RecordedNode();
    node.gpu(1).pods = ['train'];
    node.nodeFindings = [finding('DiskFailed')];
    expect(node.pass()).toMatchObject([{ outages: [], pods: [{ name: 'train' }] }]);
  });
});

describe('a controller that stops before it has written an incident', () => {
  /** The next hold is stored and its pod goes, but the incident stays as it was. */
  function evictUnrecorded(node, index) {
    const stored = node.incidents;
    node.pass();
    expect(node.status(index).holds).toMatchObject([{ evictingSince: expect.any(String) }]);
    node.gpu(index).pods = [];
    node.incidents = stored;
    return node.pass();
  }

  test("still lists a neighbour's pod that went for the reboot", () => {
    const node = new RecordedNode();
    node.boot.canReboot = true;
    node.gpu(1).pods = ['train'];
    node.log(0, 79, 'FellOffBus');
    node.pass();
    expect(evictUnrecorded(node, 1)).toMatchObject([
      { reason: 'FellOffBus', pods: [{ name: 'train', isEvicted: true }] },
    ]);
  });

  test.each([0, 30_000])("still lists the pod, with the agent's clock %i ms ahead", (aheadMs) => {
    const node = new RecordedNode();
    node.gpu().pods = ['train'];
    const since = isoTime(node.now + aheadMs);
    node.log(0, 95, 'FatalXid', { since, lastSeen: since });
    expect(evictUnrecorded(node, 0)).toMatchObject([
      { pods: [{ name: 'train', isEvicted: true }] },
    ]);
  });

  test("does not list a pod that went for an earlier fault's reboot", () => {
    const node = new RecordedNode();
    node.boot.canReboot = true;
    node.status(1).evicted = [{ pod: 'default/earlier', reason: 'NodeReboot', at: node.at }];
    node.log(0, 79, 'FellOffBus');
    node.pass();
    expect(node.pass()).toMatchObject([{ outages: [{}, { uuid: uuidOf(1) }], pods: [] }]);
  });
});

test('a fault that comes back into sight loses nothing that was stored', () => {
  const [before, after] = [new RecordedNode(), new RecordedNode()];
  before.gpu().pods = ['train'];
  for (const node of [before, after]) node.log(0, 95);
  const stored = { ...before.pass()[0], endedAt: before.at, outcome: 'Removed' };
  const [current] = after.pass();
  expect(incidentName(current)).toBe(incidentName(stored));
  const joined = rejoin(stored, current);
  expect(joined.endedAt).toBeUndefined();
  expect(joined.pods).toMatchObject([{ name: 'train' }]);
  expect(events(joined)).toEqual(['FatalXid', 'Held', 'Evicting']);
  expect(rejoin(joined, joined)).toEqual(joined);
});

describe('under the training profile', () => {
  function slowNode(cordon) {
    const node = new RecordedNode();
    node.flags.profile = 'training';
    node.gpu(0).findings = [finding('PcieLinkNarrow')];
    node.node.spec.unschedulable = true;
    node.node.metadata.annotations = cordon === 'ours' ? { 'gpuwarden.dev/cordoned-at': '' } : {};
    return node;
  }

  test('a neighbour is stranded from the end of its work until the node is back', () => {
    const node = slowNode('ours');
    node.gpu(1).pods = ['train'];
    expect(node.pass()[0].stranded).toBeUndefined();
    node.gpu(1).pods = [];
    node.pass();
    const since = node.at;
    node.gpu(0).findings = [];
    node.pass();
    node.now += DAY;
    expect(node.pass()).toMatchObject([
      { endedAt: node.at, stranded: [{ uuid: uuidOf(1), since, until: node.at }] },
    ]);
  });

  test("someone else's cordon strands nothing", () => {
    expect(slowNode('theirs').pass()).toMatchObject([{ stranded: undefined }]);
  });

  test("a slow GPU that then fails has one incident, with the failure's name", () => {
    const node = slowNode('ours');
    node.pass();
    node.log(0, 119);
    expect(reasons(node.pass())).toEqual(['gpu FatalXid']);
  });
});
