import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { customResourceDefinitions } from '../../model/resources/crds.ts';
import { CONTROLLER_SETTINGS } from '../../model/settings/definitions.ts';
import { resolveSettings } from '../../model/settings/resolve.ts';
import { fabricSetUp as checkFabricSettings } from '../../cli/fabric.ts';
import { gpuwarden, scratchFile, scratchFolder } from '../support/cli.ts';
import { commandsFor } from '../support/cluster-commands.ts';
import { TestCluster } from '../support/cluster.ts';
import { fabricSetUp, wanting } from '../support/fabric.ts';
import { CHART, helm, objectsIn, render, TAKE_OVER } from '../support/helm.ts';
import { attachByHand, leaveRequest, leaveResource } from '../support/upstream.ts';

const CRDS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
const find = (objects, kind, name) =>
  objects.find((object) => object.kind === kind && object.metadata.name === name);

describe('rendered', () => {
  test('its permissions and policies are those of the lab and of `gpuwarden rbac`', async () => {
    const objects = await render('--set-string=agents.namespace=123,fabric.secret=no');
    const flags = ['--admission-policies', '--agent-namespace=123', '--fabric-secret=no'];
    const printed = objectsIn((await gpuwarden(['rbac', ...flags])).stdout);
    const granting = objects.filter(({ kind }) => /Role|Account|Admission/.test(kind));
    expect(granting).toEqual(expect.arrayContaining(printed));
    expect(granting).toHaveLength(printed.length);
    expect(JSON.stringify(objects)).not.toMatch(/__[A-Z_]+__/);
  });

  test('as Argo CD renders it, nothing is a hook and every CRD is kept', async () => {
    const objects = await render('--include-crds');
    expect(JSON.stringify(objects)).not.toContain('helm.sh/hook');
    expect(find(objects, 'AgentPool', 'default')).toBeDefined();
    const kept = objects.filter(
      ({ metadata }) =>
        metadata.annotations?.['argocd.argoproj.io/sync-options'] === 'Delete=false,Prune=false',
    );
    expect(kept.map(({ metadata }) => metadata.name).sort()).toEqual(
      customResourceDefinitions()
        .map(({ metadata }) => metadata.name)
        .sort(),
    );
  });

  test.each(readdirSync(`${CHART}/examples`))(
    '%s gives settings that the controller takes',
    async (file) => {
      const objects = await render(`--values=${CHART}/examples/${file}`);
      const values = parse(
        find(objects, 'ConfigMap', 'gpuwarden-controller').data['settings.yaml'],
      );
      const settings = resolveSettings(CONTROLLER_SETTINGS, { file: { path: file, values } });
      const fabric = checkFabricSettings({ ...settings, fabricCaFile: undefined });
      const pool = find(objects, 'AgentPool', 'default').spec.settings;
      const expected =
        file === 'observe-only.yaml' ? [false, { mode: 'observe' }] : [true, { mode: 'enforce' }];
      expect([fabric !== undefined, pool]).toEqual(expected);
    },
  );

  test("monitoring has the alerts and dashboards as they are, and keeps a workload's labels", async () => {
    const url = 'https://gpus.example.com';
    const objects = await render(
      `--values=${CHART}/examples/observe-only.yaml`,
      `--set=monitoring.statusUrl=${url}/`,
    );
    const rules = find(objects, 'PrometheusRule', 'gpuwarden');
    expect(rules.spec).toEqual(parse((await gpuwarden(['alerts', `--status-url=${url}`])).stdout));
    expect(rules.metadata.labels).toEqual({ release: 'kube-prometheus-stack' });
    const { data } = find(objects, 'ConfigMap', 'gpuwarden-dashboard-node');
    expect(JSON.parse(data['gpuwarden-node.json'])).toEqual(
      JSON.parse(readFileSync('dashboards/grafana/node.json', 'utf8')),
    );
    const [readings] = find(objects, 'PodMonitor', 'gpuwarden-agent').spec.podMetricsEndpoints;
    expect(readings.honorLabels).toBe(true);
    expect(readings.relabelings.map(({ targetLabel, regex }) => targetLabel ?? regex)).toEqual([
      'job',
      'node',
      'pod|namespace|container',
    ]);
  });

  test.each([
    ['mode=obsreve', 'mode'],
    ['settings.budgetGpu=3', 'budgetGpu'],
    ['settings.hostRoot=/x', 'hostRoot'],
    ['agents.pool.nodeSelecter.a=b', 'nodeSelecter'],
    ['agents.pool.nodeSelector.matchLabel.a=b', 'matchLabel'],
    ['agents.pool.settings.hostRoot=/x', 'hostRoot'],
    ['controler.replicas=1', 'controler'],
  ])('%s is refused by name', async (value, name) => {
    await expect(render(`--set=${value}`)).rejects.toMatchObject({
      stderr: expect.stringContaining(name),
    });
  });
});

