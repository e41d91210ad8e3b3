import { writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { constants, gunzipSync, gzipSync } from 'node:zlib';
import { execaSync } from 'execa';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LineSplitter } from '../../adapters/text/lines.ts';
import { BadContent } from '../../adapters/text/file-bytes.ts';
import { readText } from '../../adapters/text/text-file.ts';
import { readWholeText } from '../../adapters/text/whole-text.ts';
import { asJson } from '../../cli/json-text.ts';
import { plainLine } from '../../model/text.ts';
import { scratchFile, scratchFolder } from '../support/cli.ts';
import { anyText, cutter } from './arbitraries.ts';
import { forAll } from './for-all.ts';

const FILE_READ_SIZE = 64 * 1024;

const readWhole = (path) => readWholeText(path, 'settingsFileSize');
const readStreamed = async (path) => (await Readable.from(readText(path)).toArray()).join('');

function readerOfOneFile(reader) {
  const path = scratchFile('');
  return (content) => {
    writeFileSync(path, content);
    return reader(path);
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

test('gzip members unpack to what was packed, however a pipe splits them', () => {
  const pipe = join(scratchFolder(), 'pipe');
  execaSync('mkfifo', [pipe]);
  return forAll(fc.array(anyText, { minLength: 1 }), cutter, async (ends, cut) => {
    const members = ends.map((end) => `text ${end}`);
    const packed = Buffer.concat(members.map((member) => gzipSync(member)));
    const [text] = await Promise.all([readStreamed(pipe), writeFile(pipe, cut(packed))]);
    expect(text).toBe(members.join(''));
  });
});

test.each([
  ['whole', readWhole],
  ['streamed', readStreamed],
])('text is read back %s in each encoding, wherever a read ends', (_, reader) => {
  const read = readerOfOneFile(reader);
  const encode = fc.constantFrom(
    (text) => Buffer.from(text),
    (text) => Buffer.from(`\ufeff${text}`),
    (text) => Buffer.from(`\ufeff${text}`, 'utf16le'),
    (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
  );
  return forAll(anyText, encode, fc.boolean(), fc.nat(12), async (end, encode, isPacked, gap) => {
    const bytesPerSpace = encode(' ').length - encode('').length;
    const text = ' '.repeat(FILE_READ_SIZE / bytesPerSpace - gap) + end;
    const bytes = encode(text);
    expect((await read(isPacked ? gzipSync(bytes) : bytes)) === text).toBe(true);
  });
});

test('all that comes before a cut in gzip data is read', () => {
  const path = scratchFile('');
  const lines = Array.from({ length: 5000 }, (_, index) => `line ${index ** 2}\n`);
  const packed = gzipSync(lines.join(''));
  return forAll(fc.integer({ min: 3, max: packed.length - 1 }), async (length) => {
    const start = packed.subarray(0, length);
    writeFileSync(path, start);
    let text = '';
    const reading = async () => {
      for await (const piece of readText(path)) text += piece;
    };
    await expect(reading()).rejects.toThrow('cut short');
    expect(text.length).toBe(gunzipSync(start, { finishFlush: constants.Z_SYNC_FLUSH }).length);
  });
});

test('gzip data that is cut or damaged never passes for other text', () => {
  const read = readerOfOneFile(readWhole);
  return forAll(anyText, fc.nat(), fc.boolean(), async (end, position, isCut) => {
    const text = `text ${end}`;
    const packed = gzipSync(text);
    // The first three bytes are what makes it gzip.
    const place = 3 + (position % (packed.length - 3));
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
