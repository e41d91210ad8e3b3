import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import {
  afterAll,
  beforeAll,
  beforeEach,
  expect,
  inject,
  onTestFailed,
  onTestFinished,
} from 'vitest';
import { hasStatus } from '../../adapters/kube/errors.ts';
import { gpuClaim, gpuPod } from '../../lab/cluster/manifests.ts';
import { newGpuCard } from '../../lab/hardware/host-tree.ts';
import { newAmdCard } from '../../lab/hardware/simulated-amd-host.ts';
import { Lab } from '../../lab/lab.ts';
import { waitFor } from '../../lab/wait-for.ts';
import { isBroken } from '../../model/health.ts';
import { POLICY_TABLE } from '../../model/reasons.ts';
import { reasonsOf } from './cli.ts';
import { quickReadings } from './host.ts';
import { keptControlPlane } from './kept-control-plane.ts';
import { PATHS } from './paths.ts';

export { PATHS };

/** One lab for a test file, seen as raw JSON. What a test adds is taken away after it. */
export class TestCluster {
  lab;
  controller;
  /** The reason that each disrupted pod was given, by name. */
  disruptions = new Map();
  /** By name: the reason of the GpuHardwareFault that each pod had as its deletion began, or 'none'. */
  hardwareFaults = new Map();
  #count = 0;
  #hasController = false;

