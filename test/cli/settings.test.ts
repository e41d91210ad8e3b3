import { expect, test } from 'vitest';
import { readSettings } from '../../cli/settings.ts';
import { AGENT_SETTINGS, CONTROLLER_SETTINGS } from '../../model/settings/definitions.ts';
import { settingsOn } from '../../model/settings/node-overrides.ts';
import { resolveSettings } from '../../model/settings/resolve.ts';
import { gpuwarden, scratchFile } from '../support/cli.ts';

test('a flag wins over a variable, which wins over the file, which wins over the default', () => {
  const settings = resolveSettings(CONTROLLER_SETTINGS, {
    flags: { budgetGpus: '1' },
    variables: {
      GPUWARDEN_BUDGET_GPUS: '2',
      GPUWARDEN_BUDGET_PERCENT: '2',
      GPUWARDEN_EVICTION_NODES: '',
    },
    file: { path: 'f', values: { budgetGpus: 3, budgetPercent: 3, evictionNodes: 3 } },
  });
  expect(settings).toMatchObject({
    budgetGpus: 1,
    budgetPercent: 2,
    evictionNodes: 3,
    repeatFaults: 3,
  });
});

test('the defaults are the documented ones', () => {
  expect(resolveSettings(CONTROLLER_SETTINGS, {})).toMatchObject({
    mode: 'enforce',
    leaderElect: false,
    metricsBindAddress: { host: undefined, port: 8080 },
    healthProbeBindAddress: { port: 8081 },
    budgetGpus: 8,
    budgetPercent: 10,
    evictionNodes: 5,
    evictionWindow: 600_000,
    repeatWindow: 7 * 86_400_000,
    schedulerSettle: 5000,
    schedulerSettlePerRule: 3,
    fabricCallTimeout: 180_000,
  });
});

test("CoHDI's variables work, and ours win over them", () => {
  const variables = {
    FTI_CDI_ENDPOINT: '127.0.0.1:443/',
    FTI_CDI_TENANT_ID: 'theirs',
    GPUWARDEN_FABRIC_TENANT: 'ours',
  };
  expect(resolveSettings(CONTROLLER_SETTINGS, { variables })).toMatchObject({
    fabricEndpoint: 'https://127.0.0.1',
    fabricTenant: 'ours',
  });
});

test.each([
  ['pool=prod', { pool: 'prod' }, true],
  ['pool=prod,!canary', { pool: 'prod', canary: '' }, false],
  ['pool!=prod', {}, true],
  ['none', {}, false],
])('the selector %s on %j gives %s', (evicting, labels, expected) => {
  expect(resolveSettings(CONTROLLER_SETTINGS, { flags: { evicting } }).evicting(labels)).toBe(
    expected,
  );
});

const YAML =
  '# shared by both roles\nmode: observe\ncheckInterval: 5s\nresetting: false\npolicy:\n  xids:\n    109: Observe\n';
test.each([
  ['plain', YAML],
  ['CRLF and a byte-order mark', `\ufeff${YAML.replaceAll('\n', '\r\n')}`],
  ['pasted', YAML.replaceAll(' ', '\u00a0').replaceAll('\n', '\r')],
  ['UTF-16', Buffer.from(`\ufeff${YAML}`, 'utf16le')],
])('a settings file in %s form opens', async (_, content) => {
  const settings = await readSettings(CONTROLLER_SETTINGS, { config: scratchFile(content) });
  expect(settings).toMatchObject({
    mode: 'observe',
    policy: { xids: { 109: 'Observe' }, reasons: {} },
  });
  expect(settings.resetting({})).toBe(false);
});

test.each([
  [
    ['controller', '--mode', 'enforcing'],
    {},
    /mode \(--mode\) is "enforcing"; allowed: enforce, observe/,
  ],
  [
    ['controller'],
    { GPUWARDEN_BUDGET_PERCENT: '150' },
    /budgetPercent \(GPUWARDEN_BUDGET_PERCENT\) is "150"; allowed: .* 0 to 100/,
  ],
  [
    ['controller'],
    { CDI_PROVIDER_TYPE: 'LIQID' },
    /fabricProvider \(CDI_PROVIDER_TYPE\) is "LIQID"; allowed: FTI_CDI, NEC, REDFISH, SUNFISH/,
  ],
  [['controller'], { CDI_PROVIDER_TYPE: 'NEC' }, /necHost is required.*NEC_CDIM_IP/],
  [['controller'], { NEC_CDIM_IP: '127.0.0.1:8080' }, /necHost .* allowed: .* without a port/],
  [['controller'], { CDI_PROVIDER_TYPE: 'REDFISH' }, /fabricEndpoint is required/],
  [
    ['controller', '--fabric-endpoint=127.0.0.1', '--fabric-tenant=t'],
    { CDI_PROVIDER_TYPE: 'FTI_CDI', FTI_CDI_API_TYPE: 'CM' },
    /fabricCluster is required.*FTI_CDI_CLUSTER_ID/,
  ],
  [['agent', '--pausable-units=dcgm,--now'], {}, /pausableUnits .* allowed: none, or names/],
  [
    ['controller'],
    { CDI_PROVIDER_TYPE: 'FTI_CDI' },
    /fabricEndpoint is required.*FTI_CDI_ENDPOINT/,
  ],
  [
    ['controller', '--fabric-endpoint', 'http://127.0.0.1'],
    {},
    /fabricEndpoint .* allowed: HOST\[:PORT\]/,
  ],
  [
    ['controller', '--policy', '{reasons: {ProbeHung: ForceEvict}}'],
    {},
    /policy.reasons.ProbeHung .* allowed keys: ApplicationXid/,
  ],
  [
    ['controller', '--policy', '{xids: {48: Evict}}'],
    {},
    /policy.xids.48 \(--policy\) is "Evict"; allowed: Observe, Taint, Drain, ForceEvict/,
  ],
  [
    ['controller', '--metrics-bind-address', '8080'],
    {},
    /metricsBindAddress .* is "8080"; allowed: HOST:PORT/,
  ],
  [['controller', '--leader-elct'], {}, /unknown option '--leader-elct'[^]*--leader-elect/],
  [['controller'], {}, /no cluster found.*set KUBECONFIG/],
  [['agent'], {}, /node is required.*--node, GPUWARDEN_NODE/],
  [
    ['agent', '--node', 'a', '--check-interval', '10'],
    {},
    /checkInterval .* is "10"; allowed: a duration with its unit/,
  ],
  [
    ['check', '--host-root', '/no/such/root'],
    {},
    /hostRoot is "\/no\/such\/root"; allowed: a folder/,
  ],
  [['check', '-o', 'yaml'], {}, /'yaml' is invalid. Allowed choices are text, json/],
  [['check', '--config', '/no/such.yaml'], {}, /cannot read \/no\/such.yaml: no such file/],
])('%j with %j stops at start and says why', async (args, env, message) => {
  const { exitCode, stderr } = await gpuwarden(args, { env });
  expect(stderr).toMatch(message);
  expect(exitCode).toBe(2);
});

