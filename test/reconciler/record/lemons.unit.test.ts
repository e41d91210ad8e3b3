// All incidents here are made up.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { madeUpIncident } from '../../../lab/made-up-incidents.ts';
import { lemonPatch, lemonsOn } from '../../../model/lemons.ts';
import { DAY, HOUR, isoTime, MINUTE } from '../../../model/time.ts';
import { FaultHistory, pastFaultOf } from '../../../reconciler/record/lemons/fault-history.ts';
import { findLemons, forgetOldFaults } from '../../../reconciler/record/lemons/lemon-rule.ts';

const NOW = Date.parse('2026-06-30T12:00:00Z');
const rule = { lemonFaults: 2, lemonWindow: 14 * DAY, lemonDuration: 7 * DAY };
const OPEN = { endedAt: undefined };
const IDLE = { pods: [] };

let count = 0;
/** It began so long ago on n1, hit a pod, and lasted two minutes. `nic` is a fault of the node. */
function fault(part, ago, { lasted = undefined, node = 'n1', ...changes } = {}) {
  const spec = madeUpIncident({ node, uuid: part }, NOW - ago, lasted);
  const ofNode = part === 'nic' && { uuid: undefined, reason: 'InfinibandPortDown' };
  return { ...spec, name: `incident-${++count}`, ...ofNode, ...changes };
}

function factsOf(incidents, { cleared = [], now = NOW } = {}) {
  const history = new FaultHistory();
  for (const past of incidents.flatMap((one) => pastFaultOf(one) ?? [])) history.add(past);
  return { history, rule, now, isCleared: (name) => cleared.some((one) => one.name === name) };
}

const named = (lemons) => lemons.map(({ uuid, node }) => uuid ?? node);
const lemonsBy = (incidents, { node = 'n1', gpus = ['a', 'b'], ...rest } = {}) =>
  named(findLemons(node, gpus, factsOf(incidents, rest)));

const drain = (ago) => ({ interventions: [{ action: 'Drain', at: isoTime(NOW - ago) }] });
const onOthers = (nodes, part, ago, changes = {}) =>
  nodes.map((node, place) => fault(part, ago - (place + 1) * MINUTE, { node, ...changes }));

test.each([
  ['one fault', [fault('a', DAY)], []],
  ['two faults of a GPU', [fault('a', 5 * DAY), fault('a', DAY)], ['a']],
  ['faults of two GPUs', [fault('a', 5 * DAY), fault('b', DAY)], ['n1']],
  ['a GPU, then the network', [fault('a', 5 * DAY), fault('nic', DAY)], ['n1']],
  [
    'a lemon GPU and the network',
    [fault('a', 5 * DAY), fault('nic', 3 * DAY), fault('a', DAY)],
    ['n1', 'a'],
  ],
  ['faults at the ends of the window', [fault('a', 15 * DAY), fault('a', DAY)], ['a']],
  ['faults further apart', [fault('a', 15 * DAY + 1), fault('a', DAY)], []],
  ['faults that are long past', [fault('a', 9 * DAY), fault('a', 8 * DAY)], []],
  [
    'a long repair that has just ended',
    [fault('a', 50 * DAY), fault('a', 45 * DAY, { lasted: 44 * DAY })],
    ['a'],
  ],
  ['a second fault that has just begun', [fault('a', DAY), fault('a', 0, OPEN)], ['a']],

  ["a workload's fault", [fault('a', 5 * DAY), fault('a', DAY, { faultClass: 'Workload' })], []],
  ['a cable pulled under a drain', [fault('a', 5 * DAY), fault('nic', DAY, drain(DAY))], []],
  ['a drain because of the fault', [fault('a', 5 * DAY), fault('nic', DAY, drain(HOUR))], ['n1']],

  ['GPUs that fail together', [fault('a', DAY), fault('b', DAY - MINUTE), fault('nic', DAY)], []],
  ['a fault straight after a reset', [fault('a', DAY), fault('a', DAY - 10 * MINUTE)], []],
  ['a fault two hours after a reset', [fault('a', DAY), fault('a', DAY - 2 * HOUR)], ['a']],
  ['a fault in the middle of a repair', [fault('a', 3 * DAY, OPEN), fault('nic', DAY, IDLE)], []],
  [
    'a fault in the reboot that ends a repair',
    [fault('a', 3 * DAY, { lasted: 2 * DAY }), fault('b', DAY - MINUTE, IDLE)],
    [],
  ],
  [
    'a fault that hits a pod while another stays open',
    [fault('a', 3 * DAY, OPEN), fault('b', DAY)],
    ['n1'],
  ],

  ['a switch', [fault('a', 5 * DAY), fault('nic', DAY), ...onOthers(['n2', 'n3'], 'nic', DAY)], []],
  [
    "a rack's power, which also upsets a GPU",
    [
      fault('a', 5 * DAY),
      fault('b', DAY + MINUTE),
      fault('nic', DAY),
      ...onOthers(['n2', 'n3'], 'nic', DAY),
    ],
    [],
  ],
  [
    'the same on just one other node',
    [fault('a', 5 * DAY), fault('nic', DAY), ...onOthers(['n2', 'n2'], 'nic', DAY)],
    ['n1'],
  ],
  [
    'the same on others an hour later',
    [fault('a', 5 * DAY), fault('nic', DAY), ...onOthers(['n2', 'n3'], 'nic', DAY - HOUR)],
    ['n1'],
  ],
  [
    'something else on others',
    [fault('a', 5 * DAY), fault('nic', DAY), ...onOthers(['n2', 'n3'], 'x', DAY)],
    ['n1'],
  ],
  [
    'a switch during its own outage',
    [
      fault('a', 5 * DAY),
      fault('b', 2 * DAY, OPEN),
      fault('nic', DAY, IDLE),
      ...onOthers(['n2', 'n3'], 'nic', DAY),
    ],
    ['n1'],
  ],

  ['a time that cannot be read', [fault('a', 5 * DAY), fault('a', DAY, { startedAt: 'soon' })], []],
])('%s', (_, incidents, expected) => {
  expect(lemonsBy(incidents)).toEqual(expected);
  expect(lemonsBy(incidents.toReversed())).toEqual(expected);
});

