import { once } from 'node:events';
import type { Server } from 'node:http';
import express, { type Express } from 'express';
import { messageOf, UsageError } from '../model/errors.ts';
import type { BindAddress } from '../model/settings/value-types.ts';
import type { Exposition } from './registry.ts';

export function metricsApp(exposition: Exposition): Express {
  const app = express().disable('x-powered-by').disable('etag');
  app.get('/metrics', async (_, response) => {
    const text = await exposition.render();
    response.setHeader('content-type', exposition.contentType).end(text);
  });
  return app;
}

export function probeApp(exposition: Exposition, isReady: () => boolean): Express {
  const app = metricsApp(exposition);
  app.get('/healthz', (_, response) => response.type('text').send('ok\n'));
  app.get('/readyz', (_, response) => {
    if (isReady()) response.type('text').send('ok\n');
    else response.status(503).type('text').send('not in sync with the API server\n');
  });
  return app;
}

export async function listen(
  app: Express,
  setting: string,
  address: BindAddress,
): Promise<Server | undefined> {
  if (address === 'off') return undefined;
  const server = app.listen(address);
  try {
    await once(server, 'listening');
  } catch (error) {
    const given = `${address.host ?? ''}:${address.port}`;
    throw new UsageError(
      `${setting} is "${given}"; allowed: a free address of this host (${messageOf(error)})`,
    );
  }
  return server;
}
