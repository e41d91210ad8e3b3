import { afterEach, describe, expect, test, vi } from 'vitest';
import { listIncidents } from '../../exporter/page/incident-list.ts';
import { filtersOf } from '../../exporter/page/filters.ts';
import { runbookPage } from '../../exporter/page/runbook-pages.ts';
import { search } from '../../exporter/page/search.ts';
import { SharedAnswers } from '../../exporter/page/shared-answers.ts';
import { sourcesFrom } from '../../exporter/page/stored-incidents.ts';
import { textView } from '../../exporter/page/text-view.ts';
import { madeUpIncident } from '../../lab/made-up-incidents.ts';
import { nextStepFor } from '../../model/next-step.ts';
import { placeholdersIn } from '../../model/placeholders.ts';
import { REASONS } from '../../model/reasons.ts';

const uuid = 'GPU-a8dfe791-0000-4000-8000-000000000001';
const NOW = Date.parse('2027-01-10T12:00:00Z');
const EMPTY = { gpus: [], gpuNodes: [], nodes: [], requests: [], resources: [] };

describe('next steps', () => {
  test.each([{}, { pciAddress: '0000:18:00.0' }, { node: 'n1' }, { node: 'n1', uuid }])(
    'none has a placeholder at %o',
    (place) => {
      const steps = REASONS.map((reason) => nextStepFor({ reason }, place));
      expect(steps.filter((step) => placeholdersIn(step).length > 0)).toEqual([]);
    },
  );

  test('they name the GPU, else its address, and the node', () => {
    const reason = 'FatalXid';
    expect(nextStepFor({ reason }, { uuid })).toContain(`\`nvidia-smi --gpu-reset -i ${uuid}\``);
    expect(nextStepFor({ reason }, { pciAddress: '0000:18:00.0' })).toContain('-i 0000:18:00.0`');
    expect(nextStepFor({ reason: 'FellOffBus' }, { node: 'n1' })).toContain('`kubectl drain n1 ');
    expect(nextStepFor({ reason: 'RaidDegraded', part: 'md0' })).toContain('--detail /dev/md0`');
  });

  test("a link's text gets into no command unless it is a plain name", () => {
    const { text } = runbookPage('GpuwardenNodeHeld', { node: 'n1; reboot' }).content;
    expect(text).toContain('<code>gpuwarden undrain <mark>NODE</mark></code>.');
    expect(text).toContain('That node is left out');
  });
});

test.each([
  ['`<b>` and ` alone', '<code>&lt;b&gt;</code> and ` alone'],
  ['`kubectl get x; reboot`', '<code>kubectl get x; reboot</code>'],
  ['at 2027-13-45T00:00:00Z', 'at 2027-13-45T00:00:00Z'],
  ['a time such as 2027-01-10T12:00:00Z', 'a time such as 2027-01-10T12:00:00Z'],
])('%s stays text, with nothing to copy', (text, html) => expect(textView(text).text).toBe(html));

test('the search puts the closest first, finds serials, and is bounded', () => {
  const nodes = Array.from({ length: 200 }, (_, count) => ({
    metadata: { name: `n${199 - count}` },
  }));
  const gpus = [{ status: { uuid, node: 'n1', serial: '165AB', pods: ['team/train-x'] } }];
  const names = (text) => search(text, { ...EMPTY, nodes, gpus }).map(({ name }) => name);
  expect([names('N1')[0], names('n1').length]).toEqual(['n1', 51]);
  expect([names('165a'), names('A8D'), names('Tr')]).toEqual([[uuid], [uuid], ['team/train-x']]);
});

test('open incidents still show when the past cannot be read', async () => {
  const open = { ...madeUpIncident({ node: 'n1', uuid }, NOW), name: 'a', endedAt: undefined };
  const reader = { find: () => Promise.reject(new Error('forbidden')) };
  const sources = sourcesFrom(reader)({ ...EMPTY, openIncidents: [open] }, NOW);
  expect(
    await listIncidents(sources, { filters: filtersOf({}, '1h'), most: 5 }, 100),
  ).toMatchObject({
    open: [{ name: 'a' }],
    caveat: 'Past incidents cannot be read: forbidden.',
  });
});

describe('shared answers', () => {
  afterEach(() => vi.useRealTimers());

  function setUp(takesMs) {
    vi.useFakeTimers();
    const answers = new SharedAnswers();
    let reads = 0;
    const read = () => new Promise((resolve) => setTimeout(resolve, takesMs, ++reads));
    const ask = async (version = '', key = '') => {
      const answer = answers.get({ key, version, patienceMs: 1000, read });
      await vi.advanceTimersByTimeAsync(1000);
      return (await answer).value;
    };
    return { ask, answers, read, reads: () => reads };
  }

  test('many viewers cause one read', async () => {
    const { answers, read } = setUp(10);
    const all = [1, 2, 3].map(() => answers.get({ key: '', version: '', patienceMs: 1000, read }));
    await vi.advanceTimersByTimeAsync(10);
    expect((await Promise.all(all)).map(({ value }) => value)).toEqual([1, 1, 1]);
  });

  test('a slow read keeps nobody waiting, and is repeated seldom, but sooner after a change', async () => {
    const { ask, reads } = setUp(1500);
    expect([await ask(), await ask()]).toEqual([undefined, undefined]);
    for (let second = 0; second < 20; second++) expect(await ask()).toBe(1);
    expect([reads(), await ask('changed'), reads()]).toEqual([1, 1, 2]);
  });

  test('an answer is let go when nobody looks, or when there are too many', async () => {
    const { ask, answers } = setUp(900);
    await ask();
    await vi.advanceTimersByTimeAsync(31_000);
    expect(await ask()).toBe(2);
    for (let key = 0; key < 32; key++)
      void answers.get({ key: `${key}`, version: '', patienceMs: 0, read: async () => key });
    expect(await ask()).toBe(3);
  });
});
