import { readFileSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { readState, writeState } from '../../adapters/host/state-file.ts';
import { readSettings } from '../../cli/settings.ts';
import { UsageError } from '../../model/errors.ts';
import { parseNodeSelector } from '../../model/node-selector.ts';
import { ALL_SETTINGS } from '../../model/settings/definitions.ts';
import { readYaml } from '../../model/settings/read-yaml.ts';
import { resolveSettings } from '../../model/settings/resolve.ts';
import * as types from '../../model/settings/value-types.ts';
import { DAY, HOUR, MINUTE, parseDuration, SECOND } from '../../model/time.ts';
import { scratchFile } from '../support/cli.ts';
import { anyText, damaged, misshapen, word } from './arbitraries.ts';
import { expectQuick, forAll, staysQuick, stretch } from './for-all.ts';

const read = (type, given) => type.schema.safeParse(given).data;
const orRefusal = (reading) =>
  reading.catch((error) => {
    expect(error).toBeInstanceOf(UsageError);
  });

const SETTINGS = {
  mode: 'observe',
  pausableUnits: ['dcgm'],
  policy: { xids: { 31: 'Drain' } },
  nodeOverrides: [{ nodeSelector: { pool: 'a' }, settings: { expectedGpus: 8 } }],
  customChecks: [{ name: 'disk', command: ['true'], faultClass: 'hardware', interval: '5m' }],
};

test('a duration is the sum of its parts, and nothing with anything else in it', () => {
  const units = { ms: 1, s: SECOND, m: MINUTE, h: HOUR, d: DAY };
  const parts = fc.array(fc.tuple(fc.nat(999), fc.constantFrom(...Object.keys(units))), {
    minLength: 1,
  });
  return forAll(parts, fc.constantFrom(...'-x ,'), fc.nat(), (given, stray, position) => {
    const text = given.flat().join('');
    const total = given.reduce((sum, [amount, unit]) => sum + amount * units[unit], 0);
    expect(parseDuration(text)).toBe(total);
    const place = position % (text.length + 1);
    expect(parseDuration(text.slice(0, place) + stray + text.slice(place))).toBeUndefined();
  });
});

test('a whole number is taken exactly within its range, as text or as a number', () =>
  forAll(fc.oneof(fc.integer({ min: -5, max: 120 }), fc.double()), (value) => {
    const expected = Number.isInteger(value) && value >= 1 && value <= 100 ? value : undefined;
    const type = types.wholeNumber(1, 100);
    expect([read(type, value), read(type, ` ${value} `)]).toEqual([expected, expected]);
  }));

test('addresses, endpoints and hosts are read back', () => {
  const host = fc.oneof(
    fc.ipV4(),
    word.map((name) => `${name}.example`),
  );
  return forAll(host, fc.integer({ min: 1024, max: 70_000 }), (name, port) => {
    const ifValid = (value) => (port <= 65_535 ? value : undefined);
    const address = `${name}:${port}`;
    expect(read(types.bindAddress, address)).toEqual(ifValid({ host: name, port }));
    expect(read(types.endpoint('https'), address)).toBe(ifValid(`https://${address}`));
    expect([read(types.hostName, name), read(types.hostName, address)]).toEqual([name, undefined]);
  });
});

test('a list of names is the same with commas as in YAML', () =>
  forAll(fc.array(word, { minLength: 2 }), (names) => {
    const units = names.map((name) => `${name}.service`);
    expect(read(types.unitNames, names)).toEqual(units);
    expect(read(types.unitNames, names.join(', '))).toEqual(units);
  }));

test('a node selector matches exactly the nodes that meet all its terms', () => {
  const key = fc.constantFrom('pool', 'example.com/gpu', 'constructor');
  const value = fc.constantFrom('a', 'b', '');
  const term = fc
    .tuple(key, value)
    .chain(([name, wanted]) =>
      fc.constantFrom(
        [`${name}=${wanted}`, (labels) => labels.get(name) === wanted],
        [`${name} == ${wanted}`, (labels) => labels.get(name) === wanted],
        [`${name}!=${wanted}`, (labels) => labels.get(name) !== wanted],
        [`${name} in (c, ${wanted})`, (labels) => labels.get(name) === wanted],
        [`${name} notin(${wanted},c)`, (labels) => labels.get(name) !== wanted],
        [name, (labels) => labels.has(name)],
        [`!${name}`, (labels) => !labels.has(name)],
      ),
    );
  const terms = fc.array(term, { minLength: 1, maxLength: 3 });
  return forAll(terms, fc.array(fc.tuple(key, value)), (given, labels) => {
    const selects = parseNodeSelector(given.map(([text]) => text).join(', '));
    const expected = given.every(([, isMet]) => isMet(new Map(labels)));
    expect(selects(Object.fromEntries(labels))).toBe(expected);
  });
});

test('YAML within the limits is read back', () =>
  forAll(fc.dictionary(word, fc.array(fc.oneof(fc.string(), fc.integer()))), (values) =>
    expect(readYaml(stringify(values))).toEqual(values),
  ));

test('any value for any setting is taken, or refused by its name', () => {
  const odd = fc.constantFrom([{ toString: 1 }], [{ nodeSelector: { pool: { toString: 1 } } }]);
  return forAll(fc.oneof(anyText, fc.jsonValue(), odd), (value) => {
    for (const [key, setting] of Object.entries(ALL_SETTINGS)) {
      try {
        resolveSettings({ [key]: setting }, { file: { path: 'file', values: { [key]: value } } });
      } catch (error) {
        if (!(error instanceof UsageError && error.message.startsWith(key))) throw error;
      }
    }
  });
});

test('a damaged or misshapen settings file is taken or refused, and never crashes', async () => {
  const config = scratchFile(stringify(SETTINGS));
  expect(await readSettings(ALL_SETTINGS, { config })).toMatchObject({ mode: 'observe' });
  const texts = [stringify(SETTINGS), 'policy: &a\n  xids: *a\n', JSON.stringify(SETTINGS)];
  await forAll(fc.oneof(damaged(texts), misshapen(SETTINGS).map(stringify)), (text) => {
    writeFileSync(config, text);
    return orRefusal(readSettings(ALL_SETTINGS, { config }));
  });
});

test('long values take no long time', async () => {
  const { bindAddress, hostName, hostLabel, nodeSelector, unitNames, objectName } = types;
  const all = [bindAddress, hostName, hostLabel, nodeSelector, unitNames, objectName];
  const readAsAll = (text) =>
    [...all, types.duration(), types.endpoint('https')].map((type) => read(type, text));
  await staysQuick(
    ['1h30.5m', '[fe80::1]:8080', 'pool = a,!b', 'a in (b, c ),d', 'https://a.example:443'],
    readAsAll,
  );
  await expectQuick(readAsAll, stretch('1'));
});

const STATE = {
  version: 1,
  report: {
    bootId: 'boot',
    bootSeenAt: '2026-02-23T16:24:18.000Z',
    gpus: [{ pciAddress: '0000:3b:00.0', presence: 'OnBus', findings: [] }],
    findings: [],
    orderResults: [],
  },
  gpus: [],
};

test('the state that was written is read back', () => {
  const path = scratchFile('');
  return forAll(anyText, async (text) => {
    const state = { ...STATE, drainedInBoot: text };
    await writeState(path, state);
    expect(await readState(path)).toEqual(state);
  });
});

test('a damaged state file is read or refused, and left as it is', () => {
  const path = scratchFile('');
  const texts = fc.oneof(damaged([JSON.stringify(STATE)]), misshapen(STATE).map(JSON.stringify));
  return forAll(texts, async (text) => {
    writeFileSync(path, text);
    const state = await orRefusal(readState(path));
    if (state) expect(state).toMatchObject({ version: 1, gpus: expect.any(Array) });
    expect(readFileSync(path)).toEqual(Buffer.from(text));
  });
});
