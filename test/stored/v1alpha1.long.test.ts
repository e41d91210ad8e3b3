// The files beside this test are made up, in the shapes that a release stored. Never edit them: add others.
import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { readState } from '../../adapters/host/state-file.ts';
import { CUSTOM_KINDS } from '../../lab/lab.ts';
import { customResourceDefinitions } from '../../model/resources/crds.ts';
import { AGENT_SETTINGS, CONTROLLER_SETTINGS } from '../../model/settings/definitions.ts';
import { readSettings } from '../../cli/settings.ts';
import { TestCluster } from '../support/cluster.ts';
import { objectsIn, render } from '../support/helm.ts';

const FOLDER = 'test/stored/v1alpha1';
const stored = readdirSync(FOLDER)
  .filter((file) => file.startsWith('resources'))
  .flatMap((file) => objectsIn(readFileSync(`${FOLDER}/${file}`, 'utf8')));
const cluster = new TestCluster();

test('there is a stored object of every kind', () => {
  expect(new Set(stored.map(({ kind }) => kind))).toEqual(
    new Set(customResourceDefinitions().map(({ spec }) => spec.names.kind)),
  );
});

test.each(stored)(
  "a stored $kind passes whole through today's CRD and reader",
  async ({ status, ...object }) => {
    const { client } = cluster.lab;
    const kind = CUSTOM_KINDS.find(({ kind }) => kind === object.kind);
    const metadata = { ...object.metadata, name: cluster.uniqueName(object.metadata.name) };
    const created = await client.create(kind, { ...object, metadata });
    if (status) await client.replaceStatus(kind, created, status);
    const read = await client.get(kind, metadata);
    expect({ spec: read.spec, status: read.status }).toMatchObject({ spec: object.spec, status });
  },
);

test('a stored settings file opens in both roles', async () => {
  const flags = { config: `${FOLDER}/settings.yaml` };
  expect(await readSettings(AGENT_SETTINGS, flags)).toMatchObject({
    mode: 'observe',
    checkInterval: 15_000,
    expectedGpus: 8,
    nodeOverrides: [{ nodeNames: ['small'], settings: { expectedGpus: 4 } }],
  });
  expect(await readSettings(CONTROLLER_SETTINGS, flags)).toMatchObject({
    budgetGpus: 4,
    fabricProvider: 'FTI_CDI',
    policy: { xids: { 109: 'Observe' } },
  });
});

test("a standalone agent's stored state opens whole", async () => {
  const path = `${FOLDER}/agent-state.json`;
  expect(await readState(path)).toMatchObject(JSON.parse(readFileSync(path, 'utf8')));
});

test('stored chart values still render', async () => {
  const objects = await render(`--values=${FOLDER}/values.yaml`);
  expect(objects.find(({ kind }) => kind === 'Deployment').spec.replicas).toBe(2);
});
