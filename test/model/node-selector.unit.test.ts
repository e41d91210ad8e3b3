import { expect, test } from 'vitest';
import { parseNodeSelector } from '../../model/node-selector.ts';
import { covers } from '../../model/resources/active-check.ts';

const NODES = { a: { pool: 'a', gpus: '8' }, b: { pool: 'b', gpus: 'many' }, bare: undefined };
const where = (key, operator, values = undefined) => ({
  matchExpressions: [{ key, operator, values }],
});

test.each([
  [['all', true, {}, { matchLabels: {}, matchExpressions: [] }], 'a b bare'],
  [['none', false, 'pool=a,pool=b'], ''],
  [['pool=a', { pool: 'a' }, { gpus: 8 }, { matchLabels: { pool: 'a' } }], 'a'],
  [['pool in (a, b)', where('pool', 'In', ['a', 'b']), where('pool', 'Exists')], 'a b'],
  [['pool notin (a,c)', where('pool', 'NotIn', ['a', 'c'])], 'b bare'],
  [['!pool', where('pool', 'DoesNotExist', [])], 'bare'],
  [['gpus>7', 'gpus < 9', where('gpus', 'Gt', [7])], 'a'],
  [['gpus>8', where('gpus', 'Lt', ['8'])], ''],
  [['pool in (a,b), gpus!=8', { gpus: 'many', ...where('pool', 'In', ['a', 'b']) }], 'b'],
])('%j select: %s', (spellings, expected) => {
  for (const spelling of spellings) {
    const selects = parseNodeSelector(spelling);
    const selected = Object.keys(NODES).filter((name) => selects(NODES[name]));
    expect(selected.join(' ')).toBe(expected);
  }
});

test.each(
  [
    ...['', 'a,', 'a in b', 'a in (b', 'a in (b c)', '!a=b', 'a>b', 'ain(b)', null, ['a=b']],
    ...[
      { matchLabel: { a: 'b' } },
      { matchLabels: 'a=b' },
      { a: 12.1 },
      { 'a b': 'c' },
      { matchExpressions: [{}] },
    ],
    ...[where('a', 'In', []), where('a', 'Exists', ['b']), where('a', 'in', ['b'])],
  ].map((given) => [given]),
)('%j is no selector', (given) => {
  expect(parseNodeSelector(given)).toBeUndefined();
});

test.each([
  [{ pool: 'train' }, true],
  [{ matchExpressions: [{ key: 'pool', operator: 'In', values: ['train', 'dev'] }] }, true],
  [{ matchExpressions: [{ key: 'pool', operator: 'NotIn', values: ['train'] }] }, false],
  [{ matchExpressions: [{ key: 'pool', operator: 'Near' }] }, false],
])(
  'an ActiveCheck with the selector %j covers a GPU in the pool train: %s',
  (nodeSelector, covered) => {
    const node = { metadata: { labels: { pool: 'train' } } };
    expect(covers({ spec: { nodeSelector } }, { uuid: 'GPU-1' }, node)).toBe(covered);
  },
);
