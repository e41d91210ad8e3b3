// Each test breaks one of Node's functions inside the built program, which then fails as after a bug.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { gpuwarden, scratchFile } from '../support/cli.ts';
import { TestCluster } from '../support/cluster.ts';
import { standaloneHost } from '../support/standalone.ts';

const ERROR = "new Error('outer', { cause: new RangeError('inner') })";

const preloading = (code) => ({ NODE_OPTIONS: `--require="${scratchFile(code, 'break.cjs')}"` });

/** The text of each source line that a stack names. */
function linesNamedIn(stack, file) {
  const lines = readFileSync(join(import.meta.dirname, '../..', file), 'utf8').split('\n');
  const frames = stack.matchAll(new RegExp(`[ (]${file}:(\\d+):\\d+`, 'g'));
  return [...frames].map(([, line]) => lines[line - 1]).join('\n');
}

const logOf = (service) =>
  service.process
    .output()
    .split('\n')
    .filter((line) => line.startsWith('{'))
    .map((line) => JSON.parse(line));

describe('a command', () => {
  test('prints the stack and the cause, with the lines of the source', async () => {
    const env = preloading(`require('node:os').hostname = () => { throw ${ERROR}; };`);
    const { exitCode, stderr } = await gpuwarden(['check'], { env });
    expect(exitCode).toBe(1);
    expect(stderr).toMatch(
      /^gpuwarden: unexpected error: Error: outer\n[^]*Caused by: RangeError: inner/,
    );
    expect(linesNamedIn(stderr, 'cli/commands/check.ts')).toContain('hostname()');
    expect(stderr).not.toContain('/dist/');
  });

  test('does the same for an error that nothing catches', async () => {
    const env = preloading(`process.stdout.write = () => void Promise.reject(${ERROR});`);
    const { exitCode, stderr } = await gpuwarden(['crds'], { env });
    expect(exitCode).toBe(1);
    expect(linesNamedIn(stderr, 'cli/commands/manifests.ts')).toContain('stdout.write');
  });

  test('prints one line for bad usage', async () => {
    const { stderr } = await gpuwarden(['check', '/nonexistent/log']);
    expect(stderr).toBe('gpuwarden: cannot read /nonexistent/log: no such file');
  });
});

test.each([
  ['an uncaught exception', `throw ${ERROR}`],
  ['an unhandled rejection', `void Promise.reject(${ERROR})`],
])('the agent logs %s, and exits with 1', async (_, failure) => {
  const { agent } = await standaloneHost();
  const breaking = `AbortController.prototype.abort = () => { ${failure}; };`;
  await agent.start({}, preloading(`process.on('SIGTERM', () => { ${breaking} });`));
  expect(await agent.stop('SIGTERM')).toBe(1);
  const crash = logOf(agent).at(-1);
  expect(crash).toMatchObject({ level: 'fatal', role: 'agent', msg: 'crashed', error: 'outer' });
  expect(crash.stack).toContain('Caused by: RangeError: inner');
  expect(linesNamedIn(crash.stack, 'cli/shutdown-signal.ts')).toContain('.abort()');
});

describe('the controller', () => {
  const cluster = new TestCluster();

  test.each([
    ['a bug with its stack', ERROR, true],
    [
      'a lost connection in one line',
      "Object.assign(new Error('outer'), { code: 'ECONNRESET' })",
      false,
    ],
  ])('logs %s, and tries again', async (_, error, hasStack) => {
    const failingOnce = `
      const { parse } = JSON;
      JSON.parse = (text) => {
        if (!/^\\{"apiVersion":"gpuwarden[^"]+","kind":"Gpu",/.test(text)) return parse(text);
        JSON.parse = parse;
        throw ${error};
      };`;
    const controller = await cluster.startController();
    await controller.start({}, preloading(failingOnce));
    await cluster.addNode({ gpus: 1 });
    const failure = () => logOf(controller).find((entry) => entry.error === 'outer');
    await expect.poll(failure).toMatchObject({ msg: 'reconcile failed; retrying' });
    if (!hasStack) return expect(failure()).not.toHaveProperty('stack');
    expect(failure().stack).toContain('Caused by: RangeError: inner');
    expect(linesNamedIn(failure().stack, 'adapters/kube/transport.ts')).toContain('JSON.parse');
  });
});