test.each([
  [
    'mdoe: observe\n',
    /mdoe \(in .*\) is "observe", but there is no such setting; allowed keys: .*mode/,
  ],
  ['mode: observe\nmode: enforce\n', /not valid YAML: .*unique at line 2/],
  [Buffer.from('mode: observe\n', 'utf16le'), /has zero bytes in it; save it as UTF-8/],
  ['- mode\n', /must be a map of settings/],
  ['mode:\n', /mode \(in .*\) is null; allowed: enforce, observe/],
])('the settings file %j is refused', async (content, message) => {
  const { exitCode, stderr } = await gpuwarden(['controller', '--config', scratchFile(content)]);
  expect(stderr).toMatch(message);
  expect(exitCode).toBe(2);
});

test.each([
  [
    'customChecks: [{name: a, command: "test -e /a", faultClass: hardware}]',
    /customChecks.0.command .* is "test -e \/a"; allowed: a list of a program/,
  ],
  [
    'customChecks: [{name: a, command: [a]}]',
    /customChecks.0.faultClass .* is missing; allowed: hardware, workload/,
  ],
  [
    'customChecks: [{name: a, command: [a], faultClass: hardware, timeuot: 5s}]',
    /there is no key timeuot; allowed: .*timeout/,
  ],
  [
    'customChecks: [{name: a, command: [a], faultClass: hardware, timeout: 5}]',
    /customChecks.0.timeout .* is 5; allowed: a duration/,
  ],
  [
    'customChecks: [&a {name: a, command: [a], faultClass: hardware}, *a]',
    /customChecks.1.name .* no other check has/,
  ],
  [
    'nodeOverrides: [{settings: {expectedGpus: 8}}]',
    /nodeOverrides.0 .* with nodeNames or nodeSelector/,
  ],
  [
    'nodeOverrides: [{nodeNames: a, settings: {budgetGpus: 2}}]',
    /there is no key budgetGpus; allowed: .*expectedGpus/,
  ],
  [
    'nodeOverrides: [{nodeSelector: "a in (b", settings: {}}]',
    /nodeSelector .* allowed: all, none, or a label selector/,
  ],
  [
    'nodeOverrides: [{nodeNames: A_1, settings: {}}]',
    /nodeNames.0 .* is "A_1"; allowed: a Kubernetes name/,
  ],
  [
    'customChecks: [{name: a, command: [a, 570.10], faultClass: hardware}]',
    /customChecks.0.command.1 .* put a number in quotes/,
  ],
  ['nodeOverrides: [{nodeSelector: {cuda: 12.10}, settings: {}}]', /nodeSelector .* allowed: all/],
])('%s is refused, with its place and what is allowed', async (content, message) => {
  await expect(readSettings(AGENT_SETTINGS, { config: scratchFile(content) })).rejects.toThrow(
    message,
  );
});

test('an override by name wins over one by label, a later one over an earlier, and both over a flag', async () => {
  const config = scratchFile(`nodeOverrides:
  - { nodeNames: [a], settings: { expectedGpus: 1 } }
  - { nodeSelector: pool, settings: { expectedGpus: 2, lossGrace: 1m } }
  - { nodeSelector: { pool: train }, settings: { expectedGpus: 3 } }
`);
  const settings = await readSettings(AGENT_SETTINGS, { config, expectedGpus: '8' });
  const on = (name, labels) => settingsOn({ name, labels }, settings);
  expect([
    on('a', { pool: 'train' }),
    on('b', { pool: 'train' }),
    on('b', { pool: 'x' }),
    on('b', {}),
  ]).toMatchObject([
    { expectedGpus: 1, lossGrace: 60_000 },
    { expectedGpus: 3, lossGrace: 60_000 },
    { expectedGpus: 2 },
    { expectedGpus: 8, lossGrace: 5000 },
  ]);
});
