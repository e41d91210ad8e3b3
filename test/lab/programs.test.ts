// The releases here are made up, and come from a server on loopback.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, dirname, join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { LAB_PACKAGES } from '../../lab/packages.ts';
import { providePrograms } from '../../lab/programs.ts';
import { gpuwarden, scratchFolder } from '../support/cli.ts';
import { pathOf } from '../support/system-programs.ts';

const script = (text) => `#!/bin/sh\necho "${text}"\n`;
const sha256 = (content) => createHash('sha256').update(content).digest('hex');

async function tarball(member, content) {
  const folder = scratchFolder();
  mkdirSync(join(folder, dirname(member)));
  writeFileSync(join(folder, member), content);
  const { stdout } = await execa('tar', ['-czf', '-', '-C', folder, member], {
    encoding: 'buffer',
    stripFinalNewline: false,
  });
  return Buffer.from(stdout);
}

/** A machine with no conda-style installer, and a mirror that has every release. */
async function setUp() {
  const files = new Map();
  for (const { programs, version, release } of LAB_PACKAGES) {
    for (const program of programs) {
      const { url, sumsUrl, member } = release(program, version);
      const content = member ? await tarball(member, script(program)) : script(program);
      const list = `${sha256('other')}  other.zip\n${sha256(content)}  ${basename(url)}\n`;
      files.set(url, content).set(sumsUrl, member ? list : sha256(content));
    }
  }
  const asked = [];
  const server = createServer(({ url }, response) => {
    asked.push(basename(url));
    const file = files.get(`https:/${url}`);
    response.writeHead(file === undefined ? 404 : 200).end(file);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const env = {
    PATH: scratchFolder(),
    GPUWARDEN_LAB_CACHE: scratchFolder(),
    GPUWARDEN_LAB_MIRROR: `http://127.0.0.1:${server.address().port}/`,
  };
  for (const program of ['tar', 'gzip']) symlinkSync(pathOf(program), join(env.PATH, program));
  return { env, files, asked };
}

test("without an installer the makers' releases are fetched once, unless PATH has the pinned version", async () => {
  const { env, asked } = await setUp();
  writeFileSync(join(env.PATH, 'kubectl'), script('Client Version: v1.30.0'), { mode: 0o755 });
  writeFileSync(join(env.PATH, 'prometheus'), script('prometheus, version 2.34.0'), {
    mode: 0o755,
  });

  const { prometheus, ...fetched } = await providePrograms(env, () => {});
  expect(prometheus).toBe(join(env.PATH, 'prometheus'));
  expect(Object.keys(fetched)).toHaveLength(5);
  for (const [name, path] of Object.entries(fetched)) expect((await execa(path)).stdout).toBe(name);
  asked.length = 0;
  await providePrograms(env, () => {});
  expect(asked).toEqual([]);
});

test.each([
  ['a changed download', 'url', 'changed', /has the SHA-256 \w+, and its makers publish \w+/],
  [
    'a list without its checksum',
    'sumsUrl',
    `${sha256('')}  other.zip`,
    /has no checksum for etcd-/,
  ],
  ['a missing list', 'sumsUrl', undefined, /SHA256SUMS answered HTTP 404/],
])('%s stops the demo, and nothing of it is kept', async (_, part, content, message) => {
  const { env, files } = await setUp();
  const [etcd] = LAB_PACKAGES;
  files.set(etcd.release('etcd', etcd.version)[part], content);
  const { exitCode, stderr } = await gpuwarden(['demo'], { env });
  expect(stderr).toContain('could not install etcd 3.4.16');
  expect(stderr).toMatch(message);
  expect(exitCode).toBe(1);
  expect(readdirSync(env.GPUWARDEN_LAB_CACHE)).toEqual([]);
});
