import { writeFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { gunzip } from '../../adapters/text/gunzip.ts';
import { LineSplitter } from '../../adapters/text/lines.ts';
import { BadContent, readWholeText } from '../../adapters/text/text-file.ts';
import { asJson } from '../../cli/json-text.ts';
import { plainLine } from '../../model/text.ts';
import { scratchFile } from '../support/cli.ts';
import { anyText, cutter } from './arbitraries.ts';
import { forAll } from './for-all.ts';

const FILE_READ_SIZE = 64 * 1024;

function readerOfOneFile() {
  const path = scratchFile('');
  return (content) => {
    writeFileSync(path, content);
    return readWholeText(path, 'settingsFileSize');
  };
}

test('lines are the same however they are ended and chunked, and a cut is noted', () => {
  const ending = fc.constantFrom('\n', '\r\n', '\r', '\n\n');
  const ended = fc.array(fc.tuple(fc.string({ minLength: 1 }), ending));
  return forAll(ended, cutter, fc.integer({ min: 1, max: 12 }), (lines, cut, limit) => {
    const splitter = new LineSplitter(limit);
    const chunks = cut(
      lines
        .flat()
        .join('')
        .replace(/[\r\n]+$/, ''),
    );
    const found = [...chunks.flatMap((chunk) => splitter.push(chunk)), ...splitter.end()];
    expect(found).toEqual(lines.map(([line]) => line.slice(0, limit)));
    expect(splitter.hasCut).toBe(lines.some(([line]) => line.length > limit));
  });
});

test('gzip members unpack to what was packed, however they are chunked', () =>
  forAll(fc.array(fc.uint8Array(), { minLength: 1 }), cutter, async (members, cut) => {
    const packed = Buffer.concat(members.map((member) => gzipSync(member)));
    const unpacked = await Readable.from(gunzip(Readable.from(cut(packed)))).toArray();
    expect(Buffer.concat(unpacked)).toEqual(Buffer.concat(members));
  }));

test('text is read back in each encoding, wherever a read ends inside a character', () => {
  const read = readerOfOneFile();
  const encode = fc.constantFrom(
    (text) => Buffer.from(text),
    (text) => Buffer.from(text, 'utf16le'),
    (text) => Buffer.from(text, 'utf16le').swap16(),
  );
  const form = fc.record({ encode, mark: fc.constantFrom('', '\ufeff'), isPacked: fc.boolean() });
  return forAll(anyText, form, fc.nat(12), async (end, { encode, mark, isPacked }, gap) => {
    const text = ' '.repeat(FILE_READ_SIZE / encode(' ').length - gap) + end;
    const bytes = encode(mark + text);
    expect((await read(isPacked ? gzipSync(bytes) : bytes)) === text).toBe(true);
  });
});

test('gzip data that is cut or damaged never passes for other text', () => {
  const read = readerOfOneFile();
  return forAll(anyText, fc.nat(), fc.boolean(), async (end, position, isCut) => {
    const text = `text ${end}`;
    const packed = gzipSync(text);
    // The first two bytes are what makes it gzip.
    const place = 2 + (position % (packed.length - 2));
    if (!isCut) packed[place] ^= 0x10;
    const result = await read(isCut ? packed.subarray(0, place) : packed).catch((error) => error);
    if (isCut || result !== text) expect(result).toBeInstanceOf(BadContent);
  });
});

test('outside text becomes one short line, or JSON, with nothing that a terminal obeys', () =>
  forAll(anyText, fc.integer({ min: 1, max: 50 }), (text, length) => {
    const line = plainLine(text, length);
    expect(line.length).toBeLessThanOrEqual(length);
    expect(line + asJson(text)).not.toMatch(/[\p{Cc}\p{Cf}]/u);
    expect(plainLine(line, length)).toBe(line);
    expect(JSON.parse(asJson(text))).toBe(text);
  }));