test('a lemon names its faults, and has an end once the last has ended', () => {
  const [first, second] = [fault('a', 5 * DAY), fault('nic', DAY, OPEN)];
  const facts = factsOf([fault('b', 20 * DAY), first, second]);
  const faults = [first, second].map(({ name, reason, startedAt }) => ({
    incident: name,
    reason,
    at: startedAt,
  }));
  expect(findLemons('n1', ['a', 'b'], facts)).toEqual([{ node: 'n1', faults }]);
  facts.history.add(pastFaultOf({ ...second, endedAt: isoTime(NOW) }));
  expect(findLemons('n1', ['a', 'b'], facts)).toEqual([
    { node: 'n1', faults, until: isoTime(NOW + 7 * DAY) },
  ]);
  expect(findLemons('n1', ['a', 'b'], { ...facts, now: NOW + 7 * DAY })).toEqual([]);
});

test("a GPU's record goes with it, and a slot that fails one GPU after another is the node's", () => {
  const twice = [fault('a', 5 * DAY), fault('a', 2 * DAY)];
  expect(lemonsBy(twice, { gpus: ['b'] })).toEqual([]);
  expect(lemonsBy(twice, { node: 'n2', gpus: ['a'] })).toEqual(['a']);
  const onEach = [fault('a', 5 * DAY), fault('a', DAY, { node: 'n2' })];
  expect(lemonsBy(onEach, { node: 'n2', gpus: ['a'] })).toEqual(['a']);
  expect(lemonsBy([fault('a', 5 * DAY), fault('b', DAY)], { gpus: ['b'] })).toEqual(['n1']);
});

test('cleared faults do not count, but later ones do, and so does the cause that they shared', () => {
  const cleared = [fault('a', 5 * DAY), fault('a', 4 * DAY)];
  expect(lemonsBy([...cleared, fault('a', DAY)], { cleared })).toEqual([]);
  expect(lemonsBy([...cleared, fault('a', 2 * DAY), fault('a', DAY)], { cleared })).toEqual(['a']);
  const others = onOthers(['n2', 'n3'], 'nic', DAY);
  expect(
    lemonsBy([fault('a', 5 * DAY), fault('nic', DAY), ...others], { cleared: others }),
  ).toEqual([]);
});

