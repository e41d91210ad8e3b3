import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ClusterAccess } from '../../../adapters/kube/cluster-access.ts';
import { proxyFromEnvironment } from '../../../adapters/kube/proxy.ts';
import { Transport } from '../../../adapters/kube/transport.ts';
import { loopbackCertificate } from '../../../lab/certificate.ts';
import { scratchFolder } from '../../support/cli.ts';
import { listen, tunnelTo, writeKubeconfig } from '../../support/kubeconfig.ts';

/** Any TLS server will do here: it answers with what it saw of the request. */
async function echoServer({ address = '127.0.0.1', certified = '::1' } = {}) {
  const { cert, key, certFile } = await loopbackCertificate(scratchFolder(), 'echo', certified);
  const options = { cert, key, requestCert: true, rejectUnauthorized: false };
  const server = https.createServer(options, ({ headers, socket }, response) => {
    response.statusCode = headers.authorization === 'Bearer stale' ? 401 : 200;
    const client = socket.getPeerCertificate().subject?.CN;
    response.end(JSON.stringify({ authorization: headers.authorization, client }));
  });
  return { port: await listen(server, address), trust: { 'certificate-authority': certFile } };
}

function caller(kubeconfig) {
  const access = new ClusterAccess(kubeconfig);
  onTestFinished(() => access.close());
  return (call = {}) => new Transport(access).json({ method: 'GET', path: '/', ...call });
}

describe('the proxy variables', () => {
  const proxyFor = (server, env) => proxyFromEnvironment(new URL(server), env)?.href;

  test.each([
    ['https://api.example.com', '', true],
    ['https://api.example.com', '*', false],
    ['https://api.example.com', 'other, Example.COM', false],
    ['https://api.example.com', '.example.com', false],
    ['https://api.example.com', '*.example.com', false],
    ['https://example.com', '.example.com', true],
    ['https://badexample.com', 'example.com', true],
    ['https://example.com', 'example.com:443', false],
    ['https://example.com:6443', 'example.com:443', true],
    ['https://192.0.2.9:6443', '192.0.2.0/24', false],
    ['https://192.0.2.9:6443', '192.0.2.9:6443', false],
    ['https://192.0.2.9:6443', '192.0.2.16/28,192.0.2.0/99,192.0.2.0/,2.9,::/0', true],
    ['https://[2001:db8::1]', '2001:db8::/32', false],
    ['https://[2001:db8::1]', '2001:db8:0::1', false],
    ['https://[2001:db8::1]', '[2001:db8::1]:443', false],
    ['https://[2001:db8::1]', '2001:db8::2,0.0.0.0/0', true],
    ['https://localhost:6443', '', false],
    ['https://127.0.0.2', '', false],
    ['https://[::1]', '', false],
  ])('%s with NO_PROXY=%s is proxied: %s', (server, NO_PROXY, isProxied) => {
    expect(proxyFor(server, { HTTPS_PROXY: 'proxy:3128', NO_PROXY })).toBe(
      isProxied ? 'http://proxy:3128/' : undefined,
    );
  });

  test('each scheme has its own, and upper case wins', () => {
    const env = { HTTPS_PROXY: 'https://a', https_proxy: 'b', http_proxy: 'c', no_proxy: 'near' };
    expect(['https://far', 'http://far', 'http://near'].map((url) => proxyFor(url, env))).toEqual([
      'https://a/',
      'http://c/',
      undefined,
    ]);
  });

  test('a bad one is named, and its password is not', () => {
    expect(() => proxyFor('https://far', { HTTPS_PROXY: 'ftp://me:secret@proxy' })).toThrow(
      /^HTTPS_PROXY is not the URL of an http, https or socks5 proxy$/,
    );
  });
});

