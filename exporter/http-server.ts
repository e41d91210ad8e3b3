// The three fixed routes of both roles. They do without Express, which would cost each agent 5 MiB.
import { once } from 'node:events';
import { createServer, type RequestListener, type Server, type ServerResponse } from 'node:http';
import { messageOf, UsageError } from '../model/errors.ts';
import type { BindAddress } from '../model/settings/value-types.ts';
import type { Exposition } from './registry.ts';

interface Reply {
  status?: number;
  type?: string;
  text: string;
}

export type Routes = Record<string, () => Reply | Promise<Reply>>;

const OK = { text: 'ok\n' };

export function metricsRoutes(exposition: Exposition): Routes {
  return {
    '/metrics': async () => ({ type: exposition.contentType, text: await exposition.render() }),
  };
}

export function probeRoutes(isReady: () => boolean): Routes {
  return {
    '/healthz': () => OK,
    '/readyz': () => (isReady() ? OK : { status: 503, text: 'not in sync with the API server\n' }),
  };
}

function send(response: ServerResponse, reply: Reply): void {
  const { status = 200, type = 'text/plain; charset=utf-8', text } = reply;
  response.writeHead(status, { 'content-type': type }).end(text);
}

/** What is none of the routes goes to `others`, such as the status page. */
export function handlerOf(
  routes: Routes,
  onError: (error: unknown) => void,
  others: RequestListener = (_, response) => send(response, { status: 404, text: 'not found\n' }),
): RequestListener {
  return (request, response) => {
    const [path = ''] = (request.url ?? '').toLowerCase().split('?');
    const route = routes[path.replace(/\/$/, '')];
    const isRead = request.method === 'GET' || request.method === 'HEAD';
    if (!route || !isRead) return others(request, response);
    Promise.resolve(route()).then(
      (reply) => send(response, reply),
      (error: unknown) => {
        onError(error);
        send(response, { status: 500, text: 'failed; the log has the cause\n' });
      },
    );
  };
}

export async function listen(
  handler: RequestListener,
  setting: string,
  address: BindAddress,
): Promise<Server | undefined> {
  if (address === 'off') return undefined;
  const server = createServer(handler).listen(address);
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
