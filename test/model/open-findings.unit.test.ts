import { expect, test } from 'vitest';
import { openFindingsOn, unnamedGpus } from '../../model/open-findings.ts';
import { SYMPTOMS } from '../../model/symptoms.ts';
import { finding } from '../reconciler/policy/made-up-node.ts';

const gpu = (reasons, more = {}) => ({
  uuid: 'GPU-1',
  findings: reasons.map((reason) => finding(reason)),
  ...more,
});
const other = (reasons) => gpu(reasons, { uuid: 'GPU-2' });
const heldFor = (reason, owner = 'Check') => ({ holds: [{ owner, reason, since: '' }] });

function openOn({ node = [], gpus = [gpu([])], silenced = '', isAcknowledged = false }) {
  const { openFindings, replacements } = openFindingsOn(
    'n1',
    node.map((reason) => finding(reason)),
    gpus,
    {
      isSilenced: ({ reason, uuid }) => [reason, uuid].includes(silenced),
      isAcknowledged: () => isAcknowledged,
    },
  );
  return [
    ...openFindings.map(({ scope, reason }) => `${scope} ${reason}`),
    ...replacements.map(({ reason }) => `replace ${reason}`),
  ].sort();
}

test.each([
  ['notices', { node: ['NvSwitchNotice'], gpus: [gpu(['XidNotice', 'ProbeHung'])] }, []],
  ['two GPUs alike', { gpus: [gpu(['NvLinkDown']), other(['NvLinkDown'])] }, ['gpu NvLinkDown']],
  [
    'a failed fan and a link that is down',
    { node: ['FanFailed'], gpus: [gpu(['ThermalSlowdown', 'NvLinkDown'])] },
    ['gpu NvLinkDown', 'node FanFailed'],
  ],
  [
    'a cause on another GPU',
    { gpus: [gpu(['ThermalSlowdown']), other(['HighTemperature'])] },
    ['gpu HighTemperature', 'gpu ThermalSlowdown'],
  ],
  [
    'a silenced cause',
    { node: ['FanFailed'], gpus: [gpu(['ThermalSlowdown'])], silenced: 'FanFailed' },
    [],
  ],
  ['a silenced GPU', { gpus: [gpu(['NvLinkDown'])], silenced: 'GPU-1' }, []],
  [
    'the neighbour of a silenced GPU',
    { gpus: [gpu(['NvLinkDown']), other(['NvLinkDown'])], silenced: 'GPU-1' },
    ['gpu NvLinkDown'],
  ],
  ['a silenced worn GPU', { gpus: [gpu(['RemapFailure'])], silenced: 'GPU-1' }, []],
  ['a fault among others', { gpus: [gpu(['MemoryWear', 'FatalXid'])] }, ['gpu FatalXid']],
  ['a held GPU', { gpus: [gpu(['MemoryWear', 'FatalXid'], heldFor('FatalXid'))] }, []],
  [
    'a lost GPU, its neighbour and a disk',
    { node: ['DiskFailed', 'UnnamedGpuFault'], gpus: [gpu(['FellOffBus']), other(['NvLinkDown'])] },
    ['node DiskFailed'],
  ],
  [
    'a dead disk under a file system',
    { node: ['DiskErrors', 'DiskFailed', 'RaidFailed', 'FilesystemReadOnly'] },
    ['node DiskFailed'],
  ],
  [
    'a worn GPU whose log line went with the boot',
    { gpus: [gpu([], heldFor('RemapFailure'))] },
    ['replace RemapFailure'],
  ],
  [
    'an undrain',
    {
      node: ['NvSwitchFatal', 'FanFailed'],
      gpus: [gpu(['RemapFailure', 'PcieLinkNarrow'])],
      isAcknowledged: true,
    },
    ['gpu PcieLinkNarrow', 'node FanFailed'],
  ],
  [
    'a GPU that never had a UUID',
    { gpus: [gpu(['InitFailed'], { uuid: undefined })] },
    ['gpu InitFailed'],
  ],
])('what is open with %s', (_, given, expected) => {
  expect(openOn(given)).toEqual(expected);
});

test('a GPU without a UUID is left to the stored one at its address', () => {
  const reported = ['a', 'b'].map((pciAddress) => ({ pciAddress, presence: 'OnBus' }));
  expect(unnamedGpus(reported, [{ pciAddress: 'a' }])).toEqual([reported[1]]);
});

test('no finding is a symptom of itself, which would leave it without an alert', () => {
  const follow = (path) => {
    for (const symptom of SYMPTOMS[path.at(-1)] ?? []) {
      expect(path).not.toContain(symptom);
      follow([...path, symptom]);
    }
  };
  for (const cause of Object.keys(SYMPTOMS)) follow([cause]);
});
