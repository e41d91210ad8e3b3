import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { execa, execaSync } from 'execa';
import { expect, inject, onTestFinished, test } from 'vitest';
import { gpuwarden, scratchFolder } from '../support/cli.ts';
import { findEmptyPanels } from '../support/panels.ts';

const programs = inject('programs');

/** A user with the lab's programs on PATH, and a kubeconfig that hangs whoever opens it. */
function user() {
  const home = scratchFolder();
  for (const folder of ['.kube', 'tmp']) mkdirSync(join(home, folder));
  execaSync('mkfifo', [join(home, '.kube/config')]);
  const cache = dirname(dirname(dirname(programs.prometheus)));
  const env = {
    HOME: home,
    TMPDIR: join(home, 'tmp'),
    KUBECONFIG: join(home, '.kube/config'),
    GPUWARDEN_LAB_CACHE: cache,
    GPUWARDEN_MODE: 'observe',
  };
  return { home, env };
}

function startDemo(env, args = []) {
  const demo = gpuwarden(['demo', ...args], { env, detached: true, timeout: 230_000, all: true });
  onTestFinished(() => void demo.kill('SIGKILL'));
  let output = '';
  demo.all.on('data', (chunk) => (output += chunk));
  const says = (text) =>
    expect
      .poll(() => (demo.exitCode === null ? output : `${text} never came:\n${output}`), {
        timeout: 110_000,
      })
      .toContain(text);
  return { demo, says, output: () => output };
}

/** Every process of a lab has the lab's folder as its working folder or as an argument. */
function processesUnder(folder) {
  return readdirSync('/proc').filter((pid) => {
    try {
      return (
        /^\d+$/.test(pid) &&
        (readlinkSync(`/proc/${pid}/cwd`) + readFileSync(`/proc/${pid}/cmdline`, 'utf8')).includes(
          folder,
        )
      );
    } catch {
      return false;
    }
  });
}

function listeningAddresses(pids) {
  const sockets = pids.flatMap((pid) => {
    try {
      return readdirSync(`/proc/${pid}/fd`).map(
        (fd) => execaSync('readlink', [`/proc/${pid}/fd/${fd}`], { reject: false }).stdout,
      );
    } catch {
      return [];
    }
  });
  const rows = ['tcp', 'tcp6']
    .filter((table) => existsSync(`/proc/net/${table}`))
    .flatMap((table) => readFileSync(`/proc/net/${table}`, 'utf8').split('\n'));
  const listening = rows
    .map((row) => row.trim().split(/\s+/))
    .filter((cells) => cells[3] === '0A' && sockets.includes(`socket:[${cells[9]}]`));
  return listening.map((cells) => cells[1].split(':')[0]);
}

