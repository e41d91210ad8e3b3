// All made up: nodes a and b on one pool, with the models H200 and L40S.
import { describe, expect, test } from 'vitest';
import { ON_DEMAND_SETTINGS } from '../../../model/settings/on-demand-settings.ts';
import { MINUTE, SECOND } from '../../../model/time.ts';
import { newMemory } from '../../../reconciler/on-demand/plan/memory.ts';
import { planOnDemand } from '../../../reconciler/on-demand/plan/plan-on-demand.ts';

const PRODUCT = 'NVIDIA H200';
const WANTED = { model: 'H200', products: [PRODUCT] };
const START = Date.parse('2027-01-01T00:01:00Z');
let count = 0;

function gpu(node, state, resource = {}) {
  const isThere = !['Queued', 'Attaching', 'Failed'].includes(state);
  const own = { name: `gpu-${++count}`, model: 'H200', isOwn: true, isCounted: isThere };
  return {
    ...{ node, state, product: isThere ? PRODUCT : undefined },
    resource: resource ? { ...own, progress: 'on its way', ...resource } : undefined,
  };
}

function pod(name, more = {}) {
  return {
    namespace: 'a',
    name,
    uid: name,
    since: name,
    mayRunOn: () => true,
    placement: name,
    ...more,
  };
}

const allocation = (node, gpus = 1, at = '1') => ({ node, at, gpus: Array(gpus).fill(WANTED) });
const waiting = (name, node, gpus = 1) => pod(name, { allocation: allocation(node, gpus) });
const unserved = (name, gpus = 1, more = {}) =>
  pod(name, { unserved: { counts: new Map([['H200', gpus]]), message: 'no room' }, ...more });
const onlyOn = (node) => ({ mayRunOn: (name) => name === node });

/** Keeps the memory from one plan to the next, and gives each plan as short text. */
function cluster({ free = 4, models = [{ model: 'H200' }], ...given } = {}) {
  const nodes = ['a', 'b'].map((name) => [name, { name, hostname: name, labels: {}, pool: '0' }]);
  const facts = {
    ...{ now: START, idleMs: 10 * MINUTE, retryDelay: 5 * SECOND, gpus: [], pods: [] },
    models: ON_DEMAND_SETTINGS.onDemand.type.schema.parse(models),
    nodes: new Map(nodes),
    pools: models.map(({ model }) => ({ pool: '0', model, free, knownBad: [] })),
    ...given,
  };
  let memory = newMemory();
  function plan(changes = {}, afterMs = 0) {
    Object.assign(facts, changes).now += afterMs;
    const result = planOnDemand(facts, memory);
    memory = result.memory;
    return {
      offers: result.offers.map(({ count, hostnames }) => `${count} ${hostnames.join()}`.trim()),
      sizes: result.requests.map(({ node, size }) => `${node}=${size}`),
      returning: result.requests.flatMap(({ returning }) => returning),
      idle: result.requests.flatMap(({ idle }) => idle),
      signals: result.signals.map(({ pod, signal }) => `${pod.name} ${signal.cause}`),
      waits: result.waits.map(({ name, cause, message }) => `${name} ${cause}: ${message}`),
    };
  }
  return { facts, plan };
}

const NONE = ['0'];