  /**
   * With `controller`, one that has those flags serves all the file's tests. `isNew` is for tests
   * that see the age of the CRDs, which an earlier file's control plane would have.
   */
  constructor({ controller: flags = undefined, isNew = false, ...labOptions } = {}) {
    beforeAll(async () => {
      const programs = inject('programs');
      const isUsual = !isNew && Object.keys(labOptions).length === 0;
      this.lab = await Lab.start(programs, {
        cluster: isUsual ? await keptControlPlane(programs) : undefined,
        agentVariables: quickReadings(),
        ...labOptions,
      });
      this.lab.kubelet.pods.onChange((pod) => {
        const disruption = pod?.status.conditions?.find(({ type }) => type === 'DisruptionTarget');
        if (disruption) this.disruptions.set(pod.metadata.name, disruption.reason);
        if (!pod?.metadata.deletionTimestamp || this.hardwareFaults.has(pod.metadata.name)) return;
        const fault = pod.status.conditions?.find(({ type }) => type === 'GpuHardwareFault');
        this.hardwareFaults.set(pod.metadata.name, fault?.reason ?? 'none');
      });
      if (!flags) return;
      // What earlier tests evicted must not brake a later one.
      this.controller = await this.lab.addController({ flags: { evictionNodes: 1000, ...flags } });
      await this.controller.start();
    });
    beforeEach(() => {
      this.#hasController = flags !== undefined;
      onTestFailed(() => this.#printLogs());
    });
    afterAll(() => this.lab?.stop());
  }

  uniqueName(prefix) {
    return `${prefix}-${++this.#count}`;
  }

  get nextNodeName() {
    return `node-${this.#count + 1}`;
  }

  call(method, path, body = undefined) {
    const contentType = method === 'PATCH' ? 'application/merge-patch+json' : undefined;
    return this.lab.client.transport.json({ method, path, body, contentType });
  }

  async get(kind, name) {
    return this.call('GET', `${PATHS[kind]}/${name}`).catch(ignoreMissing);
  }

  async list(kind) {
    return (await this.call('GET', PATHS[kind])).items;
  }

  patch(kind, name, body) {
    return this.call('PATCH', `${PATHS[kind]}/${name}`, body);
  }

  delete(kind, name, body = undefined) {
    return this.call('DELETE', `${PATHS[kind]}/${name}`, body).catch(ignoreMissing);
  }

  kubectl(args, options = {}) {
    const { programs, folder } = this.lab.context;
    const env = { KUBECONFIG: this.lab.cluster.kubeconfig, HOME: folder };
    return execa(programs.kubectl, args, { env, ...options });
  }

  async startController(flags = {}, { withFabric = false } = {}) {
    const controller = await this.lab.addController({ withFabric, flags });
    onTestFinished(() => controller.stop());
    await controller.start();
    this.#hasController = true;
    return controller;
  }

  /** A node with built-in GPUs. Unless `agent` is false, its agent has read them, and any controller knows them. */
  async addNode({
    gpus = 2,
    cards = undefined,
    agent = {},
    labels = {},
    vendor = 'NVIDIA',
    release = undefined,
  } = {}) {
    const name = this.uniqueName('node');
    cards ??= Array.from({ length: gpus }, () => (vendor === 'AMD' ? newAmdCard() : newGpuCard()));
    const node =
      vendor === 'AMD'
        ? await this.lab.addAmdNode(name, cards, labels, release)
        : await this.lab.addNode(name, cards, labels);
    onTestFinished(async () => {
      await node.agent.stop();
      node.host.halt();
      await this.delete('nodes', node.name);
      await node.plugin.stop();
    });
    if (agent) {
      await node.agent.start(agent);
      await waitFor('the first readings', async () => {
        const { status } = await this.get('gpuNodes', node.name);
        return status.gpus.every(({ findings, holders }) => findings.length === 0 && holders);
      });
    }
    if (agent && this.#hasController) {
      for (const { uuid } of cards)
        await this.expectGpu(uuid, { node: node.name, health: 'Healthy' });
    }
    return { ...node, uuids: cards.map(({ uuid }) => uuid) };
  }

  /** Runs a pod on the device with this UUID, and returns its name, which is its claim's too. */
  async runPod(uuid, { annotations = undefined, tolerations = undefined } = {}) {
    const name = this.uniqueName('pod');
    const claim = gpuClaim(name, uuid);
    claim.spec.devices.requests[0].exactly.tolerations = tolerations;
    await this.lab.apply(claim);
    const pod = gpuPod(name);
    pod.metadata.annotations = annotations;
    await this.startPod(pod);
    return name;
  }

  /** Gives a claim the node's first GPU, with no pod for it. */
  allocate(claim, node) {
    const results = [
      { request: 'gpu', driver: 'gpu.nvidia.com', pool: node.name, device: 'gpu-0' },
    ];
    return this.patch('claims', `${claim}/status`, {
      status: { allocation: { devices: { results } } },
    });
  }

  async startPod(pod) {
    await this.lab.apply(pod);
    onTestFinished(() => this.delete('pods', pod.metadata.name, { gracePeriodSeconds: 0 }));
    await waitFor(`pod ${pod.metadata.name} to run`, () => this.isRunning(pod.metadata.name));
  }

  /** The node's pods in every namespace whose names begin so, as far as they run and will go on. */
  async runningOn(node, prefix = '') {
    const { items } = await this.call('GET', '/api/v1/pods');
    return items
      .filter(({ spec, status }) => spec.nodeName === node.name && status.phase === 'Running')
      .map(({ metadata }) => metadata)
      .filter(({ name, deletionTimestamp }) => name.startsWith(prefix) && !deletionTimestamp);
  }

  /** Replaces the node's DRA plugin pod with one that has these habits. */
  async restartPlugin(node, habits) {
    const { starts } = Object.assign(node.plugin, habits);
    const pods = await this.runningOn(node);
    const { namespace, name } = pods.find(({ name }) => /-kubelet-?plugin/.test(name));
    await this.call('DELETE', `/api/v1/namespaces/${namespace}/pods/${name}`);
    await waitFor('the new DRA plugin', () => node.plugin.starts > starts);
  }

  /** Waits until the agent reports these programs on the node's first GPU. */
  expectHolders(node, commands) {
    return expect
      .poll(async () => (await this.report(node)).gpus[0].holders?.map((h) => h.command).sort())
      .toEqual(commands);
  }

  async isRunning(name) {
    const pod = await this.get('pods', name);
    return pod?.status.phase === 'Running' && !pod.metadata.deletionTimestamp;
  }

  async gpu(uuid) {
    return (await this.get('gpus', uuid.toLowerCase()))?.status;
  }

  /** Waits until the GPU's status matches, and returns it. */
  async expectGpu(uuid, expected) {
    let status;
    await expect.poll(async () => (status = await this.gpu(uuid))).toMatchObject(expected);
    return status;
  }

  /** Oldest first. */
  async incidentsOn({ name }) {
    const all = (await this.list('incidents')).map(({ spec }) => spec);
    return all
      .filter(({ node }) => node === name)
      .sort((a, b) => a.startedAt.localeCompare(b.startedAt));
  }

  expectIncidents(node, expected) {
    return expect.poll(() => this.incidentsOn(node)).toMatchObject(expected);
  }

  async report(node) {
    return (await this.get('gpuNodes', node.name)).status;
  }

  /** Waits until the agent reports these reasons, GPU by GPU. */
  expectReasons(node, expected) {
    return expect.poll(async () => (await this.report(node)).gpus.map(reasonsOf)).toEqual(expected);
  }

  expectNodeReasons(node, expected) {
    return expect.poll(async () => reasonsOf(await this.report(node))).toEqual(expected);
  }

  /** Gives a function that says how often the object has been written since this call. */
  async countWrites(kind, name) {
    const { resourceVersion } = (await this.get(kind, name)).metadata;
    const query = { watch: '1', fieldSelector: `metadata.name=${name}`, resourceVersion };
    const watch = await this.lab.client.transport.open({
      method: 'GET',
      path: PATHS[kind],
      query,
      deadlineMs: 120_000,
    });
    onTestFinished(() => void watch.destroy());
    let events = '';
    watch.on('data', (chunk) => (events += chunk)).on('error', () => {});
    return () => events.split('\n').length - 1;
  }

  label(node, labels) {
    return this.patch('nodes', node.name, { metadata: { labels } });
  }

  /** None of these GPUs has ever been held or found broken, after all that has been reported. */
  async expectNoAlarm(uuids) {
    const [anyInService] = (await Promise.all(uuids.map((uuid) => this.gpu(uuid)))).filter(
      ({ retiredAt }) => !retiredAt,
    );
    if (anyInService) await this.afterFullPass(anyInService.uuid);
    for (const uuid of uuids) {
      const { history, faultTimes, holds, deferred } = await this.gpu(uuid);
      const alarms = history.filter(
        ({ event }) =>
          ['Held', 'Deferred'].includes(event) || isBroken(POLICY_TABLE[event]?.health),
      );
      expect({ uuid, alarms, faultTimes, holds, deferred }).toEqual({
        uuid,
        alarms: [],
        faultTimes: [],
        holds: [],
        deferred: [],
      });
    }
  }

  /** A node's rules, each as "device key=value:effect", once a new fault's hold has followed its rule. */
  async taints(node) {
    const rules = await waitFor(`the holds of the rules on ${node.name}`, async () => {
      const all = await this.list('rules');
      const own = all.filter(({ spec }) => spec.deviceSelector.pool === node.name);
      const early = await Promise.all(own.map((rule) => this.#awaitsHold(rule)));
      return !early.includes(true) && own;
    });
    return rules
      .map(({ spec: { deviceSelector, taint } }) => {
        return `${deviceSelector.device} ${taint.key.replace('gpuwarden.dev/', '')}=${taint.value}:${taint.effect}`;
      })
      .sort();
  }

  async #awaitsHold({ metadata, spec }) {
    const name = metadata.labels?.['gpuwarden.dev/gpu'];
    const gpu = name && (await this.gpu(name));
    if (!gpu || gpu.retiredAt || gpu.holds.length > 0) return false;
    const report = (await this.get('gpuNodes', gpu.node))?.status;
    const reported = report?.gpus.find(({ uuid }) => uuid === gpu.uuid);
    return [report, reported].some((one) => one && reasonsOf(one).includes(spec.taint.value));
  }

  expectTaints(node, expected) {
    return expect.poll(() => this.taints(node)).toEqual(expected);
  }

  /** Whose cordon is on the node: `ours`, `theirs` or `none`. */
  async cordon(node) {
    const { metadata, spec } = await this.get('nodes', node.name);
    const isMarked = metadata.annotations?.['gpuwarden.dev/cordoned-at'] !== undefined;
    if (!spec.unschedulable) return isMarked ? 'only the annotation' : 'none';
    return isMarked ? 'ours' : 'theirs';
  }

  expectCordon(node, expected) {
    return expect.poll(() => this.cordon(node)).toBe(expected);
  }

  expectGone(pod) {
    return expect.poll(() => this.get('pods', pod)).toBeUndefined();
  }

  release(uuid) {
    return this.patch('gpus', uuid.toLowerCase(), {
      spec: { releasedAt: new Date().toISOString() },
    });
  }

  async eventsOn(name) {
    const events = (await this.list('events')).filter(
      ({ involvedObject }) => involvedObject.name === name.toLowerCase(),
    );
    return events.map(({ reason, message }) => `${reason}: ${message}`);
  }

  expectEvent(name, pattern) {
    return expect.poll(() => this.eventsOn(name)).toContainEqual(expect.stringMatching(pattern));
  }

  /**
   * For showing that something does not happen: returns once the controller has made two more
   * passes over the GPU's node, the second after all of the first one's work.
   */
  async afterFullPass(uuid) {
    const name = uuid.toLowerCase();
    await waitFor(`the Gpu ${name}`, () => this.gpu(uuid));
    for (let pass = 0; pass < 2; pass++) {
      await this.call('PATCH', `${PATHS.gpus}/${name}/status`, { status: { minor: 999 } });
      await waitFor(
        'the controller to correct the status',
        async () => (await this.gpu(uuid)).minor !== 999,
      );
    }
  }

  #printLogs() {
    const { logFolder } = this.lab.context.supervisor;
    const recent = (pattern) =>
      readdirSync(logFolder)
        .filter((name) => pattern.test(name))
        .sort((a, b) => a.localeCompare(b, 'en', { numeric: true }))
        .slice(-2);
    for (const name of [...recent(/^controller/), ...recent(/^agent/)]) {
      console.error(
        `--- ${name}\n${readFileSync(join(logFolder, name), 'utf8').split('\n').slice(-15).join('\n')}`,
      );
    }
  }
}

/** Returns once one of the agent's collectors has taken further whole readings. */
export async function afterReadings(agent, collector, count = 2) {
  const read = async () => (await agent.metric('gpuwarden_collections_total', { collector })) ?? 0;
  const target = (await read()) + count;
  await waitFor(`${count} more readings of ${collector}`, async () => (await read()) >= target);
}

export const resetsOn = ({ host }) =>
  host.tree.smiCalls().filter((call) => call.startsWith('--gpu-reset'));

function ignoreMissing(error) {
  if (!hasStatus(error, 404)) throw error;
}
