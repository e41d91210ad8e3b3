import { expect, test } from 'vitest';
import { fabricSetUp } from '../../cli/fabric.ts';
import { ALL_SETTINGS, CONTROLLER_SETTINGS } from '../../model/settings/definitions.ts';
import { FIXED_IN_PODS } from '../../model/settings/fixed-in-pods.ts';
import { resolveSettings } from '../../model/settings/resolve.ts';
import { scratchFile } from '../support/cli.ts';
import { CHART, helm } from '../support/helm.ts';

const KEYS = Object.keys(ALL_SETTINGS).filter((key) => !FIXED_IN_PODS.includes(key));

/** Nothing if Helm takes them. */
function helmRefusal(values) {
  const args = ['template', 'gpuwarden', CHART, `--values=${scratchFile(JSON.stringify(values))}`];
  return helm(args).then(
    () => undefined,
    ({ stderr }) => stderr,
  );
}

function programRefuses(values, definitions = ALL_SETTINGS, check = (settings) => settings) {
  try {
    check(resolveSettings(definitions, { file: { path: 'values', values } }));
    return false;
  } catch {
    return true;
  }
}

/** Gives every setting this value. The schema speaks first, and the template once that is content. */
async function keysThatHelmRefuses(value) {
  let taken = KEYS;
  for (;;) {
    const settings = Object.fromEntries(taken.map((key) => [key, value]));
    const refusal = await helmRefusal({ agents: { pool: { settings } } });
    if (!refusal) return KEYS.filter((key) => !taken.includes(key));
    const rest = taken.filter((key) => !new RegExp(`pool.settings.${key}\\b`).test(refusal));
    if (rest.length === taken.length) throw new Error(refusal);
    taken = rest;
  }
}

test.each(
  [
    ...[0, 1, 33, 1_000_000, 1_000_001, '101', true, 'FALSE', '', 'soon', 'ALL', 'observe'],
    ...['0', '50ms', '0.5h1s', '23d24h', '24d1ms', 'a, Ready', 'a in (b, c),!d', 'a in (b'],
    ...['http://a.example:80/', 'a.example/path', ['a', 'b'], [], {}, { pool: 12.1 }],
  ].map((value) => [value]),
)('Helm and the program refuse %j for the same settings', async (value) => {
  const refused = KEYS.filter((key) => programRefuses({ [key]: value }));
  const ofYaml = (key) =>
    typeof value === 'string' && ALL_SETTINGS[key].type.placeholder === 'yaml';
  // Helm does not read YAML that is given in a string.
  const comparable = (keys) => keys.filter((key) => !(ofYaml(key) && value.includes(':')));
  expect(comparable(await keysThatHelmRefuses(value))).toEqual(comparable(refused));
});

const check = { name: 'Disk', command: ['true'], faultClass: 'Hardware' };
const override = (settings) => ({ nodeOverrides: [{ nodeNames: 'a', settings }] });
const offered = (entry) => ({ fabricProvider: 'SUNFISH', onDemand: [{ model: 'H200', ...entry }] });
const inPool = (operator, values) => ({ matchExpressions: [{ key: 'pool', operator, values }] });

test('what the program takes within lists and maps, Helm takes', async () => {
  const settings = {
    policy: '{xids: {109: Observe}}',
    tainting: { matchLabels: { gpu: true }, ...inPool('NotIn', ['a', 8]) },
    customChecks: [
      check,
      { ...check, name: 'b', failExitCodes: 2, models: ['H100'], onHost: true },
    ],
    fabricProvider: 'SUNFISH',
    onDemand: [
      { model: 4090 },
      {
        model: 'H200',
        attributes: {
          uuid: '',
          'example.com/lanes': 16,
          cudaComputeCapability: { version: '9.0.0' },
        },
        capacity: { memory: '141Gi' },
        maxPerNode: 4,
        cannotCoexistWith: [4090],
        nodeSelector: 'rack=a',
      },
    ],
    ...override({
      lossGrace: 0,
      policy: { reasons: { FatalXid: 'Taint' }, xids: { 31: 'Drain' } },
    }),
  };
  expect([programRefuses(settings), await helmRefusal({ settings })]).toEqual([false, undefined]);
});

test.each([
  [{ policy: { reasons: { FatalXyd: 'Taint' } } }, /FatalXyd/],
  [{ policy: { xids: { 31: 'Evict' } } }, /policy.xids.31/],
  [{ evicting: inPool('In', []) }, /evicting.matchExpressions.0/],
  [{ customChecks: [check, check] }, /customChecks.1.name is "Disk"/],
  [{ customChecks: [{ name: 'a', command: ['true'] }] }, /faultClass/],
  [{ customChecks: [{ ...check, failExitCodes: [1, 256] }] }, /failExitCodes.1 is 256; allowed/],
  [{ nodeOverrides: [{ settings: {} }] }, /nodeNames/],
  [{ ...offered(), onDemand: [{ model: 'a' }, { model: 'a' }] }, /onDemand.1.model is "a"/],
  [offered({ maxPerNode: 129 }), /onDemand.0.maxPerNode is 129; allowed/],
  [offered({ attributes: { 'product-name': 'a' } }), /product-name/],
  [offered({ attributes: { driverVersion: { version: '580' } } }), /driverVersion/],
  [offered({ capacity: { memory: '141 GB' } }), /capacity.memory/],
  [offered({ minPerNode: 1 }), /minPerNode/],
  [override({ budgetGpus: 1 }), /budgetGpus/],
  [override({ checkInterval: '1ms' }), /0.settings.checkInterval is "1ms"; allowed: .* from 50ms/],
])('%j is refused by both, and Helm says where', async (settings, place) => {
  expect(programRefuses(settings)).toBe(true);
  expect(await helmRefusal({ settings })).toMatch(place);
});

test.each([
  { fabricEndpoint: 'fabric.example' },
  { fabricProvider: 'FTI_CDI', fabricEndpoint: 'fabric.example' },
  { fabricProvider: 'FTI_CDI', fabricEndpoint: 'fabric.example', fabricTenant: 'a' },
  {
    fabricProvider: 'FTI_CDI',
    fabricEndpoint: 'fabric.example',
    fabricTenant: 'a',
    fabricApi: 'CM',
  },
  { fabricProvider: 'NEC', necHost: 'fabric.example', necLayoutPort: 1 },
  { fabricProvider: 'NEC', necHost: 'fabric.example', necLayoutPort: 1, necConfigurationPort: 2 },
  { fabricProvider: 'REDFISH' },
  { fabricProvider: 'SUNFISH' },
  { onDemand: [{ model: 'H200' }] },
  { onDemand: [] },
])('Helm and the controller agree on whether %j lacks something', async (settings) => {
  const lacksSomething = programRefuses(settings, CONTROLLER_SETTINGS, fabricSetUp);
  expect(await helmRefusal({ settings })).toEqual(
    lacksSomething ? expect.stringContaining('is required') : undefined,
  );
});