describe('the offer', () => {
  test.each([
    ['is what is free', [], '4 a,b'],
    ['leaves out an attach that the count does not show', [gpu('a', 'Attaching')], '3 a,b'],
    ["leaves out a person's too", [gpu('a', 'Queued', { isOwn: false })], '3 a,b'],
    ['counts no GPU twice', [gpu('a', 'InUse')], '4 a,b'],
    ['leaves out a full node', [gpu('a', 'InUse'), gpu('a', 'Held')], '2 b'],
    ['waits while a GPU is idle', [gpu('a', 'Ready')], '0'],
    ['waits for a built-in one too', [gpu('c', 'Ready', null)], '0'],
    ['takes a GPU that a check has for idle', [gpu('a', 'AlmostReady')], '0'],
    ['takes no held GPU for idle', [gpu('a', 'Held')], '3 a,b'],
  ])('%s', (name, gpus, offer) => {
    const maxPerNode = /full|held/.test(name) ? 2 : 8;
    expect(cluster({ gpus, models: [{ model: 'H200', maxPerNode }] }).plan().offers).toEqual([
      offer,
    ]);
  });

  test('stands beside an idle GPU for a pod that cannot use that', () => {
    const { plan } = cluster({ gpus: [gpu('a', 'Ready')], pods: [unserved('p', 1, onlyOn('b'))] });
    expect(plan().offers).toEqual(['4 a,b']);
  });

  test('keeps a model off a node that has one which excludes it, whichever names the other', () => {
    const models = [{ model: 'H200' }, { model: 'L40S', cannotCoexistWith: 'H200' }];
    const gpus = [gpu('a', 'InUse'), gpu('b', 'InUse', { model: 'L40S' })];
    expect(cluster({ models, gpus }).plan().offers).toEqual(['4 a', '4 b']);
  });

  test('leaves out a node where two new GPUs are held', () => {
    const gpus = [gpu('a', 'Held'), gpu('a', 'Held'), gpu('b', 'Held')];
    expect(cluster({ gpus }).plan().offers).toEqual(['4 b']);
  });

  test('ends once four new GPUs have failed the gate, but not for as many other holds', () => {
    const held = (more) => ['c', 'd', 'e', 'f'].map((node) => ({ ...gpu(node, 'Held'), ...more }));
    expect(cluster({ gpus: held({ hasFailedGate: true }) }).plan().offers).toEqual(NONE);
    expect(cluster({ gpus: held() }).plan().offers).toEqual(['4 a,b']);
  });

  test.each([
    ['NoRoom', '4 a,b'],
    ['PoolEmpty', '3 a,b'],
  ])("beside a person's attach that fails with %s is %s", (cause, offer) => {
    const gpus = [gpu('a', 'Failed', { isOwn: false, failure: { cause } })];
    expect(cluster({ gpus }).plan().offers).toEqual([offer]);
  });

  test('lists fewer at a time than a pod took that fits nowhere, unless another needs as many', () => {
    const gpus = [gpu('a', 'InUse'), gpu('b', 'InUse')];
    const { plan } = cluster({ free: 20, gpus, pods: [waiting('p', 'a', 8)] });
    expect(plan()).toMatchObject({ signals: ['p NoRoom'], offers: ['7 a,b'] });
    expect(plan({ pods: [unserved('p', 8)] }, MINUTE).offers).toEqual(['7 a,b']);
    expect(plan({ pods: [unserved('p', 8), unserved('q', 8)] }).offers).toEqual(['8 a,b']);
    expect(plan({ pods: [unserved('p', 8)], gpus: [gpus[0]] }, MINUTE).offers).toEqual(['15 a,b']);
  });

  test("leaves a monitor's node at once, and then only by turns", () => {
    const monitor = unserved('m', 1, { takesAll: true, canDoWithout: true, ...onlyOn('a') });
    const { plan } = cluster({ pods: [monitor] });
    const offers = [0, 29, 2, 30, 30].map((seconds) => plan({}, seconds * SECOND).offers[0]);
    expect(offers).toEqual(['4 b', '4 b', '4 a,b', '4 b', '4 a,b']);
  });

  test('stays for a monitor on a node that has no GPU, which gets none and is not sent round', () => {
    const monitor = { ...waiting('m', 'a', 4), takesAll: true };
    expect(cluster({ pods: [monitor] }).plan()).toMatchObject({
      ...{ offers: ['4 a,b'], sizes: [], signals: [] },
      waits: [expect.stringContaining('ClaimNotSupported')],
    });
  });
});

