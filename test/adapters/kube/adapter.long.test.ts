import { readFileSync, writeFileSync } from 'node:fs';
import { pino } from 'pino';
import { describe, expect, onTestFinished, test } from 'vitest';
import * as z from 'zod';
import { KubeClient } from '../../../adapters/kube/client.ts';
import { ClusterAccess } from '../../../adapters/kube/cluster-access.ts';
import { Informer } from '../../../adapters/kube/informer.ts';
import { Transport } from '../../../adapters/kube/transport.ts';
import { metadataSchema } from '../../../model/resources/metadata.ts';
import { startProxy } from '../../support/api-proxy.ts';
import { scratchFile } from '../../support/cli.ts';
import { TestCluster } from '../../support/cluster.ts';

const cluster = new TestCluster();
const schema = z.object({
  metadata: metadataSchema,
  data: z.object({ value: z.string().max(5) }).optional(),
});
const CONFIG_MAPS = {
  kind: 'ConfigMap',
  group: '',
  versions: ['v1'],
  plural: 'configmaps',
  schema,
};

async function setUp({ guard = undefined, watchSeconds = 30 } = {}) {
  const { lab } = cluster;
  const namespace = cluster.uniqueName('space');
  await lab.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  const proxy = await startProxy(lab);
  const kubeconfig = scratchFile(
    readFileSync(lab.cluster.kubeconfig, 'utf8').replace(lab.cluster.server, proxy.url),
  );
  const client = new KubeClient(new Transport(new ClusterAccess(kubeconfig), guard));
  const informer = new Informer(client, CONFIG_MAPS, pino({ level: 'silent' }), {
    namespace,
    watchSeconds,
  });
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  return {
    proxy,
    client,
    informer,
    namespace,
    kubeconfig,
    put: (name, value = 'a') =>
      lab.apply({
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name, namespace },
        data: { value },
      }),
    remove: (name) => cluster.call('DELETE', `/api/v1/namespaces/${namespace}/configmaps/${name}`),
    names: () =>
      informer
        .all()
        .map(({ metadata }) => metadata.name)
        .sort(),
    run: async () => {
      void informer.run(stopping.signal);
      await expect.poll(() => informer.isFresh).toBe(true);
    },
  };
}

const isWatch = ({ url }) => url.includes('watch=true');
const status = (response, code, headers = {}) =>
  Boolean(response.writeHead(code, headers).end('{}'));

