// Node's libraries for NO_PROXY know no address ranges, and those are what clusters put there.
import http from 'node:http';
import https from 'node:https';
import { BlockList, isIP, isIPv6 } from 'node:net';
import type { Duplex } from 'node:stream';
import tls from 'node:tls';
import { HttpProxyAgent, HttpsProxyAgent } from 'hpagent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import { attempt, UsageError } from '../../model/errors.ts';
import { bareHost } from '../http.ts';

const POOL = { keepAlive: true, timeout: 60_000 };
const LOOPBACK = ['127.0.0.0/8', '::1'];
const SCHEMES = ['http:', 'https:', 'socks:', 'socks4:', 'socks4a:', 'socks5:', 'socks5h:'];

/** The proxy that kubectl would take from the environment. */
export function proxyFromEnvironment(server: URL, env: NodeJS.ProcessEnv): URL | undefined {
  const variable = (name: string) => env[name] || env[name.toLowerCase()];
  const name = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = variable(name);
  if (!proxy || server.hostname === 'localhost') return undefined;
  const exempt = [...LOOPBACK, ...(variable('NO_PROXY') ?? '').toLowerCase().split(',')];
  return exempt.some((entry) => covers(entry.trim(), server)) ? undefined : parseProxy(proxy, name);
}

export function parseProxy(text: string, origin: string): URL {
  const url = URL.parse(text.includes('://') ? text : `http://${text}`);
  if (url && SCHEMES.includes(url.protocol)) return url;
  // The text may hold a password.
  throw new UsageError(`${origin} is not the URL of an http, https or socks5 proxy`);
}

function covers(entry: string, server: URL): boolean {
  if (entry === '*') return true;
  const host = bareHost(server);
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(entry) ?? [];
  if (port && port !== (server.port || (server.protocol === 'https:' ? '443' : '80'))) return false;
  const name = bracketed ?? plain ?? entry;
  if (isIP(host)) return isInRange(host, name);
  // With a leading dot it stands for the subdomains alone.
  const domain = name.replace(/^\*\./, '.');
  return host === domain || host.endsWith(domain.startsWith('.') ? domain : `.${domain}`);
}

function isInRange(address: string, range: string): boolean {
  const [first = '', bits] = range.split('/');
  if (isIP(first) !== isIP(address) || bits === '') return false;
  const [family, allBits] = isIPv6(first) ? (['ipv6', 128] as const) : (['ipv4', 32] as const);
  const list = new BlockList();
  // As for kubectl, an entry that is no range covers nothing.
  attempt(() => list.addSubnet(first, Number(bits ?? allBits), family));
  return list.check(address, family);
}

/** Connections to the server that are kept open, and tunnelled where there is a proxy. */
export function connectionPool(server: URL, proxy: URL | undefined): http.Agent {
  const isTls = server.protocol === 'https:';
  if (!proxy) return new (isTls ? https : http).Agent(POOL);
  // kubectl leaves it to a SOCKS proxy to look the name up.
  if (proxy.protocol.startsWith('socks'))
    return new SocksProxyAgent(proxy.href.replace(/^socks5:/, 'socks5h:'), POOL);

  const options = { ...POOL, proxy, proxyRequestOptions: { hostname: bareHost(proxy) } };
  const pool = new (isTls ? HttpsProxyAgent : HttpProxyAgent)(
    options as typeof POOL & { proxy: URL },
  );
  if (isIPv6(bareHost(server))) bracketTarget(pool, server);
  return pool;
}

/** hpagent leaves out an IPv6 address's brackets. CONNECT needs them, and TLS must not see them. */
function bracketTarget(pool: http.Agent, server: URL): void {
  const tunnel = pool as unknown as {
    createConnection: (to: tls.ConnectionOptions, done: unknown) => Duplex;
  };
  const connect = tunnel.createConnection.bind(pool);
  tunnel.createConnection = (to, done) => {
    const check = to.checkServerIdentity ?? tls.checkServerIdentity;
    const checkServerIdentity: typeof check = (_, certificate) =>
      check(to.servername || bareHost(server), certificate);
    return connect({ ...to, host: server.hostname, checkServerIdentity }, done);
  };
}