describe('a pod with placeholders', () => {
  test('gets one attach however often it is planned, and is told when all its GPUs are ready', () => {
    const { plan } = cluster({ pods: [waiting('p', 'a', 2)] });
    const attaching = { sizes: ['a=2'], signals: [], offers: ['2 a,b'] };
    expect(plan()).toMatchObject(attaching);
    expect(plan({ gpus: [gpu('a', 'Attaching'), gpu('a', 'Queued')] })).toMatchObject(attaching);
    expect(plan({ gpus: [gpu('a', 'Ready'), gpu('a', 'AlmostReady')] }).signals).toEqual([]);
    const ready = { sizes: ['a=2'], signals: ['p Rescheduling'], offers: NONE, idle: [] };
    expect(plan({ gpus: [gpu('a', 'Ready'), gpu('a', 'Ready')] })).toMatchObject(ready);
    // The condition's write has failed.
    expect(plan()).toMatchObject(ready);
  });

  test('is served before a younger one, which does not take its GPU from another node', () => {
    const pods = [waiting('young', 'b'), waiting('old', 'a')];
    const { sizes, signals } = cluster({ pods, gpus: [gpu('a', 'Ready')] }).plan();
    expect([sizes, signals]).toEqual([['a=1', 'b=1'], ['old Rescheduling']]);
  });

  test('is sent to an attach that has lost its pod, with placeholders only there', () => {
    const { plan } = cluster({ pods: [waiting('p', 'b')], gpus: [gpu('a', 'Attaching')] });
    expect(plan()).toMatchObject({ sizes: ['a=1'], signals: ['p Rescheduling'], offers: ['1 a'] });
    const there = pod('p', { allocation: allocation('a', 1, '2') });
    expect(plan({ pods: [there] })).toMatchObject({
      sizes: ['a=1'],
      signals: [],
      offers: ['3 a,b'],
    });
  });

  test.each([
    ['that it may not run on', { ...waiting('p', 'b'), ...onlyOn('b') }, gpu('a', 'Ready')],
    ['that has too few', waiting('p', 'b', 2), gpu('a', 'Ready')],
    ['with a held GPU', waiting('p', 'b'), gpu('a', 'Held')],
    ['with another model', waiting('p', 'b'), { ...gpu('a', 'Ready', null), product: 'T4' }],
  ])('is not sent to a node %s', (_, pod, there) => {
    const { sizes, signals } = cluster({ pods: [pod], gpus: [there] }).plan();
    expect([sizes.at(-1), signals]).toEqual([`b=${pod.allocation.gpus.length}`, []]);
  });

  test("keeps the pool's last GPU on its way, after the scheduler has stopped waiting", () => {
    const gpus = [gpu('a', 'Attaching', { isCounted: true, idleSince: 0 })];
    const pods = [unserved('p', 1, onlyOn('a')), unserved('q', 1, onlyOn('b'))];
    expect(cluster({ free: 0, gpus, pods }).plan()).toMatchObject({
      ...{ sizes: ['a=1'], idle: [], returning: [] },
      waits: [expect.stringMatching(/^p Attaching/), expect.stringMatching(/^q PoolEmpty/)],
    });
  });

  test('starts over, and gets no attach, if one of its real GPUs is being detached', () => {
    const pods = [pod('p', { allocation: { ...allocation('a'), hasLeavingGpu: true } })];
    expect(cluster({ pods }).plan()).toMatchObject({ sizes: [], signals: ['p Rescheduling'] });
  });

  test('is sent to its GPU again after a slow restart of the plugin, but not to a dead plugin', () => {
    const ready = gpu('a', 'Ready');
    const unpublished = { ...ready, state: 'AlmostReady', isUnpublished: true };
    const { plan } = cluster({ pods: [waiting('p', 'a')], gpus: [ready] });
    plan();
    plan({ pods: [unserved('p')], gpus: [unpublished] }, 6 * SECOND);
    plan({}, 20 * SECOND);
    const elsewhere = (at) => [pod('p', { allocation: allocation('b', 1, at) })];
    expect(plan({ pods: elsewhere('2') })).toMatchObject({
      sizes: ['a=1'],
      signals: ['p Rescheduling'],
    });
    expect(plan({ pods: elsewhere('3') }, 2 * MINUTE)).toMatchObject({
      ...{ sizes: ['a=0', 'b=1'], returning: [ready.resource.name], offers: ['3 b'] },
    });
  });

  test('follows the GPU of a rival that has taken its own', () => {
    const { plan } = cluster({ pods: [waiting('p', 'a')], gpus: [gpu('a', 'Ready')] });
    plan();
    const gpus = [gpu('a', 'InUse'), gpu('b', 'Ready')];
    expect(plan({ pods: [unserved('p')], gpus })).toMatchObject({ offers: NONE, idle: [] });
  });

  test('that passes ready GPUs by holds the offer up only for a while, and gets no more in the end', () => {
    const { plan } = cluster({ gpus: [gpu('a', 'Ready')] });
    for (const at of ['1', '2', '3']) {
      const pods = [pod('p', { allocation: allocation('a', 1, at) })];
      expect(plan({ pods }).signals).toEqual(['p Rescheduling']);
      expect(plan({ pods: [unserved('p')] }, 6 * SECOND).offers).toEqual(NONE);
      expect(plan({}, 15 * SECOND).offers).toEqual(['4 a,b']);
    }
    const last = plan({ pods: [pod('p', { allocation: allocation('b', 1, '4') })] });
    expect(last).toMatchObject({ signals: ['p ClaimNotMet'], sizes: ['a=1'] });
  });

  test('that has passed a GPU by once is still told why it waits', () => {
    const { plan } = cluster({ gpus: [gpu('a', 'Ready')], pods: [waiting('p', 'a')] });
    plan();
    plan({ pods: [unserved('p')] }, 6 * SECOND);
    expect(plan({}, 15 * SECOND).waits).toEqual([expect.stringMatching(/^p NotTaken: /)]);
  });

  test('gets another GPU beside one that is unusable, but not beside two', () => {
    const plan = (count) => {
      const gpus = Array.from({ length: count }, () => gpu('a', 'Unusable'));
      return cluster({ gpus, pods: [waiting('p', 'a')] }).plan();
    };
    expect(plan(1)).toMatchObject({ sizes: ['a=2'], signals: [] });
    expect(plan(2)).toMatchObject({ sizes: ['a=2'], signals: ['p AttachFailed'] });
  });

  test('is refused where the scheduler has put more than fit, and the node leaves the offer', () => {
    const pods = ['p', 'q', 'r'].map((name) => waiting(name, 'a'));
    expect(cluster({ pods, models: [{ model: 'H200', maxPerNode: 2 }] }).plan()).toMatchObject({
      ...{ sizes: ['a=2'], signals: ['r NoRoom'], offers: ['2 b'] },
    });
  });

  test('that does not fit beside the GPUs of its node is offered only nodes with room', () => {
    const models = [{ model: 'H200', maxPerNode: 2 }];
    const { plan } = cluster({ pods: [waiting('p', 'a', 2)], gpus: [gpu('a', 'InUse')], models });
    expect(plan()).toMatchObject({ sizes: ['a=1'], signals: ['p NoRoom'], offers: ['2 b'] });
    plan({ pods: [unserved('p', 2)] });
    expect(plan({}, MINUTE).offers).toEqual(['3 a,b']);
  });

  test('is refused with no call if the pool is surely short, but not for a call that its count may show', () => {
    const pods = [waiting('p', 'a'), waiting('q', 'b')];
    const signals = (state) => cluster({ free: 1, pods, gpus: [gpu('a', state)] }).plan().signals;
    expect([signals('Queued'), signals('Attaching')]).toEqual([['q PoolEmpty'], []]);
  });

  test('is freed in a pause, unless its GPU is ready', () => {
    const stoppedBy = { cause: 'Paused', message: 'paused' };
    const pods = [waiting('p', 'a'), waiting('q', 'b')];
    expect(cluster({ stoppedBy, pods, gpus: [gpu('a', 'Ready')] }).plan()).toMatchObject({
      ...{ offers: NONE, sizes: ['a=1'], signals: ['p Rescheduling', 'q Paused'] },
    });
  });
});

