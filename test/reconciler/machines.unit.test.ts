// All made up: node a on a fabric, and the caches as plain objects.
import { describe, expect, test } from 'vitest';
import { machineOnRke2 } from '../../adapters/fabric/fsas/machine-ids.ts';
import { Store } from '../../adapters/kube/store.ts';
import { MachineDirectory } from '../../reconciler/fabric/machines/machine-directory.ts';
import { areNewcomersHeld } from '../../reconciler/fabric/machines/plugin.ts';
import { ResourceRun } from '../../reconciler/fabric/machines/resource-run.ts';

const MACHINE = '00000000-0000-4000-8000-000000000000';
const [FIRST, SECOND] = [1, 2].map((number) => `GPU-0000000${number}-0000-4000-8000-000000000000`);

describe("a node's machine", () => {
  /** With no delay before a retry. */
  function directoryWith(find) {
    const nodes = new Store();
    const asked = [];
    const machineOf = (node) => (asked.push(node.spec.providerID), find(node));
    const directory = new MachineDirectory({ machineOf }, nodes, 0);
    const lookUp = async (providerID, labels = {}) => {
      nodes.set('a', { metadata: { name: 'a', uid: '1', labels }, spec: { providerID } });
      return (await directory.lookUp('a')).machine;
    };
    return { lookUp, asked };
  }

  test('is not asked for again until the Node that has none gets another identity', async () => {
    const { lookUp, asked } = directoryWith(machineOnRke2);
    expect(await lookUp('aws://x')).toBeUndefined();
    expect(await lookUp('aws://x', { new: 'label' })).toBeUndefined();
    expect(await lookUp(`fsas-cdi://${MACHINE}`)).toBe(MACHINE);
    expect(await lookUp(`fsas-cdi://${MACHINE}`)).toBe(MACHINE);
    expect(asked).toEqual(['aws://x', `fsas-cdi://${MACHINE}`]);
  });

  test('is asked for again after any other failure', async () => {
    const answers = [() => Promise.reject(new Error('no answer')), async () => MACHINE];
    const { lookUp } = directoryWith(() => answers.shift()());
    expect([await lookUp('x'), await lookUp('x')]).toEqual([undefined, MACHINE]);
  });
});

test.each([
  ['waits for a GPU that the host shows before its UUID is stored', [FIRST, SECOND], false],
  ['does not wait for one that the host has yet to show', [FIRST], true],
])("the plugin's restart %s", (_, onHost, mayRestart) => {
  const resource = (uid, status) => ({
    ...{ metadata: { name: uid, uid }, spec: { target_node: 'a' } },
    status: { state: 'Attaching', machine: MACHINE, cdi_device_id: uid, ...status },
  });
  const resources = [
    resource('first', { device_id: FIRST }),
    resource('second', { operation: { hostBefore: [FIRST] } }),
  ];
  const gpus = onHost.map((uuid) => ({ uuid, pciAddress: uuid, presence: 'OnBus' }));
  const view = {
    ...{ liveReport: () => ({ gpus }), gpu: () => undefined, gpuNodes: new Map() },
    resourcesByNode: new Map([['a', resources]]),
  };
  expect(areNewcomersHeld(new ResourceRun({ view }, resources[0]))).toBe(mayRestart);
});
