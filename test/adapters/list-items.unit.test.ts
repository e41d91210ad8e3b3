import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { forEachItem } from '../../adapters/kube/list-items.ts';

async function itemsOf(text, size) {
  const bytes = Buffer.from(text);
  const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, place) =>
    bytes.subarray(place * size, (place + 1) * size),
  );
  const items = [];
  await forEachItem(Readable.from(chunks), (item) => items.push(item));
  return items;
}

test("a list's items are those that JSON.parse finds, wherever its chunks end", async () => {
  const message = fc.string({ unit: fc.constantFrom(...'"\\{}[]é😀\n,') });
  const items = fc.array(fc.record({ message, spec: fc.jsonValue() }));
  await fc.assert(
    fc.asyncProperty(items, fc.integer({ min: 1, max: 200 }), async (items, size) => {
      const text = JSON.stringify({ first: { of: {} }, items, metadata: { more: [{}] } });
      expect(await itemsOf(text, size)).toEqual(JSON.parse(text).items);
    }),
  );
  expect(await itemsOf('{"items":null}\n', 5)).toEqual([]);
});

test.each(['', '{"items":[{"a":1}', '{"items":[{"a":1}]'])('%j is no whole list', async (text) => {
  await expect(itemsOf(text, 4)).rejects.toThrow('cut short');
});