describe('a refused attach', () => {
  const failed = (cause) => gpu('a', 'Failed', { failure: { cause, message: 'refused' } });

  test('by the pool withdraws the offer for a minute, or until its count rises', () => {
    const { facts, plan } = cluster({ pods: [waiting('p', 'a')], gpus: [failed('PoolEmpty')] });
    expect(plan()).toMatchObject({ offers: NONE, sizes: ['a=0'], signals: ['p PoolEmpty'] });
    expect(plan({ pods: [unserved('p')], gpus: [] }, 59 * SECOND)).toMatchObject({
      ...{ offers: NONE, waits: ['p PoolEmpty: refused'] },
    });
    expect(plan({}, SECOND).offers).toEqual(['4 a,b']);
    plan({ gpus: [failed('PoolEmpty')] });
    facts.pools[0].free = 5;
    expect(plan({ gpus: [] }).offers).toEqual(['5 a,b']);
  });

  test.each(['NoRoom', 'AttachFailed'])('with %s withdraws only its node', (cause) => {
    const { plan } = cluster({ pods: [waiting('p', 'a')], gpus: [failed(cause)] });
    expect(plan()).toMatchObject({ offers: ['4 b'], sizes: ['a=0'], signals: [`p ${cause}`] });
    expect(plan({ pods: [], gpus: [] }, 9 * MINUTE).offers).toEqual(['4 b']);
    expect(plan({}, MINUTE).offers).toEqual(['4 a,b']);
  });
});