describe('old faults', () => {
  test('are forgotten, unless a lemon rests on them', () => {
    const kept = [
      fault('a', 50 * DAY),
      fault('a', 45 * DAY, OPEN),
      fault('x', 10 * DAY, { node: 'n2' }),
    ];
    const facts = factsOf([fault('a', 80 * DAY), fault('x', 30 * DAY, { node: 'n2' }), ...kept]);
    forgetOldFaults(facts);
    expect(facts.history.all().map(({ incident }) => incident)).toEqual(
      kept.map(({ name }) => name),
    );
  });

  test('are kept while they begin an outage that is not old', () => {
    const long = { lasted: 20 * DAY, ...IDLE };
    const facts = factsOf([fault('a', 45 * DAY, long), fault('a', 26 * DAY, long)]);
    forgetOldFaults(facts);
    expect(facts.history.all()).toHaveLength(2);
    const chain = [60, 41, 22].map((days) => fault('a', days * DAY, long));
    const longer = factsOf(chain);
    forgetOldFaults(longer);
    expect(longer.history.all()).toHaveLength(3);
  });

  test('would have changed no verdict', () => {
    const anyFault = fc
      .tuple(
        fc.constantFrom('a', 'b', 'nic'),
        fc.constantFrom('n1', 'n2', 'n3'),
        fc.integer({ min: 0, max: 60 }),
        fc.constantFrom(MINUTE, DAY, 20 * DAY),
        fc.constantFrom({}, IDLE),
      )
      .map(([part, node, days, lasted, pods]) =>
        fault(part, days * DAY, { node, lasted: Math.min(lasted, days * DAY), ...pods }),
      );
    fc.assert(
      fc.property(fc.array(anyFault, { maxLength: 25 }), (incidents) => {
        const facts = factsOf(incidents);
        const before = findLemons('n1', ['a', 'b'], facts);
        forgetOldFaults(facts);
        expect(findLemons('n1', ['a', 'b'], facts)).toEqual(before);
      }),
      { numRuns: 500, seed: 1 },
    );
  });
});

describe('on the Node', () => {
  const LABEL = 'gpuwarden.dev/lemon';
  const lemons = findLemons('n1', ['a'], factsOf([fault('a', 5 * DAY), fault('a', DAY)]));
  const nodeWith = (labels = {}, annotations = {}) => ({
    metadata: { name: 'n1', labels, annotations },
  });
  function showing(node, wanted) {
    const changes = lemonPatch(node, wanted).metadata;
    const merged = (part) =>
      Object.fromEntries(
        Object.entries({ ...node.metadata[part], ...changes[part] }).filter(([, value]) => value),
      );
    return nodeWith(merged('labels'), merged('annotations'));
  }

  test('lemons are written once, read back, and leave nothing behind', () => {
    expect(lemonPatch(nodeWith(), [])).toBeUndefined();
    const marked = showing(nodeWith(), lemons);
    expect(lemonsOn(marked)).toEqual(lemons);
    expect(lemonPatch(marked, lemons)).toBeUndefined();
    expect(showing(nodeWith({}, marked.metadata.annotations), lemons)).toEqual(marked);
    expect(showing(marked, [])).toEqual(nodeWith());
  });

  test("a person's own label stays", () => {
    const byHand = nodeWith({ [LABEL]: 'true' });
    expect(lemonPatch(byHand, [])).toBeUndefined();
    expect(lemonsOn(byHand)).toEqual([{ node: 'n1', faults: [] }]);
    expect(showing(showing(byHand, lemons), [])).toEqual(byHand);
  });

  test.each(['', '{', 'null', '[{"faults":3}]'])(
    'the annotation %j is survived and put right',
    (text) => {
      const spoilt = nodeWith({ [LABEL]: 'true' }, { 'gpuwarden.dev/lemons': text });
      expect(lemonsOn(spoilt)).toEqual([{ node: 'n1', faults: [] }]);
      expect(showing(spoilt, lemons)).toEqual(showing(nodeWith(), lemons));
    },
  );
});

// Were each compared with all the others, this would take minutes.
test('thousands of faults of two nodes that flap are not shared, until a third has one', () => {
  const history = new FaultHistory();
  const add = (node, start) =>
    history.add({ incident: `${node}${start}`, node, reason: 'x', start });
  const shared = Array.from({ length: 2000 }, (_, start) => add(start % 2 ? 'a' : 'b', start));
  expect(shared.flat()).toEqual([]);
  expect(add('c', 0)).toHaveLength(2001);
});
