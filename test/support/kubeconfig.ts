import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { scratchFolder } from './cli.ts';

export function writeKubeconfig(cluster, user, folder = scratchFolder()) {
  const path = join(folder, 'kubeconfig');
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'one', cluster }],
    users: [{ name: 'one', user }],
    contexts: [{ name: 'one', context: { cluster: 'one', user: 'one' } }],
    'current-context': 'one',
  };
  writeFileSync(path, stringify(config));
  return path;
}

/** On loopback, until the test ends. Gives the port. */
export async function listen(server, address = '127.0.0.1') {
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => undefined)));
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(server.listen(0, address), 'listening');
  return server.address().port;
}

/** An HTTP proxy whose tunnels all end at one port of 127.0.0.1, whatever it is asked for. */
export async function tunnelTo(port, address = '127.0.0.1') {
  const asked = [];
  const server = http.createServer().on('connect', ({ url, headers }, socket) => {
    asked.push({ target: url, login: headers['proxy-authorization'] });
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, net.connect(port, '127.0.0.1'), socket, () => undefined);
  });
  return { asked, port: await listen(server, address) };
}