describe('a GPU goes back', () => {
  const since = (minutes) => ({ idleSince: START - minutes * MINUTE });

  test.each([
    ['after its idle time', gpu('a', 'Ready', since(10)), true],
    ['from under a check', gpu('a', 'AlmostReady', since(10)), true],
    ['if it is unusable', gpu('a', 'Unusable', since(10)), true],
    ['not before that', gpu('a', 'Ready', since(9)), false],
    ['not while in use', gpu('a', 'InUse', since(99)), false],
    ['not while held', gpu('a', 'Held', since(99)), false],
    ["not if it is a person's", gpu('a', 'Ready', { ...since(99), isOwn: false }), false],
  ])('%s', (_, one, goes) => {
    expect(cluster({ gpus: [one] }).plan().returning).toEqual(goes ? [one.resource.name] : []);
  });

  test('not if a pod waits for it, nor in a pause', () => {
    const gpus = [gpu('a', 'Ready', since(99))];
    expect(cluster({ gpus, pods: [waiting('p', 'b')] }).plan().returning).toEqual([]);
    expect(cluster({ gpus, stoppedBy: { cause: 'Paused' } }).plan().returning).toEqual([]);
  });

  test('unasked for, if no pod wants it any more, but a call that was sent is finished', () => {
    const gpus = [gpu('a', 'Attaching'), gpu('a', 'Queued')];
    expect(cluster({ gpus }).plan().sizes).toEqual(['a=1']);
  });

  test('early for a pod that waits on an empty pool, and no more than it needs', () => {
    const gpus = [gpu('a', 'Ready', since(1)), gpu('a', 'Ready', since(1))];
    const { plan } = cluster({ free: 0, gpus, pods: [unserved('p', 1, onlyOn('b'))] });
    expect(plan().returning).toEqual([gpus[0].resource.name]);
    gpus[0].state = 'Leaving';
    expect(plan().returning, 'its detach is stuck').toEqual([gpus[1].resource.name]);
    gpus[0].resource.willBeFree = true;
    expect(plan().returning).toEqual([]);
    expect(plan({ pods: [unserved('p', 3, onlyOn('b'))] }).returning).toEqual([]);
  });

  test('early from a node that the pod could run on and does not take', () => {
    const plan = (minutes) =>
      cluster({ free: 0, gpus: [gpu('a', 'Ready', since(minutes))], pods: [unserved('p')] }).plan();
    expect([plan(1).returning.length, plan(0.1).returning.length]).toEqual([1, 0]);
  });

  test("early for a person's request, and to make way for a model that it excludes", () => {
    const idle = gpu('a', 'Ready', since(1));
    const refused = gpu('b', 'Failed', { isOwn: false, failure: { cause: 'PoolEmpty' } });
    expect(cluster({ free: 0, gpus: [idle, refused] }).plan().returning).toHaveLength(1);

    const models = [{ model: 'H200', cannotCoexistWith: 'L40S' }, { model: 'L40S' }];
    const gpus = [gpu('a', 'Ready', { ...since(1), model: 'L40S' })];
    const { returning, waits } = cluster({
      models,
      gpus,
      pods: [unserved('p', 1, onlyOn('a'))],
    }).plan();
    expect([returning.length, waits[0]]).toEqual([1, expect.stringContaining('cannot coexist')]);
  });
});

test('a pod that may run on no node of the fabric is none of its business', () => {
  expect(cluster({ free: 0, pods: [unserved('p', 1, onlyOn('c'))] }).plan().waits).toEqual([]);
});
