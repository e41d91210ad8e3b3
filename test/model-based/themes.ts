// What fast-check makes histories of: a setup, and up to twelve steps.
import fc from 'fast-check';
import { SECOND } from '../../model/time.ts';
import { ALL_STEPS, CLAIM, STEPS } from './steps.ts';
import { AMD_NODE } from './world/amd.ts';
import { FABRIC_MISHAPS } from './world/fabric.ts';
import { CACHES } from './world/link.ts';
import { NODES } from './world/world.ts';

const oneOf = fc.constantFrom;
const plainRecord = (fields) => fc.record(fields, { noNullPrototype: true });
const mostly = (usual, rare) => oneOf(usual, usual, usual, usual, usual, usual, usual, rare);

/** After a step: so many milliseconds, or until the next action of a kind. */
const wait = fc.oneof(
  oneOf(0, 20, 500, 500, 3000, 3000, 8000, 22_000),
  oneOf(0, 1000, 'rule written', 'order', 'order', 'Attach', 'Remove', 'Detach'),
);

const usually = (names) => Object.fromEntries(names.map((name) => [name, STEPS[name].weight]));

const SETUP = {
  mode: mostly('enforce', 'observe'),
  cordoning: mostly('none', 'all'),
  devicePlugin: oneOf('none', 'none', 'none', 'none', NODES[0]),
  mig: oneOf(false, false, false, true),
  replicas: oneOf(1, 1, 2),
  budgetGpus: oneOf(8, 1, 2, 3),
  evictionNodes: oneOf(5, 1),
  schedulerLagMs: oneOf(0, 4000),
  kubernetesEvicts: oneOf(true, false),
  fabricPicks: fc.boolean(),
  fabricMishaps: fc.oneof(
    fc.constant([]),
    fc.constant([]),
    fc.shuffledSubarray(FABRIC_MISHAPS, { maxLength: 2 }),
  ),
  repeatFaults: oneOf(3, 2),
  fabricGpus: oneOf(0, 1),
  pods: oneOf(0, 3, 7),
  deployment: oneOf(false, false, false, true),
  lagging: fc.oneof(fc.constant([]), fc.subarray(CACHES)),
  repliesLostPercent: oneOf(0, 0, 25),
};

/** `weights` has the steps that may happen, and `values` what some of them take instead of the usual. */
function theme(weights, setup = {}, values = {}) {
  const steps = Object.entries(weights).map(([name, weight]) => ({
    weight,
    arbitrary: plainRecord({
      step: fc.constant(name),
      ...ALL_STEPS[name].values,
      ...values[name],
      wait: values[name]?.wait ?? wait,
    }),
  }));
  return plainRecord({
    setup: plainRecord({ ...SETUP, ...setup }),
    steps: fc.array(fc.oneof(...steps), { maxLength: 12, size: 'max' }),
  });
}

/** A history keeps to one theme, since few steps at a time meet each other far more often. */
const CORE = {
  anything: theme(usually(Object.keys(STEPS))),
  repairs: theme(
    usually([
      'fault',
      'undrain',
      'recovery',
      'agent',
      'reboot',
      'pod starts',
      'pod ends',
      'API mishap',
    ]),
  ),
  fabric: theme(
    usually([
      'fault',
      'resize',
      'request deleted',
      'undrain',
      'reboot',
      'fabric mishap',
      'API mishap',
    ]),
  ),
  leaders: theme(
    usually([
      'fault',
      'drain',
      'undrain',
      'watch breaks',
      'controller stops',
      'leader freezes',
      'reboot',
    ]),
  ),
  switches: theme(
    {
      ...{ fault: 6, 'pod starts': 6, 'Deployment starts': 2 },
      ...{ 'mode changes': 4, 'silence or not': 2, 'pause or resume': 2 },
    },
    { mode: oneOf('observe', 'observe', 'enforce'), pods: oneOf(0, 0, 3), fabricGpus: oneOf(0) },
    {
      fault: { fault: oneOf('xid', 'xid', 'xid', 'remap failure') },
      'pod starts': { gpu: mostly('the same', 1) },
    },
  ),
  'deleted Nodes': theme({
    ...{ fault: 6, 'Node deleted': 5, undrain: 2, 'drain or undrain a node': 1 },
    ...{ 'active check': 2, reboot: 2, 'new MIG layout': 1, 'pod starts': 2 },
  }),
};

