import { expect, onTestFinished, test } from 'vitest';
import { handlerOf, listen, metricsRoutes, probeRoutes } from '../../exporter/http-server.ts';

async function serving(render) {
  const errors = [];
  const routes = {
    ...metricsRoutes({ contentType: 'text/x', render }),
    ...probeRoutes(() => false),
  };
  const handler = handlerOf(routes, (error) => errors.push(error.message));
  const server = await listen(handler, 'address', { host: '127.0.0.1', port: 0 });
  onTestFinished(() => server.close());
  const ask = (method, path) =>
    fetch(`http://127.0.0.1:${server.address().port}${path}`, { method });
  return { ask, errors };
}

test.each([
  ['GET', '/metrics', 200, 'up 1'],
  ['GET', '/Metrics/?name=up', 200, 'up 1'],
  ['HEAD', '/metrics', 200, ''],
  ['POST', '/metrics', 404, 'not found\n'],
  ['GET', '/metrics/more', 404, 'not found\n'],
  ['GET', '/%E0%A4%A', 404, 'not found\n'],
  ['GET', '/healthz', 200, 'ok\n'],
  ['GET', '/readyz', 503, 'not in sync with the API server\n'],
])('%s %s gives %i', async (method, path, status, text) => {
  const reply = await (await serving(async () => 'up 1')).ask(method, path);
  expect([reply.status, await reply.text()]).toEqual([status, text]);
});

test('a scrape that fails is logged, and the server goes on', async () => {
  const { ask, errors } = await serving(() => Promise.reject(new Error('a bug')));
  expect((await ask('GET', '/metrics')).status).toBe(500);
  expect([errors, (await ask('GET', '/healthz')).status]).toEqual([['a bug'], 200]);
});