test(
  'the demo tells the story, stays up to be explored, and Ctrl-C leaves nothing',
  { timeout: 240_000 },
  async () => {
    const { home, env } = user();
    const { demo, says, output } = startDemo(env);
    await says('To break a GPU');
    const steps = [...output().matchAll(/^ *\d+\.\ds {2}\[(\d)\/9\] (.*)$/gm)].map(
      ([, step, line]) => `${step} ${line}`,
    );
    expect(steps).toEqual(
      [
        /^1 ComposabilityRequest .* 2 GPUs/,
        /^1 .* Online/,
        /^2 Pod warm-up loads both GPUs/,
        /^2 .* is a Straggler: .* at its power limit.* only observed/,
        /^3 The scheduler placed/,
        /^3 Xid 13.* stays Healthy/,
        /^3 Xid 48.* one NoExecute DeviceTaintRule/,
        /^3 Kubernetes evicted train-a/,
        /^4 .* resets it/,
        /^4 .* passed the ActiveCheck .* is undrained/,
        /^5 Leftover process \d+ .* tainted/,
        /^5 Process \d+ exited/,
        /^6 The request shrinks/,
        /^6 .*WaitForHolders: \/dev\/nvidia\d is held by process \d+/,
        /^6 Prometheus fires GpuwardenDetachStuck.* "held by process \d+ \(stray-notebook\)"/,
        /^6 .* no rule is left/,
        /^7 .*gpuwarden_fabric_up 0/,
        /^7 .*gpuwarden_fabric_up 1/,
        /^8 Pod notebook is pending.*"0 of 1 H100-PCIe are ready/,
        /^8 .* was attached from the pool .* notebook runs on it/,
        /^8 notebook has ended.* back in the pool/,
        /^9 The request grows/,
        /^9 Xid 79.* Detaching/,
        /^9 Unasked, .* attached first/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );

    // The story's own checks aside, the cluster and Prometheus have to bear it out.
    const KUBECONFIG = /export KUBECONFIG=(\S+)/.exec(output())[1];
    const get = async (kind) =>
      JSON.parse(
        (
          await execa(programs.kubectl, ['get', kind, '-o', 'json'], {
            env: { KUBECONFIG, HOME: dirname(KUBECONFIG) },
          })
        ).stdout,
      ).items;
    expect(await get('devicetaintrules')).toEqual([]);
    expect(await get('pods')).toMatchObject([
      { metadata: { name: 'train-b' }, status: { phase: 'Running' } },
      { metadata: { name: 'train-c' }, status: { phase: 'Running' } },
    ]);
    expect(await get('composabilityrequests')).toMatchObject([
      { spec: { resource: { size: 2 } }, status: { state: 'Running' } },
    ]);
    const gpus = (await get('gpus')).map(({ status }) => status);
    const holdsOf = ({ history }) =>
      history.filter(({ event }) => event === 'Held').map(({ message }) => message.split(':')[0]);
    expect(gpus.filter(({ retiredAt }) => !retiredAt).map(holdsOf)).toEqual(
      Array(2).fill(['Taint for Attaching']),
    );
    const unlucky = gpus.find(({ retiredAt }) => retiredAt);
    expect(unlucky.holds).toMatchObject([{ reason: 'SwappedOut' }]);
    const held = (await get('events')).filter(
      ({ reason, involvedObject }) =>
        reason === 'Held' && involvedObject.name === unlucky.uuid.toLowerCase(),
    );
    expect(held.map(({ message }) => message.split(':')[0])).toEqual(
      expect.arrayContaining([
        'ForceEvict for FatalXid',
        'Taint for LeftoverProcess',
        'Taint for Detaching',
        'ForceEvict for FellOffBus',
      ]),
    );
    const evictions = (await get('events')).filter(
      ({ reason }) => reason === 'DeviceTaintManagerEviction',
    );
    expect(evictions.map(({ involvedObject }) => involvedObject.name)).toEqual(['train-a']);

    // conda-forge's Prometheus has no web pages, so the link is to its API.
    const alerts = /Prometheus API +(http\S+)/.exec(output())[1];
    expect((await fetch(alerts)).status).toBe(200);
    const prometheus = new URL(alerts).origin;
    const ask = async (query) =>
      (
        await (await fetch(`${prometheus}/api/v1/query?${new URLSearchParams({ query })}`)).json()
      ).data.result.map(({ value }) => Number(value[1]));
    await expect.poll(() => ask('up')).toEqual(Array(9).fill(1));
    expect(await ask('min_over_time(gpuwarden_fabric_up[10m])')).toEqual([0]);
    await expect.poll(() => ask('gpuwarden_gpus{health="Healthy"}')).toEqual([2]);

    // The story has no fault of the server, and two panels are about those.
    const hostRoot = />> (\S+)\/dev\/kmsg/.exec(output())[1];
    writeFileSync(join(hostRoot, 'sys/class/infiniband/mlx5_0/ports/1/state'), '1: DOWN\n');
    await expect.poll(() => findEmptyPanels(prometheus), { interval: 2000 }).toEqual([]);
    expect(
      await ask('count(max by (alertname) (max_over_time(ALERTS{alertstate="firing"}[10m])))'),
    ).toEqual([1]);

    const addresses = listeningAddresses([demo.pid, ...processesUnder(env.TMPDIR)]);
    expect(addresses.length).toBeGreaterThan(10);
    expect(new Set(addresses)).toEqual(new Set(['0100007F']));

    process.kill(-demo.pid, 'SIGINT');
    expect((await demo).exitCode).toBe(0);
    await expect.poll(() => processesUnder(env.TMPDIR), { timeout: 5000 }).toEqual([]);
    expect([readdirSync(env.TMPDIR), readdirSync(join(home, '.kube'))]).toEqual([[], ['config']]);
  },
);

test.each(['SIGINT', 'SIGKILL'])(
  '%s while it starts leaves no process and no folder',
  async (signal) => {
    const { env } = user();
    const { demo } = startDemo(env, ['--once']);
    await expect.poll(() => processesUnder(env.TMPDIR).length).toBeGreaterThanOrEqual(3);
    process.kill(-demo.pid, signal);
    expect((await demo).exitCode).toBe(signal === 'SIGINT' ? 130 : undefined);
    await expect
      .poll(() => [processesUnder(env.TMPDIR), readdirSync(env.TMPDIR)])
      .toEqual([[], []]);
  },
);