describe('a proxy', () => {
  test('gets its login and an IPv6 address in brackets, and one tunnel serves many requests', async () => {
    const { port, trust } = await echoServer();
    const proxy = await tunnelTo(port, '::1');
    const cluster = { server: `https://[::1]:${port}`, ...trust };
    const url = `http://me:p%40ss@[::1]:${proxy.port}`;
    const call = caller(writeKubeconfig({ ...cluster, 'proxy-url': url }, { token: 't' }));
    for (let count = 0; count < 3; count++)
      expect(await call()).toEqual({ authorization: 'Bearer t' });
    expect(proxy.asked).toEqual([{ target: `[::1]:${port}`, login: `Basic ${btoa('me:p@ss')}` }]);
  });

  test('does not excuse a certificate for another address', async () => {
    const { port, trust } = await echoServer({ certified: '::2' });
    const url = `http://127.0.0.1:${(await tunnelTo(port)).port}`;
    const cluster = { server: `https://[::1]:${port}`, ...trust, 'proxy-url': url };
    await expect(caller(writeKubeconfig(cluster, {}))()).rejects.toThrow(
      /IP: ::1 is not in|is not for ::1/,
    );
  });

  test('of SOCKS 5 is left to look the name up', async () => {
    const { port, trust } = await echoServer();
    const names = [];
    const socks = net.createServer(async (socket) => {
      await once(socket, 'data');
      socket.write(Buffer.from([5, 0]));
      const [request] = await once(socket, 'data');
      names.push(request.subarray(5, -2).toString());
      socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
      socket.pipe(net.connect(port, '127.0.0.1')).pipe(socket);
    });
    const cluster = { server: 'https://localhost', 'insecure-skip-tls-verify': true, ...trust };
    const url = `socks5://127.0.0.1:${await listen(socks)}`;
    const call = caller(writeKubeconfig({ ...cluster, 'proxy-url': url }, { token: 't' }));
    expect([await call(), names]).toEqual([{ authorization: 'Bearer t' }, ['localhost']]);
  });

  test.each([
    ['refuses', (socket) => socket.end('HTTP/1.1 407 Login\r\n\r\n'), '407'],
    ['never answers', () => undefined, 'no complete answer within 0.5s'],
  ])('that %s is named in the error', async (_, answer, cause) => {
    const { port } = await echoServer();
    const proxy = `127.0.0.1:${await listen(http.createServer().on('connect', (_, socket) => answer(socket)))}`;
    const cluster = {
      server: `https://127.0.0.1:${port}`,
      'proxy-url': `http://me:secret@${proxy}`,
    };
    await expect(caller(writeKubeconfig(cluster, {}))({ deadlineMs: 500 })).rejects.toThrow(
      new RegExp(`through the proxy http://${proxy}: .*${cause}`),
    );
  });
});

describe('at an IPv6 address', () => {
  const callWith = async (certified, extra = {}) => {
    const { port, trust } = await echoServer({ address: '::1', certified });
    return caller(writeKubeconfig({ server: `https://[::1]:${port}`, ...trust, ...extra }, {}))();
  };

  test('a certificate for that address is taken', async () => {
    expect(await callWith('::1')).toEqual({});
  });

  test('one for another address, or from another authority, is refused', async () => {
    await expect(callWith('::2')).rejects.toThrow(/IP: ::1 is not in|is not for ::1/);
    const { certFile } = await loopbackCertificate(scratchFolder(), 'other', '::1');
    await expect(callWith('::1', { 'certificate-authority': certFile })).rejects.toThrow(
      'self-signed',
    );
  });

  test('tls-server-name is checked in its place', async () => {
    await expect(callWith('::1', { 'tls-server-name': 'other' })).rejects.toThrow('altnames');
  });
});

describe('a credential plugin', () => {
  /** Each run prints the next reply. */
  async function withPlugin(statuses, exec = {}) {
    const { port, trust } = await echoServer();
    const folder = scratchFolder();
    mkdirSync(join(folder, 'bin'));
    const script = '#!/bin/sh\ncd "$HERE"\necho >> runs\nsed -n "$(wc -l < runs)p" replies\n';
    writeFileSync(join(folder, 'bin/login'), script, { mode: 0o755 });
    writeFileSync(
      join(folder, 'replies'),
      statuses.map((status) => JSON.stringify({ status })).join('\n'),
    );
    const plugin = { command: 'bin/login', env: [{ name: 'HERE', value: folder }], ...exec };
    const cluster = { server: `https://127.0.0.1:${port}`, ...trust };
    return {
      call: caller(writeKubeconfig(cluster, { exec: plugin }, folder)),
      runs: () => readFileSync(join(folder, 'runs'), 'utf8').length,
    };
  }

  test('runs once for many requests, and again when its token is refused', async () => {
    const { call, runs } = await withPlugin([{ token: 'stale' }, { token: 'fresh' }]);
    expect(await call()).toEqual({ authorization: 'Bearer fresh' });
    expect(runs()).toBe(2);
    const other = await withPlugin([{ token: 'one' }]);
    await Promise.all([other.call(), other.call(), other.call()]);
    expect(other.runs()).toBe(1);
  });

  test('runs again when its credential has expired, and may give a certificate', async () => {
    const { cert, key } = await loopbackCertificate(scratchFolder(), 'alice');
    const { call } = await withPlugin([
      { token: 'short', expirationTimestamp: new Date().toISOString() },
      { clientCertificateData: cert, clientKeyData: key },
    ]);
    expect(await call()).toEqual({ authorization: 'Bearer short' });
    await expect.poll(() => call()).toEqual({ client: 'alice' });
  });

  test.each([
    [{ command: './gone', installHint: 'Ask for\nthe kit' }, /gone was not found. Ask for the kit/],
    [{ command: 'false', args: ['--secret=x'] }, /plugin false failed with exit code 1$/],
    [{ command: 'echo', args: ['secret'] }, /plugin echo printed no ExecCredential/],
    [{ interactiveMode: 'Always' }, /needs a terminal/],
    [{ command: null }, /has a bad exec.command/],
  ])('%j fails with its cause', async (exec, message) => {
    await expect((await withPlugin([], exec)).call()).rejects.toThrow(message);
  });
});
