import { expect, test } from 'vitest';
import { BASIC_FIELDS, listedFields } from '../../vendors/nvidia/smi/query.ts';
import { answer } from '../../lab/hardware/nvidia-smi-commands.ts';
import { reasonsOf } from '../support/cli.ts';
import { judge } from '../support/judge.ts';
import { OPTIONAL_FIELDS } from '../support/smi-fields.ts';
import { standaloneHost } from '../support/standalone.ts';
import { VERDICTS } from '../support/verdict-table.ts';

const ON_BASEBOARD = { model: 'NVIDIA H100 80GB HBM3' };
const managerLine = (line) =>
  line.replace(/^(\w+) (.*)/, '[Oct 07 2026 06:12:40] [$1] [tid 2214] $2\n');
const distinct = (reasons) => [...new Set(reasons)].sort();

/** What a person would save of the host. */
function savedFiles({ tree }, managerLog) {
  const smi = (...args) => answer(tree, args).output;
  const listed = listedFields(smi('--help-query-gpu'));
  const fields = [...BASIC_FIELDS, ...OPTIONAL_FIELDS].filter((field) => listed.has(field));
  const lspci = tree
    .bound()
    .map(
      ({ pciAddress }) => `${pciAddress} 3D controller: NVIDIA Corporation Device 2330 (rev a1)\n`,
    );
  return [
    tree.read('dev/kmsg'),
    `${fields.join(', ')}\n${smi(`--query-gpu=${fields.join(',')}`)}`,
    smi('-q'),
    smi('nvlink', '-s'),
    lspci.join(''),
    ...(managerLog ? [managerLog] : []),
  ];
}

test.each(VERDICTS)('%s', async (_, shown, ofGpu, ofNode = []) => {
  const { log = [], readings = {}, manager = [], fabricMode } = shown;
  const flags = {
    degradedGrace: 0,
    linkCheckInterval: '200ms',
    checkInterval: '200ms',
    lossGrace: 0,
  };
  const { host, uuids, agent } = await standaloneHost(flags, ON_BASEBOARD);
  const mode = fabricMode === undefined ? [] : [`INFO Fabric Mode = ${fabricMode}`];
  const managerLog = [...mode, ...manager].map(managerLine).join('');
  host.tree.write('var/log/fabricmanager.log', managerLog);
  host.tree.write(
    'usr/share/nvidia/nvswitch/fabricmanager.cfg',
    `FABRIC_MODE=${fabricMode ?? 0}\n`,
  );
  for (const uuid of uuids) host.setReading(uuid, 'nvlinks', '1111');
  for (const reading of Object.entries(readings)) host.setReading(uuids[0], ...reading);
  for (const message of log) host.logKernel(message.replaceAll('\n', '\\x0a'));
  const expected = { gpus: [ofGpu, []], node: ofNode };

  const saved = await judge(...savedFiles(host, managerLog));
  const byAddress = saved.gpus.toSorted((a, b) => a.pciAddress.localeCompare(b.pciAddress));
  expect({
    gpus: byAddress.map(reasonsOf).map(distinct),
    node: distinct(reasonsOf(saved)),
  }).toEqual(expected);

  await agent.start();
  const live = async () => {
    const all = await agent.allSeries();
    const reasons = (name, uuid) =>
      distinct(
        all
          .filter((one) => one.name === name && one.labels.uuid === uuid)
          .map(({ labels }) => labels.reason),
      );
    const count = (collector) =>
      all.find(
        ({ name, labels }) =>
          name === 'gpuwarden_collections_total' && labels.collector === collector,
      )?.value;
    return {
      hasRead: count('nvidia-smi') > 1 && count('nvlink') > 1,
      gpus: uuids.map((uuid) => reasons('gpuwarden_gpu_finding', uuid)),
      node: reasons('gpuwarden_node_finding'),
    };
  };
  await expect.poll(live).toEqual({ hasRead: true, ...expected });
});