describe('an informer', () => {
  test('pages through a long list, starts over on 410, and is not fresh before the end', async () => {
    const { proxy, informer, put, run } = await setUp();
    await Promise.all(
      Array.from({ length: 10 }, async (_, lane) => {
        for (let item = 0; item < 52; item++) await put(`map-${lane}-${item}`);
      }),
    );
    const seenAtLaterPage = [];
    proxy.intercept = (request, response) => {
      if (!request.url.includes('continue=')) return false;
      seenAtLaterPage.push([informer.isFresh, informer.size]);
      return seenAtLaterPage.length === 1 && status(response, 410);
    };
    await run();
    expect(seenAtLaterPage).toEqual([
      [false, 0],
      [false, 0],
    ]);
    expect(informer.size).toBe(520);
  });

  test('gives up on a mute watch, and catches up', async () => {
    const { proxy, informer, put, names, run } = await setUp({ watchSeconds: 2 });
    await run();
    proxy.intercept = isWatch;
    proxy.muteWatches();
    await put('missed');
    await expect.poll(() => informer.isFresh).toBe(false);
    proxy.intercept = () => false;
    await expect.poll(names).toEqual(['missed']);
  });

  test('catches up even if every new watch is accepted and then stays mute', async () => {
    const { proxy, put, names, run } = await setUp({ watchSeconds: 1 });
    proxy.onWatching = () => proxy.muteWatches();
    await run();
    await put('missed');
    await expect.poll(names).toEqual(['missed']);
  });

  test('resumes after the routine end of a watch, without listing again', async () => {
    const { proxy, put, names, run } = await setUp({ watchSeconds: 1 });
    await run();
    await expect.poll(() => proxy.requests.filter(isWatch).length).toBeGreaterThanOrEqual(3);
    await put('later');
    await expect.poll(names).toEqual(['later']);
    expect(proxy.requests.filter((request) => !isWatch(request))).toHaveLength(1);
    expect(proxy.requests.filter(isWatch)[0].url).toMatch(
      /timeoutSeconds=1.*allowWatchBookmarks=true/,
    );
  });

  test.each([
    ['a status', (response) => status(response, 410)],
    [
      'an event',
      (response) => response.end('{"type":"ERROR","object":{"code":410,"message":"too old"}}\n'),
    ],
    ['a garbled line', (response) => response.end('{"type":\n')],
  ])('lists again after 410 as %s, and tells of deletions and successors', async (_, answer) => {
    const { proxy, informer, put, remove, names, run } = await setUp();
    await Promise.all([put('gone'), put('reborn'), put('same')]);
    await run();
    const changes = [];
    informer.onChange((current, previous) =>
      changes.push([
        previous.metadata.name,
        current && current.metadata.uid !== previous.metadata.uid,
      ]),
    );
    proxy.muteWatches();
    await Promise.all([remove('gone'), remove('reborn')]);
    await put('reborn');
    proxy.intercept = (request, response) => {
      proxy.intercept = () => false;
      return Boolean(answer(response));
    };
    proxy.cutWatches();
    await expect.poll(names).toEqual(['reborn', 'same']);
    expect(changes).toEqual([
      ['gone', undefined],
      ['reborn', true],
    ]);
  });

  test('backs off from a server that closes at once, and never stops trying', async () => {
    const { proxy, put, names, run } = await setUp();
    await run();
    const times = [];
    proxy.intercept = (request, response) =>
      times.push(performance.now()) <= 3 &&
      Boolean(times.length % 2 ? response.end() : status(response, 500));
    proxy.cutWatches();
    await put('after');
    await expect.poll(names).toEqual(['after']);
    expect(times[3] - times[0]).toBeGreaterThan(0.75 * (400 + 800 + 1600) - 50);
  });

  test('outlives a listener that throws', async () => {
    const { informer, put, names, run } = await setUp();
    await run();
    informer.onChange(() => expect.unreachable('a faulty listener'));
    await put('one');
    await put('two');
    await expect.poll(names).toEqual(['one', 'two']);
  });

  test('keeps the last good copy of an object that it cannot read', async () => {
    const { informer, namespace, put, names, run } = await setUp();
    await put('odd', 'good');
    await run();
    await put('odd', 'far too long');
    await put('marker');
    await expect.poll(names).toEqual(['marker', 'odd']);
    expect(informer.get(`${namespace}/odd`).data.value).toBe('good');
  });

  test('does not let a late reply to a write bring back a deleted object', async () => {
    const { informer, put, remove, names, run } = await setUp();
    await run();
    const reply = await put('brief');
    await remove('brief');
    await put('marker');
    await expect.poll(names).toEqual(['marker']);
    informer.remember(reply);
    expect(names()).toEqual(['marker']);
  });
});

