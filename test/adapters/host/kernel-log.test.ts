import {
  accessSync,
  appendFileSync,
  closeSync,
  constants,
  mkdirSync,
  openSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import { execaSync } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { KernelLog } from '../../../adapters/host/kernel-log.ts';
import { scratchFolder } from '../../support/cli.ts';

function hostRoot() {
  const root = scratchFolder();
  mkdirSync(join(root, 'dev'));
  return { root, path: join(root, 'dev/kmsg') };
}

async function readAndFollow(root) {
  const log = new KernelLog(root);
  const texts = [];
  const take = async (batches) => {
    for await (const records of batches) texts.push(...records.map(({ text }) => text));
  };
  await take(log.backlog());
  const stopping = new AbortController();
  const following = take(log.follow(stopping.signal));
  onTestFinished(async () => {
    stopping.abort();
    await following;
    log.close();
  });
  return texts;
}

test('a plain file is read from its start, then followed, even a record written in halves', async () => {
  const { root, path } = hostRoot();
  writeFileSync(path, '6,0,1,-;first\n SUBSYSTEM=pci\n4,1,2,-,caller=T1;sec');
  const texts = await readAndFollow(root);
  expect(texts).toEqual(['first']);
  appendFileSync(path, 'ond; with a semicolon\n');
  await expect.poll(() => texts).toEqual(['first', 'second; with a semicolon']);
});

test('a device is followed by a child, and what it replays is skipped', async () => {
  const { root, path } = hostRoot();
  execaSync('mkfifo', [path]);
  const writer = openSync(path, 'r+');
  onTestFinished(() => closeSync(writer));
  writeSync(writer, '6,0,1,-;first\n');
  const texts = await readAndFollow(root);
  writeSync(writer, '6,0,1,-;first\n6,1,2,-;second\n');
  await expect.poll(() => texts).toEqual(['first', 'second']);
});

test("this machine's own /dev/kmsg is read to its end without blocking", async ({ skip }) => {
  let log;
  try {
    accessSync('/dev/kmsg', constants.R_OK);
    log = new KernelLog('/');
  } catch {
    skip('/dev/kmsg cannot be opened here');
  }
  onTestFinished(() => log.close());
  const sequences = [];
  for await (const records of log.backlog())
    sequences.push(...records.map(({ sequence }) => sequence));
  skip(sequences.length === 0, '/dev/kmsg is empty here');
  expect(sequences).toEqual(sequences.map((_, offset) => sequences[0] + offset));
});