const TRAINING = theme(
  { ...usually(Object.keys(STEPS)), fault: 25, recovery: 8 },
  { profile: oneOf('training') },
  { fault: { fault: oneOf('slow link', 'slow link', 'xid', 'remap pending', 'loss') } },
);

/** Longer than the driver is given for its own reset. */
const LONG_WAIT = { wait: oneOf(130 * SECOND) };

const MIXED_STEPS = {
  ...{ fault: 10, reboot: 4, 'driver resets': 3, 'GPU replaced': 3, 'new MIG layout': 3 },
  ...{ 'active check': 3, 'time passes': 2, 'Node deleted': 2, agent: 2, 'plugin restart': 1 },
  ...{ 'pod starts': 2, 'pod ends': 2, drain: 1, undrain: 2, 'pause or resume': 1 },
  ...{ 'API mishap': 2, 'cache lags': 1, 'watch breaks': 1, 'controller crashes': 1 },
};
/** With no GPU from the fabric, 4 and 5 are those of AMD's node. */
const mostlyAmd = { gpu: oneOf(4, 5, 'the same', 4, 5, 0) };

const MIXED_FLEET = theme(
  MIXED_STEPS,
  {
    amd: oneOf('early', 'later'),
    devicePlugin: oneOf('none', 'none', 'none', AMD_NODE),
    fabricGpus: oneOf(0),
  },
  {
    ...Object.fromEntries(
      Object.keys(MIXED_STEPS)
        .filter((name) => ALL_STEPS[name].values.gpu)
        .map((name) => [name, mostlyAmd]),
    ),
    'time passes': LONG_WAIT,
  },
);

const DEMAND_WRITES = ['resourceslices', 'resourceclaims', 'composabilityrequests'];

const DEMAND_STEPS = { 'pod asks': 10, 'pod leaves': 5, 'other cluster': 3 };
const DEMAND_SETUP = {
  onDemand: oneOf({ maxPerNode: 2 }, { maxPerNode: 4 }),
  claims: fc.array(CLAIM, { minLength: 1, maxLength: 3 }),
  lent: oneOf(0, 0, 5, 6),
};

const ON_DEMAND = theme(
  {
    ...{ ...DEMAND_STEPS, 'pod starts': 1, 'pod ends': 1 },
    ...{ fault: 4, reboot: 1, agent: 1, resize: 3, drain: 1, 'active check': 1 },
    ...{ 'pause or resume': 2, 'mode changes': 1, 'fabric outage': 2, 'fabric mishap': 2 },
    ...{ 'API mishap': 6, 'cache lags': 1, 'watch breaks': 1 },
    ...{ 'controller crashes': 1, 'controller stops': 1 },
  },
  {
    ...DEMAND_SETUP,
    ...{ devicePlugin: oneOf('none'), mig: oneOf(false), deployment: oneOf(false) },
    pods: oneOf(0, 6, 6),
  },
  {
    // The fabric's GPUs come first.
    fault: { gpu: oneOf('the same', 0, 1, 7) },
    'API mishap': { writeOf: oneOf('any', 'any', 'composableresources', ...DEMAND_WRITES) },
    'cache lags': { cache: oneOf(...CACHES, 'pods', 'composabilityrequests') },
    'watch breaks': { cache: oneOf(...CACHES, 'pods') },
    'fabric outage': { seconds: oneOf(5, 30, 30) },
  },
);