describe('installed', () => {
  const cluster = new TestCluster({ isBare: true });
  const run = (...args) => helm(args, cluster.lab);
  const crdNames = async () =>
    (await cluster.call('GET', CRDS)).items.map(({ metadata }) => metadata.name);
  const forgetCrds = () =>
    onTestFinished(() => cluster.kubectl(['delete', 'crds', '--all']).then(() => undefined));

  test('a first install has its pool, and an uninstall leaves the CRDs and nothing else', async () => {
    forgetCrds();
    await cluster.kubectl([
      'label',
      'namespace',
      'gpuwarden',
      'pod-security.kubernetes.io/warn=restricted',
    ]);
    const { stderr } = await run('install', 'gpuwarden', CHART);
    expect(stderr).not.toContain('PodSecurity');
    expect((await cluster.get('pools', 'default')).spec.settings).toEqual({ mode: 'enforce' });
    await run('uninstall', 'gpuwarden');
    expect(await cluster.list('pools')).toEqual([]);
    expect(await crdNames()).toHaveLength(customResourceDefinitions().length);
    const { stdout } = await cluster.kubectl([
      'get',
      '-A',
      '-o',
      'name',
      'clusterroles,roles,serviceaccounts,deployments,priorityclasses,validatingadmissionpolicies',
    ]);
    expect(stdout).not.toContain('gpuwarden');

    await run('install', 'gpuwarden', CHART);
    expect(await cluster.list('pools')).toHaveLength(1);
    await run('uninstall', 'gpuwarden');
  });

  test('an upgrade renews the CRDs, and changes the same pool in place', async () => {
    forgetCrds();
    const older = scratchFolder();
    cpSync(CHART, older, { recursive: true });
    const crds = join(older, 'generated/crds.yaml');
    writeFileSync(crds, readFileSync(crds, 'utf8').replace('name: Driver taint', 'name: Outdated'));
    const poolCrd = join(older, 'crds/agentpools.yaml');
    writeFileSync(poolCrd, readFileSync(poolCrd, 'utf8').replace('hostPath:', 'outdated:'));
    await run('install', 'gpuwarden', older);
    const { uid } = (await cluster.get('pools', 'default')).metadata;
    const gpuCrd = async () =>
      JSON.stringify((await cluster.call('GET', `${CRDS}/gpus.gpuwarden.dev`)).spec);
    expect(await gpuCrd()).toContain('Outdated');

    await run(
      'upgrade',
      'gpuwarden',
      CHART,
      '--set=mode=observe,settings.expectedGpus=8,settings.budgetGpus=2',
    );
    expect(await gpuCrd()).not.toContain('Outdated');
    const explained = () =>
      cluster.kubectl(['explain', 'agentpools.spec']).then(({ stdout }) => stdout, String);
    await expect.poll(explained).toContain('outdated');
    await cluster.startController();
    expect(
      JSON.stringify((await cluster.call('GET', `${CRDS}/agentpools.gpuwarden.dev`)).spec),
    ).toContain('hostPath');
    const { metadata, spec } = await cluster.get('pools', 'default');
    expect([metadata.uid, spec.settings]).toEqual([uid, { mode: 'observe', expectedGpus: 8 }]);
    await run('uninstall', 'gpuwarden');
    expect(await cluster.list('pools')).toEqual([]);
  });

  test("the guide's move from CoHDI's chart keeps every request and GPU, and so does an uninstall", async () => {
    // A made-up chart that owns the two CRDs as ordinary templates, as CoHDI's does.
    const theirs = scratchFolder();
    const theirCrds = customResourceDefinitions().filter(
      ({ spec }) => spec.group !== 'gpuwarden.dev',
    );
    for (const { spec } of theirCrds)
      delete spec.versions[0].schema.openAPIV3Schema.properties.status.properties.conditions;
    writeFileSync(join(theirs, 'Chart.yaml'), 'apiVersion: v2\nname: cohdi\nversion: 0.1.1\n');
    cpSync(
      scratchFile(theirCrds.map((crd) => JSON.stringify(crd)).join('\n---\n')),
      join(theirs, 'templates/crds.yaml'),
    );
    await run('install', 'cohdi', theirs);
    await cluster.kubectl(['wait', 'crds', '--all', '--for=condition=Established']);
    const request = 'from-cohdi';
    await leaveRequest(cluster, request, wanting(1, { target_node: cluster.nextNodeName }), {
      state: 'Running',
    });

    await run('install', 'gpuwarden', CHART, ...TAKE_OVER);
    const requestCrd = await cluster.call('GET', `${CRDS}/${theirCrds[0].metadata.name}`);
    expect(JSON.stringify(requestCrd.spec)).toContain('lastTransitionTime');
    const { fabric, node, controller, attached, changes, expectSettled } = await fabricSetUp(
      cluster,
      { isStarted: false },
    );
    const status = { state: 'Online', ...attachByHand(fabric, node) };
    await leaveResource(cluster, node, { request, status });
    await node.plugin.start();
    const guide = readFileSync('docs/guides/from-cohdi.md', 'utf8');
    expect(guide).toContain(
      'kubectl -n "$COHDI_NAMESPACE" delete secrets -l owner=helm,name="$COHDI_RELEASE"',
    );
    await cluster.kubectl(['-n', 'gpuwarden', 'delete', 'secrets', '-l', 'owner=helm,name=cohdi']);
    await expect(run('uninstall', 'cohdi')).rejects.toThrow('not found');
    await controller.start();
    await expectSettled(1);

    await controller.stop();
    await run('uninstall', 'gpuwarden');
    const { stdout } = await commandsFor(cluster).attempt('cleanup');
    expect(stdout).toContain(`Removed the finalizer of the ComposabilityRequest ${request}`);
    const kept = [...(await cluster.list('requests')), ...(await cluster.list('resources'))];
    expect(kept.map(({ metadata }) => [metadata.finalizers, metadata.deletionTimestamp])).toEqual(
      Array(2).fill([undefined, undefined]),
    );
    expect([attached(), changes()]).toEqual([[status.device_id], []]);
  });
});