describe('the client', () => {
  test('uses one connection for many calls', async () => {
    const { proxy, client, namespace } = await setUp();
    for (let call = 0; call < 20; call++) await client.list(CONFIG_MAPS, { namespace });
    expect(proxy.connections).toBe(1);
  });

  test('has a deadline for a mute server, and for a reply that stalls', async () => {
    const { proxy, client } = await setUp();
    const call = () => client.transport.json({ method: 'GET', path: '/version', deadlineMs: 300 });
    proxy.intercept = () => true;
    await expect(call()).rejects.toThrow('no complete answer within 0.3s');
    proxy.intercept = (_, response) => response.write('{') || true;
    await expect(call()).rejects.toThrow('no complete answer within 0.3s');
  });

  test('waits as long as a 429 asks', async () => {
    const { proxy, client, namespace } = await setUp();
    const times = [];
    proxy.intercept = (_, response) =>
      times.push(performance.now()) === 1 && status(response, 429, { 'retry-after': '2' });
    expect(await client.list(CONFIG_MAPS, { namespace })).toEqual([]);
    expect(times[1] - times[0]).toBeGreaterThan(1950);
  });

  test('reads a rotated token after a 401', async () => {
    const { kubeconfig, namespace } = await setUp();
    const valid = readFileSync(kubeconfig, 'utf8');
    writeFileSync(kubeconfig, valid.replace(cluster.lab.cluster.adminToken, 'expired'));
    const client = new KubeClient(new Transport(new ClusterAccess(kubeconfig)));
    await expect(client.list(CONFIG_MAPS, { namespace })).rejects.toMatchObject({ status: 401 });
    writeFileSync(kubeconfig, valid);
    expect(await client.list(CONFIG_MAPS, { namespace })).toEqual([]);
  });

  test("follows a kubeconfig's tokenFile as it rotates", async () => {
    const { kubeconfig, namespace } = await setUp();
    const { adminToken } = cluster.lab.cluster;
    const tokenFile = scratchFile('expired\n');
    writeFileSync(
      kubeconfig,
      readFileSync(kubeconfig, 'utf8').replace(/token: .*/, `tokenFile: ${tokenFile}`),
    );
    const client = new KubeClient(new Transport(new ClusterAccess(kubeconfig)));
    await expect(client.list(CONFIG_MAPS, { namespace })).rejects.toMatchObject({ status: 401 });
    writeFileSync(tokenFile, `${adminToken}\n`);
    expect(await client.list(CONFIG_MAPS, { namespace })).toEqual([]);
  });

  test('patches without dropping fields that it does not read, and not over a newer version', async () => {
    const { client, namespace, put } = await setUp();
    const path = `/api/v1/namespaces/${namespace}/configmaps/map`;
    await put('map');
    await cluster.call('PATCH', path, { data: { theirs: 'kept' } });
    const read = await client.get(CONFIG_MAPS, { name: 'map', namespace });
    await client.patch(CONFIG_MAPS, read, { metadata: { labels: { ours: 'yes' } } });
    expect(await cluster.call('GET', path)).toMatchObject({
      data: { theirs: 'kept' },
      metadata: { labels: { ours: 'yes' } },
    });
    await expect(
      client.patch(CONFIG_MAPS, read, { metadata: { labels: { ours: 'no' } } }),
    ).rejects.toMatchObject({ status: 409 });
  });

  test('refuses unknown fields, and never deletes a successor', async () => {
    const { client, namespace, put, remove } = await setUp();
    await expect(
      client.create(CONFIG_MAPS, { metadata: { name: 'map', namespace }, typo: 1 }),
    ).rejects.toThrow('unknown field');
    const first = await put('map');
    await remove('map');
    await put('map');
    await client.delete(CONFIG_MAPS, first.metadata);
    expect(await client.list(CONFIG_MAPS, { namespace })).toHaveLength(1);
  });

  test('sends no write if its guard changes its mind while the connection is made', async () => {
    let isLeader = true;
    const guard = () => {
      if (!isLeader) throw new Error('not the leader');
      isLeader = false;
    };
    const { proxy, client, namespace } = await setUp({ guard });
    await expect(
      client.create(CONFIG_MAPS, { metadata: { name: 'map', namespace } }),
    ).rejects.toThrow('not the leader');
    expect(await client.list(CONFIG_MAPS, { namespace })).toEqual([]);
    expect(proxy.requests.map(({ method }) => method)).toEqual(['GET']);
  });

  test('sends no write that its guard forbids', async () => {
    const { proxy, client, namespace } = await setUp({
      guard: () => expect.unreachable('not the leader'),
    });
    await expect(
      client.create(CONFIG_MAPS, { metadata: { name: 'map', namespace } }),
    ).rejects.toThrow('not the leader');
    expect(proxy.requests).toEqual([]);
  });
});