/** What happens before the next controller starts decides whether the rule still has its fault. */
const CRASH_BEFORE_HOLD = theme(
  {
    ...{ 'fault and crash': 8, fault: 4, recovery: 6, agent: 3, reboot: 1, 'watch breaks': 2 },
    ...{ 'Node deleted': 1, 'pause or resume': 1, 'silence or not': 1, 'mode changes': 1 },
  },
  {
    ...{ mode: oneOf('enforce'), cordoning: oneOf('none'), budgetGpus: oneOf(1, 1, 2, 8) },
    ...{ repliesLostPercent: oneOf(0), fabricGpus: oneOf(0, 0, 1) },
  },
  {
    'fault and crash': { wait: oneOf(500, 500, 500, 3000) },
    fault: { wait: oneOf(0, 500, 8000) },
    recovery: { gpu: mostly('the same', 1) },
    agent: { gpu: mostly('the same', 1), wait: oneOf(0, 0, 8000) },
    // Long enough for a silent agent's Lease to run out before the controller acts.
    'watch breaks': { seconds: oneOf(30), wait: oneOf(500, 45_000) },
  },
);

const EVERY_STEP = {
  ...usually(Object.keys(STEPS)),
  ...{ fault: 20, 'fault and crash': 5, 'active check': 4, 'gate or not': 1 },
  ...{ 'undrain after a check': 3, 'driver resets': 2, 'GPU replaced': 2, 'time passes': 1 },
};
const EVERY_SETUP = {
  amd: oneOf(undefined, 'early', 'later'),
  devicePlugin: oneOf('none', 'none', 'none', NODES[0], AMD_NODE),
  profile: oneOf('default', 'default', 'training'),
  gate: oneOf(undefined, 'after the nodes', 'after the nodes', 'before the nodes'),
  hasFailedBefore: fc.boolean(),
};
const EVERY_VALUE = {
  fault: { fault: fc.oneof(STEPS.fault.values.fault, mostly('xid', 'slow link')) },
  'time passes': LONG_WAIT,
};

const EVERY_FEATURE = fc.oneof(
  { weight: 3, arbitrary: theme(EVERY_STEP, EVERY_SETUP, EVERY_VALUE) },
  theme({ ...EVERY_STEP, ...DEMAND_STEPS }, { ...EVERY_SETUP, ...DEMAND_SETUP }, EVERY_VALUE),
);

/** Twelve nodes, since a mass failure takes more than eight, and a budget that may let them through. */
const MASS_FAILURE = theme(
  {
    ...{ 'mass failure': 10, fault: 2, recovery: 2, agent: 2, reboot: 1, undrain: 1 },
    ...{ 'Node deleted': 1, 'pause or resume': 1, 'API mishap': 2, 'watch breaks': 1 },
    ...{ 'controller crashes': 1, 'controller stops': 1, 'leader freezes': 1 },
  },
  {
    ...EVERY_SETUP,
    ...{ moreNodes: oneOf(9), budgetGpus: oneOf(8, 10, 10, 24), cordoning: oneOf('none') },
    gate: oneOf(undefined, 'after the nodes'),
  },
  { 'mass failure': { wait: oneOf(100, 300, 300, 3000) } },
);

const core = fc.oneof(CORE.anything, ...Object.values(CORE));
const share = (weight, arbitrary) => ({ weight, arbitrary });

export const THEMES = {
  all: fc.oneof(
    ...[share(40, EVERY_FEATURE), share(35, core), share(10, CRASH_BEFORE_HOLD)],
    ...[share(6, MIXED_FLEET), share(4, TRAINING), share(3, ON_DEMAND), share(2, MASS_FAILURE)],
  ),
  core,
  ...CORE,
  training: TRAINING,
  'mixed fleet': MIXED_FLEET,
  'on demand': ON_DEMAND,
  'crash before a hold': CRASH_BEFORE_HOLD,
  'mass failure': MASS_FAILURE,
  'every feature': EVERY_FEATURE,
};
